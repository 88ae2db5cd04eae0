import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { pipelineFile, startVarve } from '../end-to-end/process.ts';
import { folderWith } from '../support/files.ts';
import { startProxy } from '../support/http-proxy.ts';
import { TestKafka } from '../support/kafka.ts';
import { s3Location, services, uniqueName } from '../support/services.ts';
import { startReceiver } from './service.ts';

const SECRET = 'planted0secret0value';
/** As basic authentication sends it. */
const ENCODED = Buffer.from(`ann:${SECRET}`).toString('base64');

const kafka = new TestKafka();
let topic: string;
let framedTopic: string;

beforeAll(async () => {
  [topic, framedTopic] = await Promise.all([kafka.createTopic(), kafka.createTopic()]);
  await kafka.produce(topic, ['{"id":1,"email":"a@example.com"}', '{"cut off']);
  await kafka.produce(framedTopic, [Uint8Array.of(0, 0, 0, 0, 1, 2)]);
});
afterAll(() => kafka.close());

const source = (more = {}) => ({ type: 'kafka', brokers: services.broker, topics: topic, ...more });
const withPassword = (url: string) => url.replace('://', `://ann:${SECRET}@`);
const s3 = (more = {}) => ({ access_key_id: 'ann', secret_access_key: SECRET, session_token: SECRET, ...more });
const catalog = (more: object) => ({ sink: { table: 'db.events', catalog: { type: 'rest', ...more } } });
const registry = (more: object) => ({
  source: source({ topics: framedTopic }),
  format: { type: 'avro', registry: more },
});

/** A server that refuses each request by quoting all of it, as careless gateways do. */
async function tattler(status: number) {
  const { url } = await startProxy(services.restUri, ({ url: path, headers, body }) => {
    const message = `refused ${path} ${headers.authorization} ${headers['x-api-key']} ${headers['x-amz-security-token']} ${body}`;
    const json = JSON.stringify({ message, error_description: message, error: { message } });
    const xml = `<Error><Code>InvalidToken</Code><Message>${message.replace(/[<&]/g, ' ')}</Message></Error>`;
    return { status, body: headers['x-amz-date'] ? xml : json };
  });
  return url;
}

/** Runs the pipeline with all telemetry on, and returns all that it printed, exported or stored locally. */
async function traceOf(pipeline: object) {
  const folder = folderWith();
  const receiver = await startReceiver();
  const defaults = { name: uniqueName(), source: source(), sink: { table: './lake/table' }, limits: { threads: 1 } };
  const file = pipelineFile({ ...defaults, ...pipeline }, folder);
  const env = { OTEL_EXPORTER_OTLP_ENDPOINT: receiver.url };
  const { code, log } = await startVarve(['run', file, '--until-end', '--log-level', 'debug'], env).ended;
  const stored = readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile() && entry.parentPath !== folder)
    .map((entry) => readFileSync(join(entry.parentPath, entry.name), 'latin1'));
  return { code, log, text: [log, ...receiver.requests.map(({ body }) => body), ...stored].join('\n') };
}

function expectNoSecret(text: string) {
  expect(text.split('\n').filter((line) => line.includes(SECRET) || line.includes(ENCODED))).toEqual([]);
}

test.each<[string, () => object | Promise<object>, RegExp]>([
  ['wrong S3 keys', () => ({ sink: { table: s3Location(), s3: s3() } }), /s3:\/\/lake/],
  [
    'S3 quoting them',
    async () => ({ sink: { table: s3Location(), s3: s3({ endpoint: await tattler(400) }) } }),
    /s3:\/\/lake/,
  ],
  [
    'a password in the S3 endpoint',
    async () => ({ sink: { table: s3Location(), s3: s3({ endpoint: withPassword(await tattler(403)) }) } }),
    /s3:\/\/lake|endpoint/,
  ],
  ['a password in the table URL', () => ({ sink: { table: withPassword(s3Location()) } }), /holds credentials/],
  [
    'SASL on a plain listener',
    () => ({ source: source({ sasl: { mechanism: 'plain', username: 'ann', password: SECRET } }) }),
    /Kafka/,
  ],
  [
    'a password in a broker address',
    () => ({ source: source({ brokers: `ann:${SECRET}@${services.broker}` }) }),
    /credentials/,
  ],
  [
    'a misspelt key',
    () => ({ source: source({ sasl: { mechanism: 'plain', username: 'ann', pasword: SECRET } }) }),
    /pasword/,
  ],
  ['a secret in place of its block', () => ({ source: source({ sasl: `ann:${SECRET}` }) }), /sasl/],
  ['a TLS key that is no key', () => ({ source: source({ ssl: { cert: SECRET, key: SECRET } }) }), /ssl/],
  ['a catalog quoting its token', async () => catalog({ uri: await tattler(400), token: SECRET }), /token|status 400/],
  [
    'a catalog quoting a header',
    async () => catalog({ uri: await tattler(400), headers: { 'x-api-key': SECRET } }),
    /token|status 400/,
  ],
  [
    'a token with a line break',
    async () => catalog({ uri: await tattler(401), token: `${SECRET}\nmore` }),
    /token|status 400/,
  ],
  [
    'a catalog quoting its client secret',
    async () => catalog({ uri: await tattler(400), oauth2: { client_id: 'ann', client_secret: SECRET } }),
    /token|status 400/,
  ],
  ['a password in the catalog URL', async () => catalog({ uri: withPassword(await tattler(401)) }), /token|status 400/],
  [
    'a registry quoting its password',
    async () => registry({ url: await tattler(400), username: 'ann', password: SECRET }),
    /registry/,
  ],
  ['a password in the registry URL', async () => registry({ url: withPassword(await tattler(401)) }), /registry/],
  [
    'a mask of a missing column',
    () => ({
      schema: { id: 'long' },
      new_fields: 'ignore',
      processors: [{ type: 'mask', columns: 'emial', key: SECRET }],
    }),
    /emial/,
  ],
])('a failure shows no secret: %s', async (_, pipeline, cause) => {
  const { code, log, text } = await traceOf(await pipeline());
  expectNoSecret(text);
  expect(code).not.toBe(0);
  expect(log).toMatch(cause);
});

test('a run that succeeds leaves none in its files, footers or metadata', async () => {
  const { code, text } = await traceOf({
    processors: [{ type: 'mask', columns: 'email', key: SECRET }],
    sink: { table: './lake/table', compression: 'none', s3: s3() },
  });
  expect([code, text.includes('PAR1'), text.includes('varve.position.')]).toEqual([0, true, true]);
  expectNoSecret(text);
});
