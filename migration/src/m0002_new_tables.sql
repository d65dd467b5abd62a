-- Every transaction in which the first release writes or sends names one of the tables renamed here, so an
-- instance of it that is still running can do neither. No later table may take these names, except
-- remito_messages, whose content column it needs.
ALTER TABLE remito_providers RENAME TO remito_provider_states;
ALTER TABLE remito_states RENAME TO remito_old_states;
ALTER TABLE remito_messages RENAME TO remito_old_messages;
ALTER TABLE remito_strays RENAME TO remito_unmatched_events;
ALTER TABLE remito_callbacks RENAME TO remito_owed_callbacks;
ALTER TABLE remito_sessions RENAME TO remito_console_sessions;
-- For a sign-in through an issuer: the person's name, and their groups as JSON. key_hash then stands for the issuer.
ALTER TABLE remito_console_sessions ADD COLUMN person text;
ALTER TABLE remito_console_sessions ADD COLUMN person_groups text;
ALTER TABLE remito_audit RENAME TO remito_audit_trail;
ALTER TABLE remito_old_states ADD COLUMN country text;

-- A later migration that older versions can run beside lists itself here, with the newest migration that
-- such a version must know.
CREATE TABLE remito_compatibility (
    migration text NOT NULL PRIMARY KEY,
    needs     text NOT NULL
);

-- What was submitted, less its content. Only erasure changes it.
CREATE TABLE remito_messages (
    id              {uuid} NOT NULL PRIMARY KEY,
    source          text NOT NULL,
    channel         text NOT NULL,
    recipient       text,
    recipient_key   {uuid},
    external_id     text,
    idempotency_key text,
    fingerprint     {uuid},
    send_at         bigint,
    created_at      bigint NOT NULL,
    resend_of       {uuid},
    metadata        text,
    batch           text,
    sensitive       bigint,
    -- In hexadecimal. Null for a message that is sensitive or erased, or that the first release stored.
    content_sha256  text,
    key_id          text,
    -- 1 if fingerprint, and an idempotency_key that was made from content, have been hashed with the hash key.
    keyed           bigint
) {clustered};
CREATE INDEX remito_messages_by_recipient ON remito_messages (recipient_key, id);
CREATE INDEX remito_messages_by_external_id ON remito_messages (external_id, id) WHERE external_id IS NOT NULL;
-- For a search in another letter case.
CREATE INDEX remito_messages_by_folded_id ON remito_messages (lower(external_id), id)
    WHERE external_id <> lower(external_id);
CREATE INDEX remito_messages_by_batch ON remito_messages (batch, id) WHERE batch IS NOT NULL;
CREATE UNIQUE INDEX remito_messages_by_key ON remito_messages (source, idempotency_key)
    WHERE idempotency_key IS NOT NULL;
-- What a replacement looks for.
CREATE INDEX remito_messages_scheduled ON remito_messages (external_id, recipient_key)
    WHERE send_at IS NOT NULL AND external_id IS NOT NULL;

CREATE TABLE remito_contents (
    message_id {uuid} NOT NULL,
    -- 'body' is JSON, and 'attachment/0' onward are the files' own bytes. 'raw/head' and 'raw/body' are a mail as it
    -- came by SMTP. Other renderings of the message would be further parts.
    part       text NOT NULL,
    format     bigint NOT NULL,
    -- The key that data is encrypted with. Null while it is in the clear.
    key_id     text,
    data       {bytes} NOT NULL,
    PRIMARY KEY (message_id, part)
);
-- What an erasure searches.
CREATE INDEX remito_contents_raw ON remito_contents (message_id) WHERE part = 'raw/head';

