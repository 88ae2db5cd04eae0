import { expect, test } from 'vitest';
import { renamePosition } from '../../core/pipeline/reposition.ts';
import { snapshotAt } from '../../core/table/time-travel.ts';
import { HOUR_MS } from '../../core/units.ts';
import { editRows } from '../../sinks/iceberg/changes/rows.ts';
import { TABLE } from '../simulation/world.ts';
import { idsOf, Lake, P0, SCHEMA } from './lake.ts';

const ROUTED = { route: { by: 'kind', prefix: `${TABLE}_`, max_tables: 2 } };
const refusal = (message, fix = '') => ({
  message: expect.stringContaining(message),
  fix: expect.stringContaining(fix),
});

async function tagged(sink = {}) {
  const lake = new Lake(1, sink);
  await lake.ingest(10);
  await lake.tag('good');
  await lake.ingest(10);
  return lake;
}

test('a time names the snapshot that was current then, even if it was undone later', async () => {
  const lake = await tagged();
  const undone = (await lake.table())!.currentSnapshot!;
  await lake.rollBack('good', { position: 'keep' });
  const { state } = (await lake.table())!;
  const at = (ms) => snapshotAt(state, new Date(ms).toISOString()).id;
  expect(at(undone.timestampMs)).toBe(undone.id);
  expect(at(undone.timestampMs - 1)).toBe(snapshotAt(state, 'good').id);
  expect(snapshotAt(state, '2026-01-01 03:00+02:00').id).toBe(state.currentSnapshot!.id);
  expect(() => snapshotAt(state, '2025-12-31')).toThrow('history starts at 2026-01-01');
  expect(() => snapshotAt(state, 'constructor')).toThrow('not one of');
  await expect(lake.tag('2026-01-01')).rejects.toMatchObject(refusal('cannot be the name'));
  await expect(lake.tag('good')).rejects.toMatchObject(refusal('already has a tag'));
});

test('undoing ingest needs a choice, and keeping the position leaves the records out', async () => {
  const lake = await tagged();
  await expect(lake.rollBack('good')).rejects.toMatchObject(refusal('undoes records', '--rewind'));
  expect(await lake.rollBack('good', { position: 'keep', dryRun: true })).toMatchObject({
    rowsBefore: 20,
    rowsAfter: 10,
  });
  expect(await lake.rows()).toHaveLength(20);
  await lake.rollBack('good', { position: 'keep' });
  await lake.ingest(5);
  expect(await lake.rows()).toHaveLength(15);
  await lake.rollBack('good', { rewind: true });
  await lake.runToEnd();
  await lake.drain();
});

test('a rewind is refused when the source has lost the records', async () => {
  const lake = await tagged();
  lake.broker.partitions.get(P0)!.earliest = 11;
  await expect(lake.rollBack('good', { rewind: true })).rejects.toMatchObject(refusal('no longer has offset 10'));
  await lake.checkExact();
  expect(await lake.rows()).toHaveLength(20);
});

test('an idle service reads rewound records again, with no restart', async () => {
  const lake = await tagged();
  const replica = await lake.start();
  await lake.clock.pass(10_000);
  await lake.rollBack('good', { rewind: true });
  await lake.drain();
  expect(await lake.rows()).toHaveLength(20);
  expect(replica.hasEnded).toBe(false);
});

test('a rewind follows a renamed pipeline', async () => {
  const lake = await tagged();
  lake.settings.name = 'renamed';
  await lake.operate((pipeline, options) => renamePosition(pipeline, { ...options, oldName: 'events' }));
  await lake.rollBack('good', { rewind: true });
  expect((await lake.offsets()).get(P0)).toBe(10);
  await lake.runToEnd();
  await lake.drain();
});

test('going forward to records that are yet to be read again is refused', async () => {
  const lake = await tagged();
  await lake.tag('later');
  await lake.rollBack('good', { rewind: true });
  await expect(lake.rollBack('later', { position: 'keep' })).rejects.toMatchObject(refusal('would be doubled'));
});

test('a delete is undone with no word on positions', async () => {
  const lake = await tagged();
  await lake.tag('whole');
  await lake.edit({ where: 'n < 15' });
  expect(await lake.rollBack('whole')).toMatchObject({ editsUndone: 1, undonePipelines: [] });
  await lake.drain();
});

/** A second pipeline on the same table, with a source of its own. */
function backfillOf(lake: Lake) {
  const other: any = new Lake(9, lake.settings.sink, 0);
  Object.assign(other, { clock: lake.clock, store: lake.store, observer: (lake as any).observer });
  other.broker.clock = lake.clock;
  other.broker.addPartition('old/0');
  other.settings = { ...lake.settings, name: 'backfill', schema: SCHEMA };
  return other as Lake;
}

