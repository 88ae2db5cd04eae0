import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { nodeRuntime } from '../../core/node-runtime.ts';
import { catalogOptions } from '../../core/table/catalog-options.ts';
import { Table } from '../../core/table/table.ts';
import { kafka } from '../kafka/harness.ts';
import { signatureOf, signedBy, startGuardedS3 } from '../support/aws.ts';
import { BIN, workspace } from '../support/cli.ts';
import { startProxy } from '../support/http-proxy.ts';
import { eventually } from '../support/kafka.ts';
import { services, uniqueName } from '../support/services.ts';
import { appendNew, FIELDS } from '../table/world.ts';

const runtime = nodeRuntime();
const BUCKET_ARN = 'arn:aws:s3tables:eu-west-1:123456789012:bucket/lake';

test('requests are signed for the service, also under an escaped prefix', async () => {
  const prefix = encodeURIComponent(BUCKET_ARN);
  const proxy = await startProxy(services.restUri, (request, forward) => {
    const { scope, signature } = signedBy(request);
    const isGood = scope?.endsWith('/eu-west-1/s3tables/aws4_request') && signatureOf(request, 'right') === signature;
    if (!isGood) return { status: 403, body: JSON.stringify({ message: 'bad signature for session-secret' }) };
    if (request.url.startsWith('/v1/config')) return { status: 200, body: JSON.stringify({ overrides: { prefix } }) };
    return forward({ url: request.url.replace(`/${prefix}`, '') });
  });
  const open = (secret_access_key: string) => {
    const sigv4 = {
      service: 's3tables',
      region: 'eu-west-1',
      access_key_id: 'ID',
      secret_access_key,
      session_token: 'session-secret',
    };
    const catalog = catalogOptions.parse({ type: 'rest', uri: proxy.url, warehouse: BUCKET_ARN, sigv4 });
    return Table.openOrCreate({ catalog, name: `${uniqueName('db')}.events` }, { runtime }, { fields: FIELDS });
  };
  const table = await open('right');
  const file = await appendNew(table);
  expect(await table.liveFiles()).toMatchObject([{ file }]);
  await expect(open('wrong')).rejects.toMatchObject({
    kind: 'denied',
    message: expect.stringContaining('bad signature for ***'),
  });
});

test("every thread uses each table's vended keys, and renews them", async () => {
  const lifeMs = 2500;
  const s3 = await startGuardedS3();
  const catalog = await startProxy(services.restUri, async (request, forward) => {
    const reply = await forward({ headers: { ...request.headers, 'accept-encoding': 'identity' } });
    if (!request.headers['x-iceberg-access-delegation'] || reply.status !== 200) return reply;
    const { location } = JSON.parse(String(reply.body)).metadata;
    const { id, secret, token, expiresAtMs } = s3.issue(lifeMs, location.replace('s3://lake/', '') + '/');
    const config = {
      's3.access-key-id': id,
      's3.secret-access-key': secret,
      's3.session-token': token,
      's3.session-token-expires-at-ms': String(expiresAtMs),
    };
    const credentials = [
      { prefix: 's3://other', config: {} },
      { prefix: location, config },
    ];
    return {
      status: 200,
      body: JSON.stringify({
        metadata: { location },
        config: { 's3.endpoint': s3.url },
        'storage-credentials': credentials,
      }),
    };
  });
  const topic = await kafka.createTopic({ partitions: 2 });
  const name = `${uniqueName('db')}.events`;
  const { folder, json } = workspace({
    'p.yaml': JSON.stringify({
      name: topic,
      source: { type: 'kafka', brokers: services.broker, topics: topic },
      schema: { id: 'long' },
      sink: {
        table: name,
        catalog: { type: 'rest', uri: catalog.url, vended_credentials: true },
        commit_every: '300ms',
      },
      limits: { threads: 2 },
    }),
  });
  // With these, nothing but vended keys opens the store.
  const env = { ...process.env, AWS_SECRET_ACCESS_KEY: 'wrong' };
  const service = spawn(process.execPath, [BIN, 'run', 'p.yaml'], {
    cwd: folder,
    env,
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  onTestFinished(() => void service.kill('SIGKILL'));
  let log = '';
  service.stderr.on('data', (text) => (log += text));
  const reference = { catalog: catalogOptions.parse({ type: 'rest', uri: services.restUri }), name };
  const storedRows = async () =>
    (await (await Table.open(reference, { runtime })).liveFiles()).reduce((sum, { file }) => sum + file.rowCount, 0);

  await kafka.produce(topic, ['{"id":1}', '{"id":2}'], { partitions: 2 });
  await eventually(async () => expect(await storedRows(), log).toBe(2));
  await sleep(lifeMs);
  await kafka.produce(topic, ['{"id":3}', '{"id":4}', 'not json'], { partitions: 2 });
  await eventually(async () => expect(await storedRows(), log).toBe(4));
  service.kill('SIGTERM');
  expect(await once(service, 'exit'), log).toEqual([0, null]);
  await json('compact', 'p.yaml', '--full');
  expect(await json('audit', 'p.yaml')).toMatchObject({ agrees: true, rows: 4, rejected: 1 });

  const uploads = s3.requests.filter(({ method, url }) => method === 'PUT' && url.includes('/events/data/'));
  expect(new Set(uploads.map((request) => signedBy(request).keyId)).size).toBeGreaterThanOrEqual(3);
  expect(s3.refused.filter((code) => code !== 'ExpiredToken')).toEqual([]);
  expect(log).not.toContain('secret-KEY');
});
