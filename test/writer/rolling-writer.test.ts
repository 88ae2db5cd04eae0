import { describe, expect, test } from 'vitest';
import { batchOf } from '../../core/columns/values.ts';
import type { ObjectStore } from '../../core/storage/store.ts';
import { decodeBound } from '../../core/table/bounds.ts';
import { transformScalar } from '../../core/table/transforms.ts';
import { HOUR_MS, KiB, MiB } from '../../core/units.ts';
import { seededRandom } from '../support/random.ts';
import { memoryStore, withFaults } from '../support/stores.ts';
import { fieldsOf, layoutOf, rolling, runtime, storedFooter, storedRows } from './support.ts';

const times = <Item>(length: number, make: (index: number) => Item) =>
  Array.from({ length }, (_, index) => make(index));
const HOUR = BigInt(HOUR_MS) * 1000n;
const NOW = 500_000n * HOUR;

/** Counts the uploads that are neither finished nor aborted. */
function watched(store: ObjectStore) {
  const live = new Set<string>();
  const seen = { live, mostLive: 0 };
  const upload = (location: string) => {
    const inner = store.upload(location);
    seen.mostLive = Math.max(seen.mostLive, live.add(location).size);
    return {
      get heldBytes() {
        return inner.heldBytes;
      },
      write: (bytes: Uint8Array) => inner.write(bytes),
      finish: () => inner.finish().then(() => void live.delete(location)),
      abort: () => inner.abort().then(() => void live.delete(location)),
    };
  };
  return { seen, store: { ...store, upload } };
}

describe('partitions', () => {
  test('0, 1 and null are three partitions, each with only its rows', async () => {
    const fields = fieldsOf({ shop: 'int', n: 'int' });
    const { writer, store, sealFiles } = rolling();
    await writer.write(
      layoutOf(fields, { partitionBy: [[1, 'identity']] }),
      batchOf(
        fields,
        [0, null, 1, 0, null].map((shop, n) => ({ shop, n })),
      ),
    );
    const found = new Map();
    for (const file of await sealFiles())
      found.set(
        file.partition[0],
        (await storedRows(store, file)).map((row) => row.n),
      );
    expect(found).toEqual(
      new Map([
        [0, [0, 3]],
        [1, [2]],
        [null, [1, 4]],
      ]),
    );
  });

  test('rows go by transforms of nested columns, and are sorted on composite keys', async () => {
    const fields = fieldsOf({
      ts: 'timestamp',
      user: { kind: 'struct', fields: fieldsOf({ id: 'long', name: 'string' }) },
      n: 'int',
    });
    const layout = layoutOf(fields, {
      partitionBy: [
        [1, 'day'],
        [3, 'bucket[3]'],
        [99, 'void'],
      ],
      sortBy: [
        { sourceId: 4, transform: { kind: 'truncate', width: 1 }, nullsFirst: false },
        { sourceId: 5, descending: true },
      ],
    });
    const { below, pick } = seededRandom(1);
    const user = () => (below(9) === 0 ? null : { id: BigInt(below(50)), name: pick(['ann', 'al', 'bo', null]) });
    const rows = times(900, (n) => ({ ts: BigInt(below(48) - 24) * HOUR, user: user(), n }));
    const { writer, store, sealFiles } = rolling();
    for (let at = 0; at < rows.length; at += 100) await writer.write(layout, batchOf(fields, rows.slice(at, at + 100)));
    const files = await sealFiles();
    expect(files).toHaveLength(8);
    const initial = (row: any) => row.user?.name?.charCodeAt(0) ?? 999;
    const bucket = (row: any) => transformScalar({ kind: 'bucket', count: 3 }, row.user?.id ?? null, { kind: 'long' });
    for (const file of files) {
      const own = rows.filter(
        (row) => (row.ts < 0 ? -1 : 0) === file.partition[0] && bucket(row) === file.partition[1],
      );
      expect(await storedRows(store, file)).toEqual(own.toSorted((a, b) => initial(a) - initial(b) || b.n - a.n));
      expect([file.sortOrderId, file.partition[2]]).toEqual([1, null]);
    }
  });
});

