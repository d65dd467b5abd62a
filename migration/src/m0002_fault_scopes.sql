-- A row from before has no cause, and is read with the one that its reason or kind implies.
ALTER TABLE remito_states ADD COLUMN cause text;
ALTER TABLE remito_events ADD COLUMN cause text;
-- The provider's own code.
ALTER TABLE remito_events ADD COLUMN code text;
-- Remito's own explanation, as JSON.
ALTER TABLE remito_events ADD COLUMN note text;

-- remito_states.swept gains the value 2: providers' words were removed along with the content.

-- What a replacement looks for.
CREATE INDEX remito_messages_scheduled ON remito_messages (external_id, recipient_key)
    WHERE send_at IS NOT NULL AND external_id IS NOT NULL;

-- A replay takes its dead letters in steps. Until it has them all: which it wants, as JSON, and the last so far.
ALTER TABLE remito_replays ADD COLUMN selection text;
ALTER TABLE remito_replays ADD COLUMN taken_through {uuid};
-- It also gives them back in steps, and has no ended_at until the last.
ALTER TABLE remito_replays ADD COLUMN stopped_by text;

-- Rows that could not be read. Retention leaves a message alone while it has an entry here.
CREATE TABLE remito_set_aside (
    id           {uuid} NOT NULL PRIMARY KEY,
    -- The table that it was found in, and its key there.
    origin       text NOT NULL,
    row_key      text NOT NULL,
    message_id   {uuid},
    -- The whole row, as JSON. Null if the row itself was left as it was.
    original     text,
    set_aside_at bigint NOT NULL
);
CREATE INDEX remito_set_aside_message ON remito_set_aside (message_id);
CREATE INDEX remito_set_aside_row ON remito_set_aside (origin, row_key);

-- Cancels that cancelled nothing.
CREATE TABLE remito_notices (
    id          {uuid} NOT NULL PRIMARY KEY,
    at          bigint NOT NULL,
    source      text NOT NULL,
    external_id text NOT NULL,
    why         text NOT NULL
);
CREATE INDEX remito_notices_external ON remito_notices (external_id, id);

-- Earlier erasures left these hashes of an address or of content behind.
UPDATE remito_messages SET fingerprint = NULL,
    idempotency_key = CASE WHEN idempotency_key NOT LIKE '%' || {newline} || '%' THEN idempotency_key END
    WHERE recipient_key IS NULL AND fingerprint IS NOT NULL;
UPDATE remito_audit SET recipient_key = NULL WHERE subject IS NULL;

-- Lets a critical row go ahead of a backlog. It comes last, since inserts wait from here until the commit.
CREATE INDEX remito_pending_critical ON pending_notifications (id)
    WHERE lower(trim(priority)) = 'critical' OR extra {names critical};
