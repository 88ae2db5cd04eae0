// Inputs share dictionaries, reuse their memory and spill as they lie in it. None of that may show in the rows.
import { hash } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import type { BytesColumn } from '../../../core/columns/batch.ts';
import { DictionaryPool } from '../../../core/parquet/read/dictionary-pool.ts';
import { heldBytesOf } from '../../../core/parquet/read/memory.ts';
import type { ObjectStore } from '../../../core/storage/store.ts';
import { KiB, MiB } from '../../../core/units.ts';
import { memoryStore } from '../../support/stores.ts';
import { layoutOf, openLake, sortKey, tableFields } from './lake.ts';

const fields = tableFields({ key: 'int', city: 'string', note: 'string', tags: 'list<string>' });
const layout = layoutOf(fields, [sortKey(1)]);
const FILE_COUNT = 6;

/** Each file has cities of its own and common ones. One file's cities never repeat, so its dictionary is not shared. */
function rowAt(key: number) {
  const file = key % FILE_COUNT;
  const city = file === 3 && key > 9000 ? `only ${key}` : `city ${(key % 77) + file}`;
  const tags = Array.from({ length: key % 4 }, (_, at) => (at === 1 ? null : `tag ${(key + at) % 13}`));
  return { key, city: key % 11 === 0 ? null : city, note: `${Math.floor(key / 18)}`.padEnd(400, '.'), tags };
}

async function interleaved(store = memoryStore()) {
  const lake = openLake(store);
  const rows = Array.from({ length: 18_000 }, (_, key) => rowAt(key));
  const remote = { ...layout, dataLocation: 's3://lake/data' };
  const settings = { pageBytes: 4 * KiB, rowGroupMaxRows: 1500 };
  const files = await Promise.all(
    Array.from({ length: FILE_COUNT }, (_, file) =>
      lake.write(
        remote,
        rows.filter(({ key }) => key % FILE_COUNT === file),
        { settings },
      ),
    ),
  );
  return { lake, rows, files };
}

test('files give one set of entries for a column, while the pool has room', async () => {
  const { lake, files } = await interleaved();
  const sharedOf = async (dictionaries: DictionaryPool) => {
    const found = new Set();
    for (const file of files.slice(0, 3)) {
      for await (const { columns } of (await lake.open(file)).read({ dictionaries })) {
        found.add((columns[1] as BytesColumn).entries.shared);
      }
    }
    return [...found];
  };
  expect(await sharedOf(new DictionaryPool(MiB))).toEqual([expect.anything()]);
  expect(await sharedOf(new DictionaryPool(100))).toEqual([undefined]);
});

test.each([
  { memoryBytes: 200 * MiB, spills: false },
  { memoryBytes: 20 * MiB, spills: true },
  { memoryBytes: MiB, spills: true },
])('a merge in $memoryBytes bytes gives every row as it was', async ({ memoryBytes, spills }) => {
  const { lake, rows, files } = await interleaved();
  const merged = await lake.rewrite(layout, files, { memoryBytes, range: { from: 1234, to: 16_543 } });
  expect(JSON.stringify(merged.rows)).toBe(JSON.stringify(rows.slice(1234, 16_543)));
  expect(merged.bytesSpilled > 0).toBe(spills);
});

test('spilled rows are compressed once disk gets short', async () => {
  const { lake, rows, files } = await interleaved();
  const roomy = await lake.rewrite(layout, files, { memoryBytes: MiB });
  const spill = { folder: '/spill', maxBytes: roomy.bytesSpilled / 4 };
  const cramped = await lake.rewrite(layout, files, { memoryBytes: MiB, spill });
  expect(JSON.stringify(cramped.rows)).toBe(JSON.stringify(rows));
});

test.each([
  { fault: 'damaged', change: (bytes: Uint8Array) => bytes.with(-1, bytes.at(-1)! ^ 1) },
  { fault: 'missing', change: () => undefined },
])('a spilled block that is $fault fails the task, so that it is tried again', async ({ change }) => {
  const memory = memoryStore();
  const read: ObjectStore['read'] = async (location, range) => {
    const bytes = await memory.read(location, range);
    return location.startsWith('/spill/') ? change(bytes!) : bytes;
  };
  const lake = openLake({ ...memory, read });
  const unsorted = await lake.write(
    layoutOf(fields),
    Array.from({ length: 3000 }, (_, at) => rowAt(3000 - at)),
  );
  await expect(lake.rewrite(layout, [unsorted], { memoryBytes: 100 * KiB })).rejects.toMatchObject({
    kind: 'unavailable',
    message: expect.stringContaining('limits.spill_dir'),
  });
  expect(await lake.list('/spill/')).toEqual([]);
});

describe('rows past the pages that use a dictionary', () => {
  const text = layoutOf(tableFields({ text: 'string' }));
  const rows = Array.from({ length: 100_000 }, (_, row) => ({
    text: row < 40_000 ? hash('sha512', `${row % 10_000}`) : hash('sha1', `${row}`),
  }));

  test('need no room for it', async () => {
    const lake = openLake();
    const [group] = (await lake.open(await lake.write(text, rows))).footer.row_groups;
    expect(heldBytesOf(group, 90_000)).toBeLessThan(heldBytesOf(group, 0));
    expect(heldBytesOf(group, 30_000)).toBe(heldBytesOf(group, 0));
  });

  test('do not fetch more at a time in its place', async () => {
    const memory = memoryStore();
    const sizes: number[] = [];
    const read: ObjectStore['read'] = (location, range) => {
      if (range) sizes.push(range.end - range.start);
      return memory.read(location, range);
    };
    const lake = openLake({ ...memory, read });
    const reader = await lake.open(await lake.write(text, rows, { settings: { pageBytes: 64 * KiB } }));
    const batches = reader.readRowGroup(0, { rows: { start: 70_000, end: 100_000 }, fetchBytes: 64 * KiB });
    await batches.next();
    sizes.length = 0;
    await Array.fromAsync(batches);
    expect(sizes.length).toBeGreaterThan(3);
    expect(Math.max(...sizes)).toBeLessThan(100 * KiB);
  });
});
