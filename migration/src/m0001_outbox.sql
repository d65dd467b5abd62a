-- Times are milliseconds since the Unix epoch, except in pending_notifications.

-- What was submitted. Written once, so its search indexes cost nothing as the state changes.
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
    content         text
);
CREATE INDEX remito_messages_recipient ON remito_messages (recipient_key, id);
CREATE INDEX remito_messages_external ON remito_messages (external_id, id) WHERE external_id IS NOT NULL;
CREATE UNIQUE INDEX remito_messages_idempotency ON remito_messages (source, idempotency_key)
    WHERE idempotency_key IS NOT NULL;

-- The cc and bcc addresses of a message, so that tracing and erasure find them.
CREATE TABLE remito_copies (
    recipient_key {uuid} NOT NULL,
    message_id    {uuid} NOT NULL,
    PRIMARY KEY (recipient_key, message_id)
) {clustered};
CREATE INDEX remito_copies_message ON remito_copies (message_id);

-- Where each message stands. A message that meets no trouble is in one partial index at a time.
CREATE TABLE remito_states (
    id         {uuid} NOT NULL PRIMARY KEY,
    state      text NOT NULL,
    reason     text,
    channel    text NOT NULL,
    priority   text NOT NULL,
    provider   text,
    error      text,
    due_at     bigint NOT NULL,
    due_since  bigint NOT NULL,
    expires_at bigint,
    closed_at  bigint,
    updated_at bigint NOT NULL,
    progress   text NOT NULL,
    -- What an open message waits for: a lane from 0 up, or one of the negative special queues.
    queue      bigint,
    -- Automatic replays so far. Null unless it is a dead letter that can be replayed.
    replays    bigint,
    -- 1 once retention has dealt with its content.
    swept      bigint NOT NULL DEFAULT 0
) {clustered};
CREATE INDEX remito_states_queue ON remito_states (queue, due_at) WHERE queue IS NOT NULL;
CREATE INDEX remito_states_closed ON remito_states (swept, closed_at) WHERE closed_at IS NOT NULL;
CREATE INDEX remito_states_expiring ON remito_states (expires_at) WHERE state = 'PENDING' AND expires_at IS NOT NULL;
CREATE INDEX remito_states_delayed ON remito_states (state, due_since) WHERE due_since < due_at AND queue > -4;
CREATE INDEX remito_states_unsent ON remito_states (state, id) WHERE closed_at IS NOT NULL AND state <> 'SENT';
CREATE INDEX remito_states_replayable ON remito_states (reason, replays, due_at) WHERE replays IS NOT NULL;

-- The timeline. The event that ends an attempt is also that attempt's record.
CREATE TABLE remito_events (
    message_id     {uuid} NOT NULL,
    position       bigint NOT NULL,
    at             bigint NOT NULL,
    kind           text NOT NULL,
    state          text NOT NULL,
    reason         text,
    actor          text NOT NULL,
    detail         text,
    provider       text,
    correlation_id text,
    attempt        bigint,
    started_at     bigint,
    outcome        text,
    status         bigint,
    PRIMARY KEY (message_id, position)
) {clustered};
CREATE INDEX remito_events_correlation ON remito_events (correlation_id) WHERE correlation_id IS NOT NULL;

-- Webhook events that match no message (receipt) or could not be read (raw).
CREATE TABLE remito_strays (
    id             {uuid} NOT NULL PRIMARY KEY,
    provider       text NOT NULL,
    correlation_id text,
    recipient_key  {uuid},
    received_at    bigint NOT NULL,
    receipt        text,
    raw            text
);
CREATE INDEX remito_strays_correlation ON remito_strays (correlation_id) WHERE correlation_id IS NOT NULL;
CREATE INDEX remito_strays_received ON remito_strays (received_at);

-- Signatures that do not cover their body, each of which is good once.
CREATE TABLE remito_nonces (
    nonce       {uuid} NOT NULL PRIMARY KEY,
    received_at bigint NOT NULL
) {clustered};
CREATE INDEX remito_nonces_received ON remito_nonces (received_at);

-- Each provider's token bucket, pauses and breaker.
CREATE TABLE remito_providers (
    name text NOT NULL PRIMARY KEY,
    gate text NOT NULL
) {clustered};

