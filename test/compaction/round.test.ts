import { describe, expect, test } from 'vitest';
import { Caps } from '../../connectors/compaction/caps.ts';
import { VarveError } from '../../core/errors.ts';
import { python } from '../support/python.ts';
import { openLake, range, rowsWith } from './lake.ts';

/** Files of 1,000 rows that all span the same keys. */
async function tangledLake({ fileCount = 6, shops = 1, keyOf = (id) => id % 1000, ...config }: any = {}) {
  const lake = await openLake(config);
  for (const index of range(fileCount)) await lake.append(rowsWith(range(1000, index * 1000), keyOf, shops));
  return lake;
}

/** Whether the files can be put in an order in which all their rows are sorted. */
function isOneRun(files, compare = (a, b) => Number(a.key - b.key)) {
  const ordered = files.toSorted((a, b) => compare(a.rows[0], b.rows[0]) || compare(a.rows.at(-1), b.rows.at(-1)));
  return ordered.flatMap(({ rows }) => rows).every((row, at, all) => at === 0 || compare(all[at - 1], row) <= 0);
}

const once = (action) => {
  let done;
  return () => (done ??= action());
};

describe('a round', () => {
  test('turns full-size files that span the same keys into sorted, disjoint ones', async () => {
    const lake = await tangledLake({ sink: { file_size: '12KiB', row_group_size: '4KiB' } });
    expect((await lake.files()).every(({ file }) => file.sizeBytes > 6 * 1024)).toBe(true);
    const report = await lake.compact({ full: false });
    expect(report).toMatchObject({
      filesIn: 6,
      taskCount: 1,
      before: { depth: 6 },
      after: { depth: 1 },
      finished: true,
    });
    expect(report.filesOut).toBeGreaterThan(2);
    expect(isOneRun(await lake.files())).toBe(true);
    const query = 'SELECT count(*) AS rows, count(DISTINCT id) AS ids FROM {table} WHERE key BETWEEN 400 AND 599';
    const counted = await python('result = readers.duckdb_rows(*input)', [lake.table.location, query]);
    expect(counted).toEqual([{ rows: 1200, ids: 1200 }]);
  });

  test.each([
    ['distinct keys', { sort_by: ['key'] }, (id) => id % 1000],
    ['one key that fills several files', { sort_by: ['key'] }, (id) => (id % 1000 < 900 ? 500 : id % 1000)],
    ['long strings whose cut-off bounds are all alike', { sort_by: ['text'] }, (id) => id],
    ['a bucket as the key', { sort_by: ['bucket(4, key)', 'id'] }, (id) => id],
    ['no sort order', { sort_by: [] }, (id) => id],
  ])('leaves a second one nothing to write or commit, with %s', async (_, sink, keyOf) => {
    const sizes = { file_size: sink.sort_by.length > 0 ? '12KiB' : '48KiB', row_group_size: '4KiB' };
    const lake = await tangledLake({ sink: { ...sink, ...sizes }, keyOf, compaction: { quiet_after: '0s' } });
    const first = await lake.compact({ leastPartShare: 1 / 8 });
    expect(first).toMatchObject({ filesIn: 6, after: { depth: 1 }, failures: [] });
    expect(first.filesOut).toBeGreaterThan(1);
    const [stored, { metadata }] = [await lake.storedFiles(), await lake.table.refresh()];
    for (const full of [true, false])
      expect(await lake.compact({ full })).toMatchObject({ taskCount: 0, finished: true });
    expect(await lake.storedFiles()).toHaveLength(stored.length);
    expect((await lake.table.refresh()).metadata).toEqual(metadata);
    expect(await lake.ids()).toEqual(range(6000));
  });

  test.each([
    ['key', (a, b) => Number((a.key ?? -1n) - (b.key ?? -1n))],
    ['key desc nulls last', (a, b) => Number((b.key ?? -1n) - (a.key ?? -1n))],
  ])('spreads one merge by %s over both threads, and commits it once', async (key, compare) => {
    const keyOf = (id) => (id % 97 === 0 ? null : id % 1000);
    const lake = await tangledLake({ sink: { sort_by: [key], file_size: '128KiB' }, keyOf });
    await lake.compact({ leastPartShare: 1 / 8 });
    const files = await lake.files();
    expect(lake.calls).toHaveLength(2);
    expect(lake.table.snapshots).toHaveLength(6 + 1);
    for (const { rows } of files) expect(rows.length / 3000).toBeCloseTo(1, 1);
    expect(isOneRun(files, compare)).toBe(true);
    expect(await lake.ids()).toEqual(range(6000));
  });

  test('cuts a backfill that is too wide for one task, and then merges the pieces', async () => {
    const lake = await openLake({ sink: { file_size: '2KiB', row_group_size: '1KiB' } });
    const isLate = (id) => id % 50 === 0;
    for (const index of range(40)) await lake.append(rowsWith(range(100, index * 100).filter((id) => !isLate(id))));
    await lake.append(rowsWith(range(4000).filter(isLate)));
    expect(await lake.compact()).toMatchObject({ after: { depth: 1 }, finished: true, failures: [] });
    const merges = lake.events.filter(({ type }) => type === 'filesCompacted');
    expect(merges[0].filesIn).toBe(1);
    expect(Math.max(...merges.map(({ bytesIn }) => bytesIn))).toBeLessThanOrEqual(16 * 2048);
    expect(isOneRun(await lake.files())).toBe(true);
    expect(await lake.ids()).toEqual(range(4000));
  });

  test('sorts a lone file whose row groups overlap', async () => {
    const lake = await openLake({ compaction: { quiet_after: '0s' } });
    await lake.append(
      rowsWith(range(3000), (id) => (id * 7) % 1000),
      { sorted: false, rowGroupMaxRows: 1000 },
    );
    expect(await lake.compact({ full: false })).toMatchObject({ filesIn: 1 });
    expect(isOneRun(await lake.files())).toBe(true);
  });

  test('keeps a large file that claims no order if its row groups are disjoint, except under --full', async () => {
    const lake = await openLake({ compaction: { quiet_after: '0s' } });
    await lake.append(
      rowsWith(range(3000), (id) => id ^ 1),
      { sorted: false, rowGroupMaxRows: 1000 },
    );
    expect(await lake.compact({ full: false })).toMatchObject({ taskCount: 0 });
    expect(await lake.compact({ full: true })).toMatchObject({ taskCount: 1 });
  });
});