-- Fallback steps that wait. Each has the ID of the message that it will become, and its content under that ID.
CREATE TABLE remito_steps (
    id            {uuid} NOT NULL PRIMARY KEY,
    follows       {uuid} NOT NULL,
    recipient_key {uuid} NOT NULL,
    -- Its `after`, in milliseconds, and when that ends. The time is set once the step before it is out.
    wait          bigint,
    due_at        bigint,
    step          text NOT NULL,
    content_sha256 text,
    key_id        text
) {clustered};
CREATE INDEX remito_steps_following ON remito_steps (follows);
CREATE INDEX remito_steps_by_recipient ON remito_steps (recipient_key);
CREATE INDEX remito_steps_due ON remito_steps (due_at) WHERE due_at IS NOT NULL;

-- A message is in exactly one of the next two tables. In both, version rises with every change, format says
-- how to read the row, and progress is the state machine's own memory, as JSON. list_key joins, a line each,
-- all that a list can filter by: source, channel, priority, state, reason, cause, provider and error.
CREATE TABLE remito_open (
    id         {uuid} NOT NULL PRIMARY KEY,
    state      text NOT NULL,
    -- send, result, receipt, late_receipt or lookup.
    waits_for  text NOT NULL,
    channel    text NOT NULL,
    priority   text NOT NULL,
    source     text NOT NULL,
    country    text,
    due_at     bigint NOT NULL,
    due_since  bigint NOT NULL,
    expires_at bigint,
    provider   text,
    error      text,
    cause      text,
    updated_at bigint NOT NULL,
    version    bigint NOT NULL,
    format     bigint NOT NULL,
    -- waits_for and, after send, its lane: send/priority/channel/country/needs/detour/avoided/last resort/source.
    queue      {key} NOT NULL,
    list_key   {key} NOT NULL,
    progress   text NOT NULL
) {clustered};
CREATE INDEX remito_open_by_queue ON remito_open (queue, due_at);
CREATE INDEX remito_open_due ON remito_open (due_at) WHERE waits_for = 'send';
CREATE INDEX remito_open_listed ON remito_open (list_key, id) WHERE waits_for <> 'result';
CREATE INDEX remito_open_expiring ON remito_open (expires_at) WHERE state = 'PENDING' AND expires_at IS NOT NULL;
CREATE INDEX remito_open_delayed ON remito_open (state, due_since) WHERE due_since < due_at AND waits_for <> 'result';

CREATE TABLE remito_history (
    id         {uuid} NOT NULL PRIMARY KEY,
    state      text NOT NULL,
    reason     text,
    channel    text NOT NULL,
    priority   text NOT NULL,
    source     text NOT NULL,
    country    text,
    closed_at  bigint NOT NULL,
    -- The earliest automatic replay.
    due_at     bigint NOT NULL,
    expires_at bigint,
    provider   text,
    error      text,
    -- Null in a row of the first release, which is read with the one that its reason implies.
    cause      text,
    updated_at bigint NOT NULL,
    version    bigint NOT NULL,
    format     bigint NOT NULL,
    -- Automatic replays so far. Null unless it is a dead letter that can be replayed.
    replays    bigint,
    -- 2 once retention has dealt with its content. 1 if the first release did, which left providers' words.
    swept      bigint NOT NULL DEFAULT 0,
    list_key   {key} NOT NULL,
    progress   text NOT NULL
) {clustered};
CREATE INDEX remito_history_closed ON remito_history (swept, source, closed_at);
CREATE INDEX remito_history_listed ON remito_history (list_key, id);
CREATE INDEX remito_history_dead ON remito_history (id) WHERE state = 'DEAD_LETTER';
CREATE INDEX remito_history_replayable ON remito_history (reason, replays, due_at) WHERE replays IS NOT NULL;
-- All that a replay's preview reads, in the order that it counts by.
CREATE INDEX remito_history_previewed ON remito_history
    (reason, channel, priority, source, country, provider, error, cause, closed_at, expires_at, due_at, replays, id)
    WHERE replays IS NOT NULL;

ALTER TABLE remito_events ADD COLUMN cause text;
-- The provider's own code.
ALTER TABLE remito_events ADD COLUMN code text;
-- Remito's own explanation, as JSON.
ALTER TABLE remito_events ADD COLUMN note text;
ALTER TABLE remito_events ADD COLUMN key_id text;
ALTER TABLE remito_unmatched_events ADD COLUMN key_id text;

