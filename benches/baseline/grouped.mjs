// server.mjs on graphile-worker, with hand-written group commit. See README.md.
import { createHmac, randomUUID, timingSafeEqual } from 'node:crypto';
import Fastify from 'fastify';
import { Logger, run } from 'graphile-worker';
import pg from 'pg';
import { Pool } from 'undici';

const { DATABASE_URL, PORT = 8080, PROVIDER_URL, WEBHOOK_SECRET } = process.env;
if (!DATABASE_URL || !PROVIDER_URL || !WEBHOOK_SECRET) {
  throw new Error('DATABASE_URL, PROVIDER_URL and WEBHOOK_SECRET are required');
}
const setting = (name, fallback) => Number(process.env[name] ?? fallback);
const webhookKey = Buffer.from(WEBHOOK_SECRET.replace(/^whsec_/, ''), 'base64');
const providerUrl = new URL(`${PROVIDER_URL.replace(/\/$/, '')}/v1/messages`);
const provider = new Pool(providerUrl.origin, { connections: 256 });

function openPool(max) {
  const pool = new pg.Pool({ connectionString: DATABASE_URL, max });
  pool.on('error', console.error);
  pool.on('connect', (client) => client.on('error', console.error));
  return pool;
}
const db = openPool(setting('POOL_SIZE', 32));
const prepared = (name, text) => (...values) => db.query({ name, text, values });

await db.query(`
  CREATE TABLE IF NOT EXISTS messages (
    id uuid PRIMARY KEY, channel text NOT NULL, recipient text NOT NULL, subject text,
    body text NOT NULL, priority text NOT NULL, state text NOT NULL DEFAULT 'PENDING',
    correlation_id text, created_at timestamptz NOT NULL DEFAULT now());
  CREATE TABLE IF NOT EXISTS events (
    id bigserial PRIMARY KEY, message_id uuid NOT NULL, type text NOT NULL,
    at timestamptz NOT NULL DEFAULT now());
  CREATE INDEX IF NOT EXISTS events_message ON events (message_id)`);

// The webhook can overtake the provider's answer, so SENT is never overwritten.
const ACCEPTED = `state = CASE state WHEN 'PENDING' THEN 'QUEUED' ELSE state END`;
const acceptMany = (ids, correlationIds) => db.query(`
  WITH m AS (UPDATE messages SET ${ACCEPTED}, correlation_id = ($2::text[])[array_position($1, id)]
             WHERE id = ANY ($1::uuid[]) RETURNING id)
  INSERT INTO events (message_id, type) SELECT id, 'queued' FROM m`, [ids, correlationIds]);

// Whatever arrives during one commit shares the next.
function grouped(flush) {
  let waiting = [], busy = false;
  async function drain() {
    while (waiting.length) {
      const batch = waiting; waiting = [];
      await flush(batch.map((w) => w.item)).then(() => batch.forEach((w) => w.resolve()), (e) => batch.forEach((w) => w.reject(e)));
    }
    busy = false;
  }
  return (item) => new Promise((resolve, reject) => {
    waiting.push({ item, resolve, reject });
    if (!busy) { busy = true; setImmediate(drain); }
  });
}
// One statement at a time: concurrent multi-row updates of the same rows could deadlock.
const update = grouped(async (items) => {
  const sent = items.filter((i) => i.sent), accepted = items.filter((i) => !i.sent);
  if (accepted.length) await acceptMany(accepted.map((i) => i.id), accepted.map((i) => i.cid));
  if (sent.length) await db.query(`
    WITH m AS (UPDATE messages SET state = 'SENT', correlation_id = u.cid FROM unnest($1::uuid[], $2::text[]) u(mid, cid)
               WHERE id = u.mid AND state <> 'SENT' RETURNING id)
    INSERT INTO events (message_id, type) SELECT id, 'sent' FROM m`, [sent.map((i) => i.id), sent.map((i) => i.cid)]);
});
const markSent = (id, cid) => update({ id, cid, sent: true });

async function submit({ reference, channel, to, subject, text }) {
  const { statusCode, body } = await provider.request({
    method: 'POST',
    path: providerUrl.pathname,
    headers: { 'content-type': 'application/json', 'idempotency-key': reference },
    body: JSON.stringify({ reference, channel, to, subject, text }),
  });
  if (statusCode === 202) return (await body.json()).correlation_id;
  await body.dump();
  throw new Error(`provider answered ${statusCode}`);
}

await run({
  pgPool: openPool(4),
  noHandleSignals: true,
  logger: new Logger(() => (level, message) => level === 'error' && console.error(message)),
  taskList: { send: async (m) => update({ id: m.reference, cid: await submit(m) }) },
  preset: {
    worker: {
      concurrentJobs: setting('CONCURRENCY', 128),
      localQueue: { size: setting('BATCH_SIZE', 500) },
      completeJobBatchDelay: setting('COMPLETE_DELAY_MS', 250),
      failJobBatchDelay: 250,
    },
  },
});

// Stores messages, their first events and their jobs atomically. A job carries its message, which saves a read.
const insert = prepared('enqueue', `
  WITH i AS (SELECT value AS v FROM json_array_elements($1::json)),
  m AS (INSERT INTO messages (id, channel, recipient, subject, body, priority)
        SELECT r.* FROM i, json_to_record(v) r(reference uuid, channel text, "to" text, subject text, text text, priority text) RETURNING id),
  e AS (INSERT INTO events (message_id, type) SELECT id, 'created' FROM m)
  SELECT count(*) FROM graphile_worker.add_jobs(ARRAY(
    SELECT ROW('send', v, null, null, null, null, null, null)::graphile_worker.job_spec FROM i))`);
const enqueue = grouped((ms) => insert(JSON.stringify(ms)));

function verified(headers, body) {
  const timestamp = headers['webhook-timestamp'];
  if (!(Math.abs(Date.now() / 1000 - Number(timestamp)) <= 300)) return false;
  const mac = createHmac('sha256', webhookKey).update(`${headers['webhook-id']}.${timestamp}.`).update(body);
  const expected = Buffer.from(`v1,${mac.digest('base64')}`);
  return (headers['webhook-signature'] ?? '').split(' ').map((s) => Buffer.from(s))
    .some((given) => given.length === expected.length && timingSafeEqual(given, expected));
}

const app = Fastify();
const string = { type: 'string' };
const messageSchema = {
  type: 'object',
  required: ['channel', 'to', 'text'],
  properties: { channel: string, to: string, subject: string, text: string, priority: string },
};

app.post('/v1/messages', { schema: { body: messageSchema } }, async (request, reply) => {
  const { channel, to, subject, text, priority = 'normal' } = request.body;
  const id = randomUUID();
  await enqueue({ reference: id, channel, to, subject, text, priority });
  reply.code(202);
  return { id, state: 'PENDING' };
});

app.register(async (scope) => {
  scope.addContentTypeParser('application/json', { parseAs: 'buffer' }, (_, body, done) => done(null, body));
  scope.post('/v1/webhooks/gateway', async (request, reply) => {
    if (!verified(request.headers, request.body ?? '')) return reply.code(401).send();
    const { type, data } = JSON.parse(request.body);
    if (type === 'message.delivered') await markSent(data.reference, data.correlation_id);
    return reply.code(204).send();
  });
});

app.get('/v1/stats', async () => {
  const { rows } = await db.query('SELECT state, count(*)::int AS n FROM messages GROUP BY state');
  return { states: { PENDING: 0, QUEUED: 0, SENT: 0, ...Object.fromEntries(rows.map((r) => [r.state, r.n])) } };
});

await app.listen({ host: '127.0.0.1', port: Number(PORT) });
