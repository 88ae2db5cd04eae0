import { expect, test } from 'vitest';
import { isLeased } from '../../core/table/lease.ts';
import { commitRewrite } from '../../core/table/rewrite.ts';
import { DAY_MS, HOUR_MS, MINUTE_MS } from '../../core/units.ts';
import { alterTable } from '../../sinks/iceberg/alter/alter.ts';
import { RowEditor } from '../../sinks/iceberg/changes/editor.ts';
import { editRows } from '../../sinks/iceberg/changes/rows.ts';
import { replayRejects } from '../../sinks/iceberg/replay.ts';
import { sortBy } from '../../core/config/table-terms.ts';
import { compactAll } from '../simulation/commands.ts';
import { TABLE } from '../simulation/world.ts';
import { Lake, P0, VIEW } from './lake.ts';

const filesOf = async (lake: Lake) => (await (await lake.table())!.liveFiles()).map(({ file }) => file);
const numbersOf = (rows) => rows.map(({ n }) => Number(n)).sort((a, b) => a - b);
const range = (count) => Array.from({ length: count }, (_, index) => index);

test('deleting one row by sort key from 1,000 files reads and rewrites one', async () => {
  const lake = new Lake(1, { partition_by: ['truncate(3, n)'], sort_by: ['n'] });
  lake.faults.latencyMs = 0;
  lake.settings.sink.commit_every = '1h';
  await lake.ingest(3000);
  const before = await filesOf(lake);
  expect(before).toHaveLength(1000);
  const doomed = before.find(({ partition }) => partition[0] === 1500n)!;
  await lake.store.delete(before.filter((file) => file !== doomed).map(({ location }) => location));
  expect(await lake.edit({ where: 'n = 1501' })).toMatchObject([{ rowCount: 1, filesRewritten: 1, filesDropped: 0 }]);
  const known = new Set(before.map(({ location }) => location));
  const added = (await filesOf(lake)).filter(({ location }) => !known.has(location));
  expect(added).toMatchObject([{ rowCount: 2, sortOrderId: doomed.sortOrderId, partition: [1500n] }]);
});

test('whole files go without being read, and a dry run or no match commits nothing', async () => {
  const lake = new Lake();
  await lake.ingest(20);
  const { metadata } = (await lake.table())!.state;
  expect(await lake.edit({ where: "kind = 'a'" }, { dryRun: true })).toMatchObject([
    { rowCount: 7, filesRewritten: 2 },
  ]);
  expect(await lake.edit({ where: "kind = 'ab'" })).toMatchObject([{ rowCount: 0 }]);
  expect((await lake.table())!.state.metadata).toEqual(metadata);
  const [old] = (await filesOf(lake)).filter(({ location }) => location.includes('2025-12-31'));
  await lake.store.delete([old.location]);
  expect(await lake.edit({ where: "ts < '2026-01-01'" })).toMatchObject([
    { rowCount: 10, filesDropped: 1, filesRewritten: 0 },
  ]);
  expect(await lake.rows()).toHaveLength(10);
});

test('an update may move rows to another partition and place, and reads each row as it was', async () => {
  const lake = new Lake(1, { sort_by: ['n'] });
  await lake.ingest(10);
  const set = [
    { column: 'ts', value: "'2020-02-02'" },
    { column: 'n', value: '100 - n' },
    { column: 'kind', value: 'cast(n as string)' },
  ];
  await lake.edit({ where: 'n in (2, 4)', set });
  const moved = (await filesOf(lake)).filter(({ location }) => location.includes('2020-02-02'));
  expect(moved).toMatchObject([{ rowCount: 2, sortOrderId: 1 }]);
  const rows = await lake.rows();
  expect(rows.filter(({ n }) => n > 10).map(({ n, kind }) => [n, kind])).toEqual([
    [96n, '4'],
    [98n, '2'],
  ]);
  expect(rows).toHaveLength(10);
});

test('an update that fails on any row changes none, and gives up its lease', async () => {
  const lake = new Lake();
  lake.settings.schema = { ...lake.settings.schema, n: 'long not null' };
  await lake.ingest(10);
  const update = (column, value) => lake.edit({ where: 'true', set: [{ column, value }] });
  await expect(update('n', 'nullif(n, 7)')).rejects.toThrow('would make it null');
  await expect(update('n', 'kind')).rejects.toMatchObject({ kind: 'badRecord' });
  await expect(update('kinds', '1')).rejects.toMatchObject({ fix: expect.stringContaining('kind') });
  expect(numbersOf(await lake.rows())).toEqual(range(10));
  expect(isLeased((await lake.table())!.state, lake.clock.nowMs)).toBe(false);
});

test('a delete reaches every route, even one that lacks the column', async () => {
  const lake = new Lake(1, { route: { by: 'kind', prefix: `${TABLE}_` } });
  lake.settings.schema = { id: 'string', ts: 'timestamp(ms)', kind: 'string' };
  lake.produce(P0, 9, (n) => (n % 3 ? { kind: 'a', user: n } : { kind: 'b' }));
  await lake.runToEnd();
  await lake.edit({ where: `user = 4 or (user is null and id = '${P0}@3')` });
  expect([(await lake.rows(`${TABLE}_a`)).length, (await lake.rows(`${TABLE}_b`)).length]).toEqual([5, 2]);
});