-- Each provider's pauses and breaker. It is written only when they change.
ALTER TABLE remito_provider_states RENAME COLUMN gate TO state;
ALTER TABLE remito_provider_states ADD COLUMN version bigint NOT NULL DEFAULT 0;
-- Rises when a pause, a hold or an open breaker begins. A lease is written only if its taker knew this number.
ALTER TABLE remito_provider_states ADD COLUMN stops bigint NOT NULL DEFAULT 1;
ALTER TABLE remito_provider_states ADD COLUMN paused bigint NOT NULL DEFAULT 0;
UPDATE remito_provider_states SET paused = 1 WHERE state LIKE '%"pause":{%';

-- When a provider last accepted a message or posted a webhook: the latest of its shards.
CREATE TABLE remito_provider_activity (
    name  text NOT NULL,
    kind  text NOT NULL,
    shard bigint NOT NULL,
    at    bigint NOT NULL,
    PRIMARY KEY (name, kind, shard)
) {clustered};

-- Each provider's tokens.
CREATE TABLE remito_buckets (
    name       text NOT NULL PRIMARY KEY,
    -- In nanoseconds since the Unix epoch.
    full_at    bigint NOT NULL,
    -- How long it takes to fill, by the settings of the last draw.
    fill       bigint NOT NULL,
    last_grant bigint NOT NULL
) {clustered};

-- A replay takes its dead letters in steps. Until it has them all: which it wants, as JSON, and the last so far.
ALTER TABLE remito_replays ADD COLUMN selection text;
ALTER TABLE remito_replays ADD COLUMN taken_through {uuid};
-- It also gives them back in steps, and has no ended_at until the last.
ALTER TABLE remito_replays ADD COLUMN stopped_by text;
-- Its selection less the IDs, which is kept for as long as its record.
ALTER TABLE remito_replays ADD COLUMN taken_from text;

-- Counts kept by every commit, as in remito_tallies. A scope is 'dead/' and the first six digits of message IDs,
-- whose names are the list keys of dead letters; or 'replay/' and a replay's ID, whose names are outcomes.
CREATE TABLE remito_group_counts (
    scope  {key} NOT NULL,
    name   {key} NOT NULL,
    shard  bigint NOT NULL,
    amount bigint NOT NULL,
    PRIMARY KEY (scope, name, shard)
) {clustered};
CREATE INDEX remito_group_counts_unmerged ON remito_group_counts (shard) WHERE shard > 0;

-- Rows that could not be read. Retention leaves a message alone while it has an entry here.
CREATE TABLE remito_set_aside (
    id           {uuid} NOT NULL PRIMARY KEY,
    -- The table that it was found in, and its key there.
    origin       text NOT NULL,
    row_key      text NOT NULL,
    message_id   {uuid},
    -- The whole row, as JSON. Null if the row itself was left as it was.
    original     text,
    key_id       text,
    set_aside_at bigint NOT NULL
);
CREATE INDEX remito_set_aside_message ON remito_set_aside (message_id);
CREATE INDEX remito_set_aside_row ON remito_set_aside (origin, row_key);
CREATE INDEX remito_set_aside_listed ON remito_set_aside (set_aside_at, id);

-- How many of each batch's messages stand where, kept by every commit. As in remito_tallies, each writer has shards
-- of its own, and a count is the sum over them.
CREATE TABLE remito_batch_counts (
    batch   text NOT NULL,
    source  text NOT NULL,
    channel text NOT NULL,
    state   text NOT NULL,
    -- Empty where there is none.
    cause   text NOT NULL,
    shard   bigint NOT NULL,
    amount  bigint NOT NULL,
    -- The newest message that this row has counted.
    newest  {uuid} NOT NULL,
    PRIMARY KEY (batch, source, channel, state, cause, shard)
) {clustered};
CREATE INDEX remito_batch_counts_newest ON remito_batch_counts (newest);
CREATE INDEX remito_batch_counts_untidy ON remito_batch_counts (shard) WHERE shard > 0 OR amount = 0;

