import { expect, test, vi } from 'vitest';
import type { DataFile } from '../../core/table/layout.ts';
import { commitRewrite } from '../../core/table/rewrite.ts';
import type { Table } from '../../core/table/table.ts';
import { withFaults } from '../support/stores.ts';
import { appendNew, BY_SHOP, liveLocations, locationsOf, storedFile, tableWorld, trapCommit } from './world.ts';

const FILE_PATH_ID = 2147483546;

/** Two files in shop 1, which get rewritten, and one in shop 2. */
async function setUp() {
  const world = tableWorld();
  const table = await world.open({ partitionBy: BY_SHOP });
  const files = [];
  for (const shop of [1, 1, 2]) files.push(await appendNew(table, { partition: [shop] }));
  return { world, table, files };
}

async function plan(table: Table, rowCount = 20) {
  await table.refresh();
  const inputs = (await table.liveFiles()).filter(({ file }) => file.partition[0] === 1);
  const outputs = [await storedFile(table, { partition: [1], rowCount })];
  return { inputs, outputs, sequenceNumber: table.currentSnapshot!.sequenceNumber };
}

async function addDeletes(table: Table, overrides: Partial<DataFile>) {
  const file = await storedFile(table, { content: 'positionDeletes', partition: [1], rowCount: 1, ...overrides });
  await table.commit((draft) => draft.addSnapshot({ operation: 'append', added: [file], alreadyAccepted: true }));
  return file;
}

const EQUALITY = { content: 'equalityDeletes', equalityIds: [1] } as const;

test('a rewrite marks its inputs deleted, and its outputs keep the starting sequence number', async () => {
  const { table, files } = await setUp();
  const rewrite = await plan(table);
  const later = await appendNew(table, { partition: [1] });
  await commitRewrite(table, rewrite);
  expect(await liveLocations(table)).toEqual(locationsOf([...rewrite.outputs, files[2], later]));

  const { id, summary } = table.currentSnapshot!;
  expect(summary).toMatchObject({
    operation: 'replace',
    'deleted-data-files': '2',
    'total-data-files': '3',
    'total-records': '40',
  });
  const { manifests } = await table.manifests.listOf(table.currentSnapshot);
  const entries = (
    await Promise.all(manifests.map((manifest) => table.manifests.readEntries(table.state, manifest)))
  ).flat();
  const ours = entries.filter(({ snapshotId }) => snapshotId === id);
  expect(ours.map((entry) => [entry.status, entry.sequenceNumber, entry.fileSequenceNumber])).toEqual([
    ['deleted', 2, 2],
    ['deleted', 1, 1],
    ['added', 3, 5],
  ]);
});

test('a rewrite lands beside a writer that appends every second, and only one of two on the same inputs', async () => {
  const { world, files } = await setUp();
  const view = withFaults(world.store, world.runtime, { latencyMs: 200 });
  const stream = async () => {
    const table = await world.open({ view });
    const added = [];
    for (let second = 0; second < 30; second++) {
      added.push((await Promise.all([appendNew(table, { partition: [1] }), world.clock.sleep(1000)]))[0]);
    }
    return added;
  };
  const planner = await world.open();
  const rewrites = [await plan(planner), await plan(planner)];
  const compactions = rewrites.map(async (rewrite) => {
    await world.clock.sleep(10_000);
    await commitRewrite(await world.open({ view }), rewrite);
    return rewrite.outputs;
  });
  const [added, outcomes] = await world.run(Promise.all([stream(), Promise.allSettled(compactions)]));
  expect(outcomes.filter(({ status }) => status === 'rejected')).toMatchObject([{ reason: { kind: 'fenced' } }]);
  expect(await liveLocations(planner)).toEqual(locationsOf([...(await Promise.any(compactions)), files[2], ...added]));
  expect(planner.currentSnapshot!.summary.operation).toBe('append');
});

test('a rewrite that loses a race reads only the manifests that are new, so that it can win the next', async () => {
  const { world, table: rival } = await setUp();
  await addDeletes(rival, { partition: [2] });
  const { view, arm } = trapCommit(world.store);
  const table = await world.open({ view });
  const rewrite = await plan(table);
  const reads = vi.spyOn(table.manifests, 'readEntries');
  arm((create) => (reads.mockClear(), appendNew(rival, { partition: [1] }).then(create)));
  await world.run(commitRewrite(table, rewrite));
  expect(new Set(reads.mock.calls.map(([, manifest]) => manifest.snapshotId))).toEqual(
    new Set([rival.currentSnapshot!.id]),
  );
});

test('deletes apply by partition, age and the files that they name', async () => {
  const { table, files } = await setUp();
  const bound = Buffer.from(files[1].location);
  const named = await addDeletes(table, { referencedDataFile: files[0].location.replace('s3:', 's3a:') });
  const bounded = await addDeletes(table, { metrics: new Map([[FILE_PATH_ID, { lower: bound, upper: bound }]]) });
  const elsewhere = new Map([[FILE_PATH_ID, { lower: Buffer.from('a'), upper: Buffer.from('b') }]]);
  await addDeletes(table, { metrics: elsewhere });
  const wide = await addDeletes(table, {});
  const equality = await addDeletes(table, { ...EQUALITY, partition: [2] });
  await appendNew(table, { partition: [1] });
  await appendNew(table, { partition: [2] });
  expect((await table.liveFiles()).toReversed().map(({ deletes }) => locationsOf(deletes))).toEqual(
    [[named, wide], [bounded, wide], [equality], [], []].map(locationsOf),
  );
});

test('a rewrite drops the delete files that it has used up, and keeps the others', async () => {
  const { table } = await setUp();
  await addDeletes(table, EQUALITY);
  const other = await addDeletes(table, { partition: [2] });
  await addDeletes(table, {});
  await commitRewrite(table, await plan(table, 18));
  expect((await table.liveFiles()).flatMap(({ deletes }) => deletes)).toEqual([other]);
  expect(table.currentSnapshot!.summary).toMatchObject({ 'total-delete-files': '1', 'total-equality-deletes': '0' });
});

test('a rewrite is refused when an input has gained position deletes', async () => {
  const { table, files } = await setUp();
  const rewrite = await plan(table);
  await addDeletes(table, { referencedDataFile: files[1].location });
  await expect(commitRewrite(table, rewrite)).rejects.toMatchObject({ kind: 'fenced' });
  expect(await liveLocations(table)).toEqual(locationsOf(files));
});

test('a rewrite is refused when deletes that it applied have been withdrawn', async () => {
  const { table } = await setUp();
  const removed = [await addDeletes(table, {})];
  const rewrite = await plan(table, 19);
  await table.commit((draft) => draft.addSnapshot({ operation: 'replace', removed }));
  await expect(commitRewrite(table, rewrite)).rejects.toMatchObject({ kind: 'fenced' });
});

test('equality deletes that arrive during a rewrite apply to its outputs', async () => {
  const { table } = await setUp();
  const rewrite = await plan(table);
  const deletes = [await addDeletes(table, EQUALITY)];
  await commitRewrite(table, rewrite);
  expect((await table.liveFiles()).filter(({ file }) => file.partition[0] === 1)).toMatchObject([
    { file: rewrite.outputs[0], deletes },
  ]);
});

test.each([19, 21])('a rewrite that turns 20 rows into %i is never committed', async (rowCount) => {
  const { table } = await setUp();
  await expect(commitRewrite(table, await plan(table, rowCount))).rejects.toMatchObject({ kind: 'internal' });
});
