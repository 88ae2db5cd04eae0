import { expect, test } from 'vitest';
import { VarveError } from '../../../core/errors.ts';
import type { ObjectStore } from '../../../core/storage/store.ts';
import { KiB, MiB } from '../../../core/units.ts';
import { seededRandom } from '../../support/random.ts';
import { memoryStore } from '../../support/stores.ts';
import { layoutOf, openLake, sortKey, tableFields } from './lake.ts';

const gauges = Array.from({ length: 12 }, (_, index) => `g${index}`);
const fields = tableFields({ key: 'int', ...Object.fromEntries(gauges.map((name) => [name, 'double'])) });
const layout = layoutOf(fields, [sortKey(1)]);
const { random } = seededRandom(1);
const rows = Array.from({ length: 24_000 }, (_, key) => ({
  key,
  ...Object.fromEntries(gauges.map((name) => [name, random()])),
}));

/** Two files that take turns row by row, and too little memory to fetch either at once. */
async function interleaved(faults: (store: ObjectStore) => Partial<ObjectStore> = () => ({})) {
  const memory = memoryStore();
  const store = { ...memory, ...faults(memory) };
  const seen = { requests: 0, copies: 0 };
  const lake = openLake({
    ...store,
    read(location, range) {
      seen.requests += +location.startsWith('s3://');
      return store.read(location, range);
    },
    upload(location) {
      seen.copies += +location.startsWith('/spill/');
      return store.upload(location);
    },
  });
  const remote = { ...layout, dataLocation: 's3://lake/data' };
  const halves = [0, 1].map((half) => rows.filter(({ key }) => key % 2 === half));
  const files = await Promise.all(halves.map((half) => lake.write(remote, half, { settings: { pageBytes: 8 * KiB } })));
  const rewrite = (options = {}) => lake.rewrite(layout, files, { memoryBytes: MiB, ...options });
  return { lake, seen, rewrite };
}

async function expectEmptyDisk(lake: ReturnType<typeof openLake>) {
  expect(await lake.list('/spill/')).toEqual([]);
  expect(await lake.store.abortUploads('/spill/', () => true)).toBe(0);
}

test('wide files that are read side by side come through the disk, unless it has no room', async () => {
  const [roomy, cramped] = [await interleaved(), await interleaved()];
  expect(JSON.stringify((await roomy.rewrite()).rows)).toBe(JSON.stringify(rows));
  const inPlace = await cramped.rewrite({ spill: { folder: '/spill', maxBytes: MiB } });
  expect(JSON.stringify(inPlace.rows)).toBe(JSON.stringify(rows));
  expect([roomy.seen.copies, cramped.seen.copies]).toEqual([2, 0]);
  expect(roomy.seen.requests).toBeLessThan(cramped.seen.requests / 3);
  await expectEmptyDisk(roomy.lake);
});

test('files that fit in memory never touch the disk', async () => {
  const { seen, rewrite } = await interleaved();
  await rewrite({ memoryBytes: 200 * MiB });
  expect(seen.copies).toBe(0);
});

test('a disk that cannot be written costs only time', async () => {
  const full = () => Promise.reject(new VarveError('denied', 'no space'));
  const { lake, seen, rewrite } = await interleaved((store) => ({
    upload: (location) => ({ ...store.upload(location), ...(location.startsWith('/spill/') && { write: full }) }),
  }));
  expect(JSON.stringify((await rewrite()).rows)).toBe(JSON.stringify(rows));
  expect(seen.copies).toBeGreaterThan(0);
  await expectEmptyDisk(lake);
});

test('a task that is stopped while it copies leaves nothing on disk', async () => {
  const stop = new AbortController();
  const { lake, rewrite } = await interleaved((store) => ({
    upload(location) {
      if (location.startsWith('/spill/')) stop.abort(new Error('stopped'));
      return store.upload(location);
    },
  }));
  await expect(rewrite({ signal: stop.signal })).rejects.toThrow('stopped');
  await expectEmptyDisk(lake);
});

test('only the pages that a range needs go to disk', async () => {
  const written = { bytes: 0 };
  const { rewrite } = await interleaved((store) => ({
    upload(location) {
      const upload = store.upload(location);
      const write = (bytes: Uint8Array) => ((written.bytes += bytes.length), upload.write(bytes));
      return location.startsWith('/spill/') ? { ...upload, write } : upload;
    },
  }));
  await rewrite();
  const wholeBytes = written.bytes;
  const { rows: some } = await rewrite({ range: { from: 6001, to: 17_999 } });
  expect(JSON.stringify(some)).toBe(JSON.stringify(rows.slice(6001, 17_999)));
  expect((written.bytes - wholeBytes) / wholeBytes).toBeGreaterThan(0.5);
  expect((written.bytes - wholeBytes) / wholeBytes).toBeLessThan(0.7);
});
