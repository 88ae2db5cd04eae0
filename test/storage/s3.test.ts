import { createHash, randomBytes } from 'node:crypto';
import { expect, test } from 'vitest';
import { nodeRuntime } from '../../core/node-runtime.ts';
import { openStore } from '../../core/storage/open.ts';
import type { S3Settings } from '../../core/storage/store.ts';
import { MiB } from '../../core/units.ts';
import { startProxy, type Intercept } from '../support/http-proxy.ts';
import { s3Location, services } from '../support/services.ts';

const storeWith = (settings: S3Settings) => openStore({ ...nodeRuntime(), sleep: async () => {} }, settings);
const direct = storeWith({});

async function proxied(intercept?: Intercept) {
  const { url, requests } = await startProxy(services.s3Endpoint, intercept);
  return { store: storeWith({ endpoint: url }), requests, at: `${s3Location()}/file` };
}

async function upload(store: typeof direct, at: string, body: Buffer) {
  const stream = store.upload(at);
  for (let start = 0; start < body.length; start += 700_001) await stream.write(body.subarray(start, start + 700_001));
  await stream.finish();
}

const s3Error = (status: number, code: string) => ({
  status,
  body: `<Error><Code>${code}</Code><Message>no</Message></Error>`,
});

test('a small upload is one PUT, and a large one has equal parts, each signed with its hash', async () => {
  const { store, requests, at } = await proxied();
  await upload(store, at, randomBytes(2 * MiB));
  expect(requests.map(({ method }) => method)).toEqual(['PUT']);
  await upload(store, at, randomBytes(17 * MiB));
  const puts = requests.filter(({ method }) => method === 'PUT');
  expect(puts.map(({ body }) => body.length / MiB).sort()).toEqual([1, 2, 8, 8]);
  for (const { headers, body } of puts) {
    expect(headers['x-amz-content-sha256']).toBe(createHash('sha256').update(body).digest('hex'));
  }
});

test.each(['refused', 'lost'])('an upload is whole although each request is first %s', async (fault) => {
  const seen = new Set<string>();
  const { store, at } = await proxied(async ({ method, url }, forward) => {
    if (seen.has(method + url) || method === 'HEAD') return forward();
    seen.add(method + url);
    return fault === 'lost' ? forward().then(() => 'drop') : s3Error(503, 'SlowDown');
  });
  const body = randomBytes(9 * MiB);
  await upload(store, at, body);
  expect(seen.size).toBe(4);
  expect(body.equals((await direct.read(at))!)).toBe(true);
});

test('an upload whose completion keeps failing throws, and leaves no object', async () => {
  const { store, at } = await proxied(({ method, url }, forward) =>
    method === 'POST' && url.includes('uploadId') ? s3Error(503, 'ServiceUnavailable') : forward(),
  );
  await expect(upload(store, at, randomBytes(9 * MiB))).rejects.toMatchObject({ kind: 'unavailable' });
  expect(await direct.stat(at)).toBeUndefined();
});

test('an abort cuts off parts that hang, and fails the write that waits for them', async () => {
  const { store, requests, at } = await proxied(({ method }, forward) =>
    method === 'PUT' ? new Promise(() => {}) : forward(),
  );
  const stream = store.upload(at);
  const writing = expect(stream.write(new Uint8Array(25 * MiB))).rejects.toMatchObject({ kind: 'unavailable' });
  await expect.poll(() => requests.length).toBe(3);
  await stream.abort();
  await writing;
  expect([stream.heldBytes, ...requests.map(({ method }) => method)]).toEqual([0, 'POST', 'PUT', 'PUT', 'DELETE']);
});

test('a conflict between conditional writes is retried, not taken for a loss', async () => {
  const { store, requests, at } = await proxied((_, forward) =>
    requests.length === 1 ? s3Error(409, 'ConditionalRequestConflict') : forward(),
  );
  expect(await store.create(at, Buffer.from('x'))).toBe('created');
});

test('a download that is cut short is made again', async () => {
  const { store, requests, at } = await proxied(async (_, forward) => ({
    ...(await forward()),
    cutAfter: requests.length === 1 ? 1000 : undefined,
  }));
  const body = randomBytes(100_000);
  await direct.put(at, body);
  expect(body.equals((await store.read(at))!)).toBe(true);
  expect(requests).toHaveLength(2);
});

test('a listing follows its pages', async () => {
  const keys = ['a', 'b', 'c'];
  const { store } = await proxied(({ url }) => {
    const page = Number(/continuation-token=(\d)/.exec(url)?.[1] ?? 0);
    const next = page < 2 ? `<NextContinuationToken>${page + 1}</NextContinuationToken>` : '';
    return {
      status: 200,
      body: `<ListBucketResult>${next}<Contents><Key>${keys[page]}</Key></Contents></ListBucketResult>`,
    };
  });
  const listed = await Array.fromAsync(store.list('s3://lake/'));
  expect(listed.map(({ location }) => location)).toEqual(keys.map((key) => `s3://lake/${key}`));
});

test('failures are sorted by what the caller can do, and hold no secret', async () => {
  const wrongKey = storeWith({ access_key_id: 'minioadmin', secret_access_key: 'not-the-secret' });
  const denied = await wrongKey.read(`${s3Location()}/x`).catch((error) => error);
  expect(denied).toMatchObject({ kind: 'denied', fix: expect.stringContaining('credentials') });
  expect(denied.message).not.toContain('not-the-secret');
  await expect(direct.read('s3://no-such-bucket/x')).rejects.toMatchObject({ kind: 'config' });
  const { store, at } = await proxied(() => 'drop');
  await expect(store.put(at, Buffer.from('x'))).rejects.toMatchObject({
    kind: 'unavailable',
    message: expect.stringContaining(at),
  });
});

test.each([
  [507, 'XMinioStorageFull'],
  [400, 'XMinioAdminBucketQuotaExceeded'],
  [403, 'QuotaExceeded'],
])('a store that has no room (%i %s) is not tried again, and the fix says so', async (status, code) => {
  const { store, requests, at } = await proxied(() => s3Error(status, code));
  await expect(store.put(at, Buffer.from('x'))).rejects.toMatchObject({
    kind: 'denied',
    fix: expect.stringContaining('free some space'),
  });
  expect(requests).toHaveLength(1);
});

test("an object's ranges share one signature, until it is old or refused", async () => {
  let nowMs = Date.now();
  let refusals = 0;
  const { url, requests } = await startProxy(services.s3Endpoint, (_, forward) =>
    refusals-- > 0 ? s3Error(400, 'ExpiredToken') : forward(),
  );
  const store = openStore({ ...nodeRuntime(), now: () => nowMs }, { endpoint: url });
  const [at, body] = [`${s3Location()}/file`, randomBytes(1000)];
  await direct.put(at, body);
  const signaturesAfterReading = async (start: number) => {
    expect(await store.read(at, { start, end: start + 10 })).toEqual(body.subarray(start, start + 10));
    return new Set(requests.map(({ headers }) => headers['amz-sdk-invocation-id'])).size;
  };
  expect(await signaturesAfterReading(0)).toBe(1);
  expect(await signaturesAfterReading(500)).toBe(1);
  refusals = 1;
  expect(await signaturesAfterReading(20)).toBe(2);
  nowMs += 61_000;
  expect(await signaturesAfterReading(30)).toBe(3);
  await direct.delete([at]);
  expect(await store.read(at, { start: 0, end: 10 })).toBeUndefined();
});