test('deleting a reject does not have the others in its file replayed again', async () => {
  const lake = new Lake();
  await lake.ingest(2);
  lake.produce(P0, 3, () => ({ n: 'many' }));
  await lake.runToEnd();
  lake.settings.schema = { ...lake.settings.schema, n: 'string' };
  lake.settings.processors = [{ type: 'rename', columns: { n: 'text' } }];
  const replay = () => lake.operate((pipeline, options) => replayRejects(pipeline, { ...options, inProcess: true }));
  await replay();
  expect(await lake.rows()).toHaveLength(5);
  const rejects = { sink: { table: `${TABLE}_rejects` } };
  await lake.command(({ family, work }) => editRows(family, { where: 'offset = 3' }, work), rejects);
  await replay();
  expect([(await lake.rows()).length, (await lake.rows(`${TABLE}_rejects`)).length]).toEqual([5, 2]);
});

test('after a conflict, only the replaced files are done again', async () => {
  const lake = new Lake();
  await lake.ingest(20);
  const calls: string[] = [];
  let rounds = 0;
  await lake.command(async ({ family, work }) => {
    const workers = { count: 2, run: (call) => (calls.push(call.exportName), work.workers.run(call)) } as any;
    await new RowEditor(family, family.main, { where: "kind = 'a'" }, { workers }).commit({
      prepare: async () => void (rounds++ === 0 && (await editRows(family, { where: 'n = 1' }, work))),
      apply: (draft, { added, removed }) => draft.addSnapshot({ operation: 'overwrite', added, removed }),
    });
  });
  expect(calls.filter((name) => name === 'editFile')).toHaveLength(3);
  expect(numbersOf(await lake.rows())).toEqual(range(20).filter((n) => n % 3 && n !== 1));
});

test('compaction obeys the lease of a delete that died, until it runs out', async () => {
  const lake = new Lake();
  for (let run = 0; run < 2; run++) await lake.ingest(10);
  const machine = lake.newMachine();
  await lake.begin(({ family, work }) => editRows(family, { where: "kind = 'a'" }, work), { machine });
  while (!isLeased((await lake.table())!.state, lake.clock.nowMs)) await lake.clock.step();
  machine.kill();
  expect((await lake.compact())[0]).toMatchObject({ taskCount: 0, finished: false });
  const rewrite = { inputs: [], outputs: [], sequenceNumber: 1 };
  await expect(lake.command(({ family }) => commitRewrite(family.main, rewrite))).rejects.toMatchObject({
    kind: 'fenced',
  });
  await lake.clock.pass(6 * MINUTE_MS);
  expect((await lake.compact())[0]).toMatchObject({ filesIn: 4, finished: true });
  await lake.drain();
});

test('upkeep drops whole days past `retain`, from views too, and then has nothing to do', async () => {
  const lake = new Lake(1, { retain: '7d', views: [{ table: VIEW, sort_by: ['n'], columns: ['id', 'n'] }] });
  await lake.ingest(20);
  lake.clock.nowMs += 6 * DAY_MS + 12 * HOUR_MS;
  expect((await lake.compact())[0].oldRowsDropped).toBe(0);
  lake.clock.nowMs += DAY_MS;
  expect((await lake.compact(lake.settings, { dryRun: true }))[0].oldRowsDropped).toBe(10);
  expect((await lake.compact())[0].oldRowsDropped).toBe(10);
  expect(numbersOf(await lake.rows())).toEqual(range(20).filter((n) => n % 2 === 0));
  await lake.expectViewToMatch(undefined, ['id', 'n']);
  const { id } = (await lake.table())!.currentSnapshot!;
  await lake.compact();
  expect((await lake.table())!.currentSnapshot!.id).toBe(id);
});

test('`retain` does not guess between two times', async () => {
  const lake = new Lake(1, { retain: '7d', sort_by: ['seen'] });
  lake.settings.schema = { ...lake.settings.schema, seen: 'date' };
  await expect(lake.ingest(2).then(() => lake.compact())).rejects.toThrow('not clear which column');
  lake.settings.sink.retain_by = 'seen';
  lake.produce(P0, 2, (n) => ({ seen: n % 2 ? '2025-12-24' : '2025-12-25' }));
  await lake.runToEnd();
  expect((await lake.compact())[0].oldRowsDropped).toBe(1);
});

test('after a change of sort order, ordinary rounds recluster the table step by step', async () => {
  const lake = new Lake(1, { sort_by: ['n'], row_group_max_rows: 10 });
  await lake.ingest(200);
  await lake.command(async ({ family }) =>
    alterTable((await family.tables())[0], { sortBy: sortBy.parse(['kind', 'n']) }, {} as any),
  );
  lake.clock.nowMs += 2 * DAY_MS;
  const maxBytes = Math.max(...(await filesOf(lake)).map(({ sizeBytes }) => sizeBytes));
  const orders = [];
  for (let round = 0; round < 3; round++) {
    await lake.command((opened) => compactAll(opened, { full: false, maxBytes }));
    orders.push((await filesOf(lake)).map(({ sortOrderId }) => sortOrderId).sort());
  }
  expect(orders).toEqual([
    [1, 2],
    [2, 2],
    [2, 2],
  ]);
  expect((await lake.rows()).map(({ kind }) => kind).join('')).toMatch(/^(a+b+c+){2}$/);
  await lake.drain();
});