-- Cancels that cancelled nothing.
CREATE TABLE remito_notices (
    id          {uuid} NOT NULL PRIMARY KEY,
    at          bigint NOT NULL,
    source      text NOT NULL,
    -- Or the label of a batch.
    external_id text NOT NULL,
    why         text NOT NULL
);
CREATE INDEX remito_notices_external ON remito_notices (external_id, id);

-- The first release's erasure left this hash of an address behind.
UPDATE remito_audit_trail SET recipient_key = NULL WHERE subject IS NULL;

ALTER TABLE remito_audit_trail ADD COLUMN message_id {uuid};
ALTER TABLE remito_audit_trail ADD COLUMN via text;
ALTER TABLE remito_audit_trail ADD COLUMN address text;
ALTER TABLE remito_audit_trail ADD COLUMN forwarded_for text;
-- These are null until the entry joins the chain, a moment after its commit.
ALTER TABLE remito_audit_trail ADD COLUMN position bigint;
ALTER TABLE remito_audit_trail ADD COLUMN hash text;
ALTER TABLE remito_audit_trail ADD COLUMN subject_hash text;
ALTER TABLE remito_audit_trail ADD COLUMN salt text;
CREATE INDEX remito_audit_actor ON remito_audit_trail (actor, id);
CREATE INDEX remito_audit_action ON remito_audit_trail (action, id);
CREATE INDEX remito_audit_message ON remito_audit_trail (message_id, id) WHERE message_id IS NOT NULL;
CREATE INDEX remito_audit_recipient ON remito_audit_trail (recipient_key) WHERE recipient_key IS NOT NULL;
CREATE INDEX remito_audit_unchained ON remito_audit_trail (id) WHERE position IS NULL;
CREATE UNIQUE INDEX remito_audit_position ON remito_audit_trail (position) WHERE position IS NOT NULL;

-- The chain's `head`, and its `start`: the last entry that retention removed.
CREATE TABLE remito_audit_chain (
    name     text NOT NULL PRIMARY KEY,
    position bigint NOT NULL,
    hash     text NOT NULL
);

-- 0 for an entry of the first release, which took almost any permanent failure for a hard bounce.
ALTER TABLE remito_suppressions ADD COLUMN confirmed bigint NOT NULL DEFAULT 0;

-- The first release keyed some spellings of a recipient apart, such as a number with its trunk prefix. A row here
-- names a table whose keys are still to be brought into line, and says how far that has got.
CREATE TABLE remito_rekeying (
    name         text NOT NULL PRIMARY KEY,
    done_through {uuid}
);
INSERT INTO remito_rekeying (name) SELECT 'remito_messages' WHERE EXISTS (SELECT 1 FROM remito_old_messages);
INSERT INTO remito_rekeying (name) SELECT 'remito_suppressions' WHERE EXISTS (SELECT 1 FROM remito_suppressions);

-- 1 for a person who has opted out and is also listed for another cause, which START does not lift.
ALTER TABLE remito_suppressions ADD COLUMN opted_out bigint NOT NULL DEFAULT 0;

-- 1 for a person who has complained and is listed for another cause. Lifting that entry alone leaves the complaint.
ALTER TABLE remito_suppressions ADD COLUMN complained bigint NOT NULL DEFAULT 0;

-- Null for a closing. For 'reply.received', message_id holds the reply's ID.
ALTER TABLE remito_owed_callbacks ADD COLUMN topic text;