describe('beside other writers', () => {
  test('appends during a merge cause no second rewrite, and are left for the next round', async () => {
    const lake = await tangledLake();
    const around = async (run) => {
      const result = await run();
      for (const index of range(30)) await lake.append(rowsWith(range(10, 6000 + index * 10), (id) => id % 1000));
      return result;
    };
    expect(await lake.compact({ around })).toMatchObject({ taskCount: 1, conflictCount: 0, finished: true });
    expect(lake.calls).toHaveLength(1);
    expect(await lake.ids()).toEqual(range(6300));
  });

  test('of two merges of the same files one lands, and the other leaves nothing behind', async () => {
    const lake = await tangledLake();
    const rival = once(() => lake.compact());
    const loser = await lake.compact({ around: (run) => run().finally(rival) });
    expect(await rival()).toMatchObject({ taskCount: 1, conflictCount: 0 });
    expect(loser).toMatchObject({ taskCount: 0, conflictCount: 1, after: { depth: 1, fileCount: 1 }, finished: true });
    expect(await lake.storedFiles()).toHaveLength(6 + 1);
    expect(await lake.ids()).toEqual(range(6000));
  });

  test('shards that start at different times share no partition, and miss none', async () => {
    const lake = await tangledLake({ fileCount: 2, shops: 24, sink: { partition_by: ['shop'] } });
    const shops = [];
    for (const index of range(3)) {
      await lake.compact({ scope: { shard: { index, count: 3 } } });
      shops.push(...lake.calls.splice(0).map(({ files }) => files[0].file.partition[0]));
      await lake.append(rowsWith(range(1000, 2000 + index * 1000), (id) => id % 1000, 24));
    }
    expect(shops.sort((a, b) => a - b)).toEqual(range(24));
  });
});

describe('when a task goes wrong', () => {
  test('an outage is retried', async () => {
    const lake = await tangledLake();
    const around = (run) =>
      lake.calls.length < 3 ? Promise.reject(new VarveError('unavailable', 'no answer')) : run();
    expect(await lake.compact({ around })).toMatchObject({ taskCount: 1, failures: [] });
  });

  test('a damaged file fails its own task, and the others land', async () => {
    const lake = await tangledLake({ shops: 3, sink: { partition_by: ['shop'] } });
    const [{ file }] = await lake.files();
    await lake.table.store.put(file.location, new Uint8Array(file.sizeBytes));
    const report = await lake.compact();
    expect(report).toMatchObject({ taskCount: 2, failures: [{ kind: 'unreadable' }] });
    expect(report.failures[0].message).toContain(file.location);
  });

  test.each([
    ['rows go missing', async (run) => ({ ...(await run()), rowsRead: 1 })],
    ['one part fails', (run, input) => (input.range.from === undefined ? run() : Promise.reject(new Error('broken')))],
  ])('nothing is committed or left behind if %s', async (_, around) => {
    const lake = await tangledLake({ sink: { file_size: '128KiB' } });
    expect(await lake.compact({ around, leastPartShare: 1 / 8 })).toMatchObject({ taskCount: 0, failures: [{}] });
    expect(await lake.storedFiles()).toHaveLength(6);
    expect(await lake.ids()).toEqual(range(6000));
  });
});

describe('caps and conditions', () => {
  const byShop = { fileCount: 2, shops: 8, sink: { partition_by: ['shop'] } };

  test('no more than the byte cap is rewritten', async () => {
    const lake = await tangledLake(byShop);
    const caps = new Caps(lake.table.runtime, { maxBytes: 16_000 });
    const report = await lake.compact({ caps });
    expect(report.bytesIn).toBeGreaterThan(8000);
    expect(report.bytesIn).toBeLessThanOrEqual(16_000);
    expect([report.finished, caps.reached]).toEqual([false, 'bytes']);
  });

  test('no task starts after the time cap, and those under way land', async () => {
    const lake = await tangledLake(byShop);
    let nowMs = 0;
    const caps = new Caps({ ...lake.table.runtime, now: () => nowMs }, { maxMs: 1000 });
    const report = await lake.compact({ caps, around: (run) => ((nowMs = 1000), run()) });
    expect(report).toMatchObject({ taskCount: lake.calls.length, finished: false });
    expect(report.taskCount).toBeOneOf([1, 2, 3]);
  });

  test.each([
    ['shop', 'shop in (2, 5)', [2, 5]],
    ['truncate(4, shop)', 'shop = 5', [4]],
    ['truncate(4, shop)', 'shop_trunc < 4', [0]],
  ])('with partitions by %s, "%s" chooses whole ones', async (term, where, expected) => {
    const lake = await tangledLake({ ...byShop, sink: { partition_by: [term] } });
    await lake.compact({ scope: { where } });
    expect(lake.calls.map(({ files }) => files[0].file.partition[0]).sort()).toEqual(expected);
  });

  test('a condition on another column is refused', async () => {
    const lake = await tangledLake(byShop);
    await expect(lake.compact({ scope: { where: 'key > 5' } })).rejects.toMatchObject({
      kind: 'config',
      fix: 'use only shop',
    });
  });
});
