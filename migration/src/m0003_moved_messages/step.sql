-- The first release's erasure left two hashes of the address and content behind: the fingerprint, and the
-- second line of an invalid message's key.
INSERT INTO remito_messages (id, source, channel, recipient, recipient_key, external_id, idempotency_key, fingerprint,
    send_at, created_at, resend_of, metadata)
SELECT id, source, channel, recipient, recipient_key, external_id,
    CASE WHEN recipient_key IS NOT NULL OR idempotency_key NOT LIKE '%' || {newline} || '%' THEN idempotency_key END,
    CASE WHEN recipient_key IS NOT NULL THEN fingerprint END,
    send_at, created_at, resend_of, metadata
FROM remito_old_messages WHERE {range};

INSERT INTO remito_contents (message_id, part, format, data)
SELECT id, 'body', 1, {content as bytes} FROM remito_old_messages WHERE {range} AND NOT {has attachments};

-- A queue was a number: below zero for the special ones, and otherwise a byte each for the priority, the
-- channel and the detour, and two for the needs.
INSERT INTO remito_open (id, state, waits_for, channel, priority, source, country, due_at, due_since, expires_at,
    provider, error, updated_at, version, format, queue, list_key, progress)
SELECT id, state, waits_for, channel, priority, source, country, due_at, due_since, expires_at,
    provider, error, updated_at, 1, 1,
    CASE WHEN waits_for <> 'send' THEN waits_for ELSE
        'send/' || priority || '/' || channel || '/' || coalesce(country, '') || '/' || (queue >> 24) || '/'
        || ((queue >> 16) & 255) || '/0/0/' || source
    END,
    source || {newline} || channel || {newline} || priority || {newline} || state || {newline} || {newline}
        || {newline} || coalesce(provider, '') || {newline} || coalesce(error, ''),
    progress
FROM (
    SELECT s.*, coalesce(m.source, '') AS source,
        CASE WHEN s.queue >= 0 THEN 'send' WHEN s.queue = -1 THEN 'lookup' WHEN s.queue = -2 THEN 'late_receipt'
            WHEN s.queue = -3 THEN 'receipt' WHEN s.queue = -4 THEN 'result' ELSE 'unknown' END AS waits_for
    FROM remito_old_states s LEFT JOIN remito_old_messages m ON m.id = s.id
    WHERE {range of s} AND s.closed_at IS NULL
) AS found;

INSERT INTO remito_history (id, state, reason, channel, priority, source, country, closed_at, due_at, expires_at,
    provider, error, updated_at, version, format, replays, swept, list_key, progress)
SELECT s.id, s.state, s.reason, s.channel, s.priority, coalesce(m.source, ''), s.country, s.closed_at, s.due_at,
    s.expires_at, s.provider, s.error, s.updated_at, 1, 1, s.replays, s.swept,
    coalesce(m.source, '') || {newline} || s.channel || {newline} || s.priority || {newline} || s.state || {newline}
        || coalesce(s.reason, '') || {newline} || {newline} || coalesce(s.provider, '') || {newline}
        || coalesce(s.error, ''),
    s.progress
FROM remito_old_states s LEFT JOIN remito_old_messages m ON m.id = s.id
WHERE {range of s} AND s.closed_at IS NOT NULL;

INSERT INTO remito_group_counts (scope, name, shard, amount)
SELECT 'dead/' || {start of id}, list_key, 0, count(*) FROM remito_history
WHERE id IN (SELECT id FROM remito_old_states WHERE {range}) AND state || '' = 'DEAD_LETTER' GROUP BY 1, 2
ON CONFLICT (scope, name, shard) DO UPDATE SET amount = remito_group_counts.amount + excluded.amount;

DELETE FROM remito_old_states WHERE {range};