-- Counts kept with every commit. Minute 0 holds totals; shards keep writers out of each other's way.
CREATE TABLE remito_tallies (
    minute bigint NOT NULL,
    name   text NOT NULL,
    shard  bigint NOT NULL,
    amount bigint NOT NULL,
    PRIMARY KEY (minute, name, shard)
) {clustered};

CREATE TABLE remito_suppressions (
    recipient_key {uuid} NOT NULL,
    -- A channel, or 'any'.
    channel       text NOT NULL,
    -- Null once erased.
    recipient     text,
    cause         text NOT NULL,
    note          text,
    message_id    {uuid},
    actor         text NOT NULL,
    created_at    bigint NOT NULL,
    PRIMARY KEY (recipient_key, channel)
) {clustered};
CREATE INDEX remito_suppressions_created ON remito_suppressions (created_at, recipient_key);

CREATE TABLE remito_keys (
    token_hash text NOT NULL PRIMARY KEY,
    name       text NOT NULL,
    role       text NOT NULL,
    created_at bigint NOT NULL,
    revoked_at bigint
);
CREATE UNIQUE INDEX remito_keys_name ON remito_keys (name) WHERE revoked_at IS NULL;

-- Browsers signed in to the console. A session is good only while its key is.
CREATE TABLE remito_sessions (
    token_hash text NOT NULL PRIMARY KEY,
    key_hash   text NOT NULL,
    created_at bigint NOT NULL,
    expires_at bigint NOT NULL
);

-- Who did what, for actions that belong to no one message.
CREATE TABLE remito_audit (
    id            {uuid} NOT NULL PRIMARY KEY,
    at            bigint NOT NULL,
    actor         text NOT NULL,
    action        text NOT NULL,
    subject       text,
    recipient_key {uuid}
);

CREATE TABLE remito_replays (
    id            {uuid} NOT NULL PRIMARY KEY,
    status        text NOT NULL,
    automatic     bigint NOT NULL,
    actor         text NOT NULL,
    total         bigint NOT NULL,
    released      bigint NOT NULL,
    skipped       bigint NOT NULL,
    created_at    bigint NOT NULL,
    next_batch_at bigint,
    ended_at      bigint
);
CREATE INDEX remito_replays_open ON remito_replays (id) WHERE ended_at IS NULL;

-- The messages of replays that have not ended. A message is in at most one.
CREATE TABLE remito_replay_items (
    message_id {uuid} NOT NULL PRIMARY KEY,
    replay_id  {uuid} NOT NULL,
    released   bigint NOT NULL
) {clustered};
CREATE INDEX remito_replay_items_replay ON remito_replay_items (replay_id, released, message_id);

CREATE TABLE remito_reconciliations (
    id         {uuid} NOT NULL PRIMARY KEY,
    actor      text NOT NULL,
    started_at bigint NOT NULL,
    ended_at   bigint NOT NULL,
    counts     text NOT NULL
);

-- Outcomes that an application has yet to acknowledge.
CREATE TABLE remito_callbacks (
    id          {uuid} NOT NULL PRIMARY KEY,
    subscriber  text NOT NULL,
    message_id  {uuid} NOT NULL,
    -- The message's state as it closed. The envelope is read when the call is made.
    outcome     text NOT NULL,
    created_at  bigint NOT NULL,
    tries       bigint NOT NULL,
    -- Null once given up.
    due_at      bigint,
    last_error  text
);
CREATE INDEX remito_callbacks_due ON remito_callbacks (subscriber, due_at);
CREATE INDEX remito_callbacks_given_up ON remito_callbacks (subscriber, id) WHERE due_at IS NULL;
CREATE INDEX remito_callbacks_message ON remito_callbacks (message_id);

-- Applications insert here in their own transactions, so nothing about a row may be refused.
CREATE TABLE pending_notifications (
    id              {serial},
    action          text,
    channel         text,
    recipient       text,
    subject         text,
    text_body       text,
    html_body       text,
    priority        text,
    send_at         {time},
    expires_at      {time},
    external_id     text,
    idempotency_key text,
    source          text,
    extra           text
);