describe('memory', () => {
  const fields = fieldsOf({ ts: 'timestamp', shop: 'int', text: 'string' });
  const rowAt = (n: number, shop = 0) => ({ ts: NOW + BigInt(n), shop, text: `row ${n}`.padEnd(60, '.') });

  test('5,000 partitions on a slow store stay within the lease, and every row arrives once', async () => {
    const store = withFaults(memoryStore(), runtime, { latencyMs: 2 });
    const { writer, sealFiles, events } = rolling({ store, memory: { bytes: 2 * MiB } });
    const layout = layoutOf(fields, { partitionBy: [[2, 'identity']], sortBy: [{}] });
    for (let first = 0; first < 10_000; first += 1000) {
      await writer.write(
        layout,
        batchOf(
          fields,
          times(1000, (n) => rowAt(first + n, (first + n) % 5000)),
        ),
      );
      expect(writer.heldBytes).toBeLessThan(2 * MiB);
    }
    const counts = times(5000, () => 0);
    for (const file of await sealFiles()) counts[file.partition[0] as number] += file.rowCount;
    expect(new Set(counts)).toEqual(new Set([2]));
    expect(events.some((event) => event.reason === 'memory')).toBe(true);
  });

  test('hundreds of partitions keep their files open, but no more than 400 and those that are finishing', async () => {
    const { seen, store } = watched(withFaults(memoryStore(), runtime, { latencyMs: 2 }));
    const { writer, sealFiles } = rolling({ store });
    const layout = layoutOf(fields, { partitionBy: [[2, 'identity']] });
    await writer.write(
      layout,
      batchOf(
        fields,
        times(500, (n) => rowAt(n, n)),
      ),
    );
    expect(await sealFiles()).toHaveLength(500);
    expect(seen.mostLive).toBeGreaterThan(400);
    expect(seen.mostLive).toBeLessThanOrEqual(417);
  });

  test('under pressure the largest partition is written, and small ones wait to make one row group each', async () => {
    const { writer, sealFiles } = rolling({ memory: { bytes: 2 * MiB } });
    const layout = layoutOf(fields, { partitionBy: [[2, 'identity']], sortBy: [{ descending: true }] });
    for (let first = 0; first < 40_000; first += 1000) {
      await writer.write(
        layout,
        batchOf(
          fields,
          times(1000, (n) => rowAt(first + n, n < 3 ? n + 1 : 0)),
        ),
      );
    }
    const groups = (await sealFiles()).map((file) => [
      file.partition[0],
      file.splitOffsets!.length > 1,
      file.sortOrderId,
    ]);
    expect(groups.toSorted()).toEqual([
      [0, true, undefined],
      [1, false, 1],
      [2, false, 1],
      [3, false, 1],
    ]);
  });

  test('a stream nearly in time order makes one sorted file, though it is several times the lease', async () => {
    const { below } = seededRandom(2);
    const { writer, store, sealFiles } = rolling({ memory: { bytes: 4 * MiB } });
    const layout = layoutOf(fields, { sortBy: [{}] });
    const rows = times(90_000, (n) => rowAt(n + below(1000)));
    for (let at = 0; at < rows.length; at += 1000)
      await writer.write(layout, batchOf(fields, rows.slice(at, at + 1000)));
    const files = await sealFiles();
    expect(files.map((file) => [file.sortOrderId, file.splitOffsets!.length])).toEqual([[1, 1]]);
    const texts = (list: any[]) => list.map((row) => row.text).join();
    expect(texts(await storedRows(store, files[0]))).toBe(texts(rows.toSorted((a, b) => Number(a.ts - b.ts))));
  });

  test('tables share one lease, which may shrink, and an idle writer lets go', async () => {
    const memory = { bytes: 8 * MiB };
    const { writer } = rolling({ memory });
    const layouts = times(6, () => layoutOf(fields));
    const batch = batchOf(fields, times(1000, rowAt));
    for (let turn = 0; turn < 240; turn++) {
      if (turn === 100) memory.bytes = 2 * MiB;
      await writer.write(layouts[turn < 120 ? Math.floor(turn / 20) : turn % 6], batch);
      expect(writer.heldBytes).toBeLessThan(memory.bytes);
    }
    const sealed = await writer.seal();
    const counts = new Map(
      sealed.map(({ layout, files }) => [layout, files.reduce((sum, file) => sum + file.rowCount, 0)]),
    );
    expect(counts).toEqual(new Map(layouts.map((layout) => [layout, 40_000])));
    expect(await writer.seal()).toEqual([]);
    expect(writer.heldBytes).toBeLessThan(KiB);
  });
});

