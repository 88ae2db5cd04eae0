import { expect, test } from 'vitest';
import { renamePosition } from '../../core/pipeline/reposition.ts';
import { snapshotAt } from '../../core/table/time-travel.ts';
import { TABLE } from '../simulation/world.ts';
import { idsOf, Lake, P0, SCHEMA, VIEW } from './lake.ts';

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

test.each([1, 2])(
  'rewinds beside ingest and compaction double nothing in routes, rejects or views (seed %i)',
  async (seed) => {
    const lake = new Lake(seed, { ...ROUTED, views: [{ table: VIEW, sort_by: ['n'] }] }, 2);
    lake.settings.compaction = { schedule: '*/5 * * * * *', quiet_after: '1s' };
    await lake.ingest(6);
    const replicas = [await lake.start(), await lake.start()];
    Object.assign(lake.faults, { loseReply: 0.02 });
    const flow = async (steps) => {
      for (let step = 0; step < steps; step++) {
        const partition = lake.dice.pick([...lake.broker.partitions.keys()]);
        lake.add(4, partition);
        lake.broker.append(partition, '{"cut off');
        await lake.clock.pass(1500);
      }
    };
    for (const tag of ['first', 'second']) {
      await flow(3);
      await lake.tag(tag);
      await flow(6);
      expect((await lake.rollBack(tag, { rewind: true })).sideTables).toContain(`${TABLE}_rejects`);
    }
    await flow(2);
    await lake.drain();
    await lake.clock.pass(15_000);
    await lake.checkExact({ owing: false });
    await lake.expectViewToMatch();
    expect(lake.events.some(({ type }) => type === 'filesCompacted')).toBe(true);
    expect(replicas.map(({ error }) => error)).toEqual([undefined, undefined]);
  },
);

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