-- What people wrote back. Erasure leaves little but the fingerprint, so that a repeated webhook brings nothing back.
CREATE TABLE remito_replies (
    id            {uuid} NOT NULL PRIMARY KEY,
    -- A hash of the provider's name and its ID for the reply.
    fingerprint   {uuid} NOT NULL,
    provider      text NOT NULL,
    channel       text NOT NULL,
    sender        text,
    recipient_key {uuid},
    -- The message that it answers, that message's source, and how it was found.
    message_id    {uuid},
    source        text,
    linked_by     text,
    keyword       text,
    sent_at       bigint,
    received_at   bigint NOT NULL,
    -- JSON. Null once retention or erasure has removed it.
    content       text,
    key_id        text
);
CREATE UNIQUE INDEX remito_replies_by_fingerprint ON remito_replies (fingerprint);
CREATE INDEX remito_replies_by_recipient ON remito_replies (recipient_key, id);
CREATE INDEX remito_replies_by_message ON remito_replies (message_id, id) WHERE message_id IS NOT NULL;
CREATE INDEX remito_replies_by_source ON remito_replies (source, id) WHERE source IS NOT NULL;
CREATE INDEX remito_replies_received ON remito_replies (coalesce(source, ''), received_at);
CREATE INDEX remito_replies_with_content ON remito_replies (coalesce(source, ''), received_at)
    WHERE content IS NOT NULL;

-- The order of each person's STOPs and STARTs, as JSON. It outlasts the replies, as a suppression does.
CREATE TABLE remito_keywords (
    recipient_key {uuid} NOT NULL,
    channel       text NOT NULL,
    history       text NOT NULL,
    PRIMARY KEY (recipient_key, channel)
) {clustered};

-- Who has left which list.
CREATE TABLE remito_unsubscribes (
    recipient_key {uuid} NOT NULL,
    list          text NOT NULL,
    id            {uuid} NOT NULL,
    -- Null once erased, or if no message to them was still kept when they left.
    recipient     text,
    -- The message whose link was used.
    message_id    {uuid},
    created_at    bigint NOT NULL,
    PRIMARY KEY (recipient_key, list)
) {clustered};
CREATE INDEX remito_unsubscribes_by_id ON remito_unsubscribes (id);
CREATE INDEX remito_unsubscribes_by_list ON remito_unsubscribes (list, id);

-- The keys that content may be encrypted with. In other tables, key_id names the one for that row's content, which is
-- then in base64 if its column is text. It is null while the content is in the clear.
CREATE TABLE remito_encryption_keys (
    id       text NOT NULL PRIMARY KEY,
    -- in_use, retiring or lost.
    status   text NOT NULL,
    -- The database's one hash key, encrypted with this key.
    hash_key {bytes} NOT NULL
);

-- Keys that Remito makes for itself, and that all instances share.
CREATE TABLE remito_secrets (
    name   text NOT NULL PRIMARY KEY,
    secret {bytes} NOT NULL
);

-- A key has a row for each token that it has had. A token that was rotated out has replaced_at, and works until its
-- expires_at.
ALTER TABLE remito_keys ADD COLUMN expires_at bigint;
ALTER TABLE remito_keys ADD COLUMN replaced_at bigint;
ALTER TABLE remito_keys ADD COLUMN last_used_at bigint;
-- Its scope and its quota, as the flags of `keys create` take them. Null allows everything.
ALTER TABLE remito_keys ADD COLUMN channels text;
ALTER TABLE remito_keys ADD COLUMN max_priority text;
ALTER TABLE remito_keys ADD COLUMN senders text;
ALTER TABLE remito_keys ADD COLUMN quota text;
DROP INDEX remito_keys_name;
CREATE UNIQUE INDEX remito_keys_by_name ON remito_keys (name) WHERE revoked_at IS NULL AND replaced_at IS NULL;

-- What has been spent of each limit.
CREATE TABLE remito_counters (
    -- 'quota/' and a key's name, or a channel, '/' and a recipient key.
    name       text NOT NULL PRIMARY KEY,
    -- JSON: pairs of a time and a count.
    uses       text NOT NULL,
    -- When nothing in it counts any more.
    expires_at bigint NOT NULL
) {clustered};
CREATE INDEX remito_counters_expiring ON remito_counters (expires_at);
