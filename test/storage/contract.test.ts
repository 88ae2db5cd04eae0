import { randomBytes } from 'node:crypto';
import { mkdtempSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { nodeRuntime } from '../../core/node-runtime.ts';
import { canonicalLocation, isInside, parseLocation, resolveLocation } from '../../core/storage/locations.ts';
import { MiB } from '../../core/units.ts';
import { s3Location, uniqueName } from '../support/services.ts';
import { memoryStore, withFaults } from '../support/stores.ts';

const runtime = nodeRuntime();
const folder = mkdtempSync(join(tmpdir(), 'varve-store-'));
afterAll(() => rmSync(folder, { recursive: true }));

const bytes = (text: string) => Buffer.from(text);
const text = (data: Uint8Array | undefined) => data && Buffer.from(data).toString();
const otherS3 = (location: string) => location.replace('s3:', 's3a:');

describe.each([
  {
    name: 'local',
    store: runtime.store(),
    place: () => join(folder, uniqueName()),
    respell: (at: string) => `file:${at}`,
  },
  { name: 'S3', store: runtime.store(), place: s3Location, respell: otherS3 },
  { name: 'memory', store: memoryStore(runtime), place: s3Location, respell: otherS3 },
  {
    name: 'faultless faulty',
    store: withFaults(memoryStore(runtime), runtime, {}),
    place: s3Location,
    respell: otherS3,
  },
])('the $name store', ({ name, store, place, respell }) => {
  const listed = async (prefix: string) =>
    (await Array.fromAsync(store.list(prefix))).map((info) => info.location).sort();

  test('reads back what was put, whole and by range', async () => {
    const at = `${place()}/a/b`;
    await store.put(at, bytes('first'));
    await store.put(at, bytes('0123456789'));
    expect(text(await store.read(at))).toBe('0123456789');
    const ranges = [
      [2, 5],
      [8, 50],
      [10, 12],
      [30, 40],
      [4, 4],
    ];
    const parts = await Promise.all(ranges.map(([start, end]) => store.read(at, { start, end })));
    expect(parts.map(text)).toEqual(['234', '89', '', '', '']);
    const info = await store.stat(at);
    expect(info).toMatchObject({ location: at, sizeBytes: 10 });
    expect(Math.abs(info!.modifiedMs - Date.now())).toBeLessThan(600_000);
  });

  test('has nothing where there is no object, or only a folder', async () => {
    const root = place();
    await store.put(`${root}/folder/file`, bytes('x'));
    for (const at of [`${root}/none`, `${root}/folder`, `${root}/folder/file/below`]) {
      expect([await store.read(at), await store.read(at, { start: 0, end: 0 }), await store.stat(at)]).toEqual([
        undefined,
        undefined,
        undefined,
      ]);
    }
    expect(await listed(`${root}/none/`)).toEqual([]);
  });

  test('lets exactly one of several racing creates win', async () => {
    const root = place();
    const outcomes = await Promise.all(
      ['0', '1', '2', '3', '4'].map((body) => store.create(`${root}/v1`, bytes(body))),
    );
    expect(outcomes.filter((outcome) => outcome === 'created')).toHaveLength(1);
    expect(await store.create(`${root}/v1`, bytes('late'))).toBe('exists');
    expect(text(await store.read(`${root}/v1`))).toBe(String(outcomes.indexOf('created')));
    expect(await listed(`${root}/`)).toEqual([`${root}/v1`]);
  });

  test('copies an object, any number of times, until its source is deleted', async () => {
    const root = place();
    const [from, to] = [`${root}/a b+%2F é#?/from`, `${root}/new/k=a%2Fb +/to`];
    await store.put(from, bytes('rows'));
    expect(await Promise.all([store.copy(from, to), store.copy(from, to)])).toEqual(['copied', 'copied']);
    await store.delete([from]);
    expect(text(await store.read(to))).toBe('rows');
    await store.delete([to]);
    expect(await store.copy(from, to)).toBe('missing');
    expect(await listed(`${root}/`)).toEqual([]);
  });

  test('lists by prefix at any depth, spelled as the prefix is', async () => {
    const root = place();
    const names = ['m/v1', 'm/v2', 'm/vault/deep', 'm/w', 'mm/v3', 'm/v a+b%20&<é>#?'];
    for (const key of names) await store.put(`${root}/${key}`, bytes(key));
    const wanted = names.filter((key) => key.startsWith('m/v')).sort();
    expect(await listed(`${root}/m/v`)).toEqual(wanted.map((key) => `${root}/${key}`));
    expect(await listed(respell(`${root}/m/v`))).toEqual(wanted.map((key) => respell(`${root}/${key}`)));
    expect(text(await store.read(respell(`${root}/${names[5]}`)))).toBe(names[5]);
    await store.delete([...wanted.map((key) => `${root}/${key}`), `${root}/never`]);
    expect(await listed(`${root}/`)).toEqual([`${root}/m/w`, `${root}/mm/v3`]);
  });

  test.each([0, 1000, 8 * MiB, 16 * MiB + 1])('shows an upload of %i bytes only once it is finished', async (size) => {
    const root = place();
    const body = randomBytes(size);
    const upload = store.upload(`${root}/file`);
    for (let start = 0; start < size; start += 3_000_001) await upload.write(body.subarray(start, start + 3_000_001));
    expect(await listed(`${root}/`)).toEqual([]);
    await upload.finish();
    expect(upload.heldBytes).toBe(0);
    await upload.abort();
    expect(body.equals((await store.read(`${root}/file`))!)).toBe(true);
  });

  test('aborts the abandoned uploads that are dead, and no others', async () => {
    const root = place();
    const [dead, alive, dropped] = ['dead', 'alive', 'dropped'].map((key) => store.upload(`${root}/${key}`));
    for (const upload of [dead, alive, dropped]) await upload.write(new Uint8Array(8 * MiB + 1));
    await dropped.abort();
    const sweep = (key: string) =>
      // MinIO lists uploads only for a whole key.
      store.abortUploads(
        name === 'S3' ? `${root}/${key}` : `${root}/`,
        (at) => at === `${root}/${key}` && key !== 'alive',
      );
    expect([await sweep('dead'), await sweep('alive'), await sweep('dropped')]).toEqual([1, 0, 0]);
    await alive.finish();
    await expect(dead.finish()).rejects.toMatchObject({ kind: 'unavailable' });
    expect(await listed(`${root}/`)).toEqual([`${root}/alive`]);
  });
});

test('a write below a plain file is refused with its place', async () => {
  await runtime.store().put(`${folder}/plain`, bytes('x'));
  await expect(runtime.store().create(`${folder}/plain/v1`, bytes('x'))).rejects.toMatchObject({
    kind: 'denied',
    message: expect.stringContaining('plain/v1'),
  });
});

test('a private upload can be read by its owner alone', async () => {
  const upload = runtime.store().upload(`${folder}/spill`, { isPrivate: true });
  await upload.write(bytes('rows'));
  await upload.finish();
  expect(statSync(`${folder}/spill`).mode & 0o777).toBe(0o600);
});

test('spellings of one location compare equal', () => {
  expect(['/t/a', 'file:/t/a', 'file:///t//a', 'file://localhost/t/a'].map(canonicalLocation)).toEqual(
    Array(4).fill('/t/a'),
  );
  expect(isInside('s3a://lake/t/data/a', 's3://lake/t/')).toBe(true);
  expect(['s3://lake/t2/a', 's3://lake/t'].some((at) => isInside(at, 's3://lake/t'))).toBe(false);
  expect(isInside('/t/data/../../other', '/t')).toBe(false);
  expect(['t/', '../u', 'S3://lake/t//'].map((at) => resolveLocation(at, '/base'))).toEqual([
    'file:///base/t',
    'file:///u',
    's3://lake/t',
  ]);
});

test.each([
  'gs://bucket/t',
  'https://me:secret@host/t',
  'file://host/t',
  's3:/lake',
  's3:lake/t',
  's3//lake/t',
  ' s3://lake/t',
])('%s is refused', (location) => {
  expect(() => parseLocation(location)).toThrow(/^cannot use this \w+: location$/);
});

test('a path that starts with ~ is refused, and makes no folder of that name', () => {
  expect(() => resolveLocation('~/lake')).toThrow('only a shell expands that');
  expect(resolveLocation('./~/lake', '/a')).toBe('file:///a/~/lake');
});
