import { once } from 'node:events';
import { expect, test } from 'vitest';
import { python } from '../support/python.ts';
import { openLake, range, rowsWith, startVarve, varve } from './lake.ts';

async function lakeOf({ shops = 2, rowCount = 3000, ...config }: any = {}) {
  const lake = await openLake({ sink: { partition_by: ['shop'] }, ...config });
  for (const file of range(3)) {
    await lake.append(rowsWith(range(rowCount / 3, (file * rowCount) / 3), (id) => id % 997, shops));
  }
  return lake;
}

test('a dry run prints the tasks, bytes and depth, changes nothing, and matches the real run', async () => {
  const lake = await lakeOf();
  const { metadata } = await lake.table.refresh();
  const [text, json] = await Promise.all(
    [[], ['--json']].map((more) => varve('compact', lake.file, '--full', '--dry-run', ...more)),
  );
  expect(text.stdout).toMatch(/1 +shop=0 +3 +[\d.]+ KiB +full\n/);
  expect(text.stdout).toMatch(/Would rewrite [\d.]+ KiB in 2 tasks\.\n +Depth 3 → 1, files 6 → 2\./);
  expect((await lake.table.refresh()).metadata).toEqual(metadata);

  const preview = JSON.parse(json.stdout).tables[0].compaction;
  const real = await varve('compact', lake.table.location, '--full', '--json');
  expect(real.code).toBe(0);
  expect(JSON.parse(real.stdout).tables[0].compaction).toMatchObject({
    taskCount: preview.tasks.length,
    bytesIn: preview.bytesToRewrite,
    after: preview.after,
  });
  expect(await lake.ids()).toEqual(range(3000));
});

test('a failed task is named, the others land, and the exit code is 1', async () => {
  const lake = await lakeOf();
  const [{ file }] = await lake.files();
  await lake.table.store.delete([file.location]);
  const { code, stdout, stderr } = await varve('compact', lake.file, '--full');
  expect(code).toBe(1);
  expect(stdout).toMatch(/Merged 3 files.*1 task failed/s);
  expect(stderr).toContain(file.location);
});

test.each([
  [['--shard', '0/3'], /count from 1/],
  [['--max-time', '10'], /is not a duration/],
  [['--where', 'shopp = 1'], /shop/],
])('%j is bad usage', async (flags, message) => {
  const { file } = await openLake({ sink: { partition_by: ['shop'] } });
  expect(await varve('compact', file, ...flags)).toMatchObject({ code: 2, stderr: expect.stringMatching(message) });
});

test('SIGKILL at any point leaves the table exact, and the next run carries on', async () => {
  const lake = await lakeOf({ shops: 60, rowCount: 30_000 });
  const fileCounts = [];
  for (const delayMs of [0, 3, 9, 27]) {
    const { child, ended } = startVarve('compact', lake.file, '--full');
    // The first line logged is that of a commit, so other tasks are then under way.
    await Promise.race([once(child.stderr, 'data'), ended]);
    setTimeout(() => child.kill('SIGKILL'), delayMs);
    await ended;
    expect(await lake.ids()).toEqual(range(30_000));
    fileCounts.push((await lake.files()).length);
  }
  expect(fileCounts[0]).toBeLessThan(180);
  expect(fileCounts[0]).toBeGreaterThan(60);
  expect(await varve('compact', lake.file, '--full')).toMatchObject({ code: 0 });
  expect(await lake.files()).toHaveLength(60);
  const query = 'SELECT count(*) AS rows, count(DISTINCT id) AS ids FROM {table}';
  const counted = await python('result = readers.duckdb_rows(*input)', [lake.table.location, query]);
  expect(counted).toEqual([{ rows: 30_000, ids: 30_000 }]);
});