describe('late rows', () => {
  const fields = fieldsOf({ ts: 'timestamp' });
  const fresh = times(1000, (n) => NOW + BigInt(n) * 1000n);

  /** Each file as its row count and its bounds in whole hours from now. */
  async function filesFor(values: (bigint | null)[], key = {}, options = {}) {
    const { writer, sealFiles } = rolling(options);
    await writer.write(
      layoutOf(fields, { sortBy: [key] }),
      batchOf(
        fields,
        values.map((ts) => ({ ts })),
      ),
    );
    const hours = (bound?: Uint8Array) => Number(((decodeBound(bound!, fields[0].type) as bigint) - NOW) / HOUR);
    const files = await sealFiles();
    expect(files.every((file) => file.sortOrderId === 1)).toBe(true);
    return files
      .map(({ rowCount, metrics }) => [rowCount, hours(metrics.get(1)!.lower), hours(metrics.get(1)!.upper)])
      .sort((a, b) => a[1] - b[1]);
  }

  test.each([20, 600])('a backfill of %i rows goes to a file of its own', async (count) => {
    const backfill = times(count, (n) => NOW - BigInt(n + 2) * HOUR);
    expect(await filesFor([...fresh, ...backfill])).toEqual([
      [count, -count - 1, -2],
      [1000, 0, 0],
    ]);
  });

  test.each([{}, { descending: true }, { nullsFirst: false }])(
    'one clock far ahead makes no other row late, with order %j',
    async (key) => {
      const files = await filesFor([NOW + 600_000n * HOUR, null, ...fresh, NOW - 5n * HOUR], key);
      expect(files).toEqual([
        [1, -5, -5],
        [1001, 0, 0],
        [1, 600_000, 600_000],
      ]);
    },
  );

  test('rows within late_after stay with the bulk', async () => {
    expect(await filesFor([...fresh, NOW - HOUR / 2n])).toHaveLength(1);
    expect(await filesFor([...fresh, NOW - 5n * HOUR], {}, { lateAfterMs: 6 * HOUR_MS })).toHaveLength(1);
  });

  test('a backlog spread evenly over a year has no late rows', async () => {
    expect(await filesFor(times(8760, (n) => NOW - BigInt(n) * HOUR))).toHaveLength(1);
  });
});

describe('failures', () => {
  const fields = fieldsOf({ shop: 'int' });
  const layout = layoutOf(fields, { partitionBy: [[1, 'identity']] });
  const batch = batchOf(
    fields,
    times(200, (shop) => ({ shop })),
  );

  test('after one upload fails no seal succeeds, and closing leaves no upload behind', async () => {
    const faults = { failBefore: 0.02 };
    const { seen, store } = watched(withFaults(memoryStore(), { ...runtime, ...seededRandom(1) }, faults));
    const { writer } = rolling({ store });
    await writer.write(layout, batch);
    await expect(writer.seal()).rejects.toMatchObject({ kind: 'unavailable' });
    faults.failBefore = 0;
    await expect(writer.seal()).rejects.toMatchObject({ kind: 'unavailable' });
    await writer.close();
    expect(seen.live.size).toBe(0);
  });

  test.each([0, 1, 70, 199, 205])('closing %i turns into a seal fails it, or else it is whole', async (turns) => {
    const { seen, store } = watched(withFaults(memoryStore(), runtime, { latencyMs: 1 }));
    const { writer, sealFiles } = rolling({ store });
    await writer.write(layout, batch);
    const sealing = sealFiles().then(
      (files) => files.length,
      (error) => error.message,
    );
    for (let turn = 0; turn < turns; turn++) await runtime.breathe();
    await writer.close();
    expect(String(await sealing)).toMatch(/^200$|closed/);
    expect(seen.live.size).toBe(0);
  });

  test('a null in a required column is never written', async () => {
    const { writer, store } = rolling();
    await writer.write(layoutOf([{ ...fields[0], required: true }]), batchOf(fields, [{ shop: 1 }, { shop: null }]));
    await expect(writer.seal()).rejects.toThrow('column shop is required');
    expect(await Array.fromAsync(store.list('s3://lake/'))).toEqual([]);
  });
});

test('footers hold what the epoch covers when the file is finished', async () => {
  const fields = fieldsOf({ n: 'int' });
  let ranges = 'earlier';
  const { writer, store, sealFiles } = rolling({ footerMetadata: () => ({ ranges }) });
  await writer.write(layoutOf(fields), batchOf(fields, [{ n: 1 }]));
  ranges = 'latest';
  expect((await storedFooter(store, (await sealFiles())[0])).key_value_metadata).toEqual([
    { key: 'ranges', value: 'latest' },
  ]);
});