test.each([
  ['plain', {}],
  ['routed', ROUTED],
])('a bad backfill is undone on a %s table, and live rows that compaction mixed with it stay', async (_, sink) => {
  const lake = new Lake(1, sink);
  const tables = 'route' in sink ? [TABLE, `${TABLE}_a`, `${TABLE}_b`, `${TABLE}_c`] : [TABLE];
  const allIds = async () => idsOf((await Promise.all(tables.map((table) => lake.rows(table)))).flat());
  const ids = (partition, count) => Array.from({ length: count }, (_item, offset) => `${partition}@${offset}`);
  await lake.ingest(12);
  await lake.tag('good');
  const live = await lake.start();
  const backfill = backfillOf(lake);
  backfill.add(30, 'old/0');
  backfill.broker.append('old/0', '{"cut off');
  lake.add(12);
  lake.broker.append(P0, '{"cut off');
  await backfill.runToEnd();
  await lake.clock.pass(5000);
  expect((await lake.compact())[0].filesIn).toBeGreaterThan(0);
  // The live pipeline's records could not be read again.
  lake.broker.partitions.get(P0)!.earliest = 25;

  await expect(backfill.rollBack('good', { rewind: true })).rejects.toMatchObject(refusal('have all stored', '--only'));
  const report = await backfill.rollBack('good', { rewind: true, only: ['backfill'] });
  expect(report).toMatchObject({ undonePipelines: ['backfill'], keptPipelines: ['events'] });
  expect(await allIds()).toEqual(ids(P0, 24).sort());
  expect((await lake.rows(`${TABLE}_rejects`)).map((row) => row.pipeline)).toEqual(['events']);

  // Once more, over the first rollback's own commit.
  await backfill.runToEnd();
  await backfill.rollBack('good', { rewind: true, only: ['backfill'] });
  lake.add(3);
  await backfill.runToEnd();
  await lake.clock.pass(8000);
  expect(await allIds()).toEqual([...ids(P0, 28).filter((id) => id !== `${P0}@24`), ...ids('old/0', 30)].sort());
  expect(await lake.rows(`${TABLE}_rejects`)).toHaveLength(2);
  expect(live.hasEnded).toBe(false);
});

test("undoing one pipeline's rows does not quietly bring back deleted ones", async () => {
  const lake = await tagged();
  await lake.edit({ where: 'n = 3' });
  const request = { position: 'keep', only: ['events'] };
  await expect(lake.rollBack('good', request)).rejects.toMatchObject(refusal('(delete)', '--undo-edits'));
  await lake.rollBack('good', { ...request, undoesEdits: true });
  expect(await lake.rows()).toHaveLength(10);
});

const rowsInAll = async (lake: Lake) =>
  idsOf((await Promise.all([TABLE, `${TABLE}_a`, `${TABLE}_b`].map((table) => lake.rows(table)))).flat());

test.each([-HOUR_MS, HOUR_MS])(
  'routes undo just the deletes since the target, on a clock %i ms off',
  async (skewMs) => {
    const lake = new Lake(1, ROUTED);
    const remove = async (where) => {
      const machine = lake.newMachine({ skewMs });
      await lake.clock.until(
        (await lake.begin(({ family, work }) => editRows(family, { where }, work), { machine })).done,
      );
    };
    await lake.ingest(9);
    await remove('n = 0');
    await lake.ingest(9);
    await remove('n = 1');
    await lake.tag('good');
    const good = await rowsInAll(lake);
    expect(good).toHaveLength(16);
    await remove('n = 3');
    await lake.rollBack('good');
    expect(await rowsInAll(lake)).toEqual(good);
  },
);

test("a route keeps the target's rows behind a commit that only its clock can place", async () => {
  const lake = new Lake(1, ROUTED);
  await lake.ingest(9);
  const machine = lake.newMachine({ skewMs: HOUR_MS });
  const settings = { schema: SCHEMA, sink: { table: `${TABLE}_a` } };
  const { done } = await lake.begin(({ family, work }) => editRows(family, { where: 'n = 0' }, work), {
    machine,
    settings,
  });
  await lake.clock.until(done);
  await lake.ingest(9);
  await lake.tag('good');
  const good = await rowsInAll(lake);
  await lake.ingest(9);
  await lake.rollBack('good', { position: 'keep' });
  expect(await rowsInAll(lake)).toEqual(good);
});

test('a rewind is refused once a route can no longer tell the later rows from the earlier', async () => {
  const lake = await tagged(ROUTED);
  await lake.compact(lake.settings, { keepHistoryMs: 0 });
  await expect(lake.rollBack('good', { rewind: true })).rejects.toMatchObject(refusal('does not reach back'));
  await lake.checkExact();
});
