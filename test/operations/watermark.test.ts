import { expect, test } from 'vitest';
import { setPosition } from '../../core/pipeline/reposition.ts';
import { Sightings } from '../../core/pipeline/sightings.ts';
import { readWatermark } from '../../sinks/iceberg/watermark.ts';
import { World } from '../simulation/world.ts';

const [P0, P1] = ['events/0', 'events/1'];

const watermarkOf = async (world: World) => readWatermark((await world.table())!, 'events');

async function started(seed: number, partitions: number, replicas = 1) {
  const world = new World(seed, partitions);
  for (let index = 0; index < replicas; index++) await world.start();
  await world.clock.pass(8000);
  return world;
}

/** Writes to one partition every second. */
async function keepBusy(world: World, partition: string, seconds: number) {
  for (let second = 0; second < seconds; second++) {
    world.produce(partition, 3);
    await world.clock.pass(1000);
  }
}

test('an idle partition of another replica does not hold it back', async () => {
  const world = await started(1, 2, 2);
  await keepBusy(world, P0, 60);
  expect(world.clock.nowMs - (await watermarkOf(world))!).toBeLessThan(8000);
  const { summary } = (await world.table())!.currentSnapshot!;
  expect(Date.parse(summary['varve.watermark'])).toBe(await watermarkOf(world));
});

test.each([
  ['a stalled partition', { isStalled: true }, { isStalled: false }],
  ['an open transaction', { openFrom: 0 }, { openFrom: undefined }],
])('%s holds it until its records are stored', async (_, block, unblock) => {
  const world = await started(2, 2, 2);
  Object.assign(world.broker.partitions.get(P1)!, block);
  world.produce(P1, 5);
  const writtenMs = world.clock.nowMs;
  await keepBusy(world, P0, 60);
  expect(await watermarkOf(world)).toBeLessThan(writtenMs);
  Object.assign(world.broker.partitions.get(P1)!, unblock);
  await world.drain();
  expect(await watermarkOf(world)).toBeGreaterThan(writtenMs + 50_000);
});

test('idle time adds no snapshot, and the last one is past its own records, even those dated 2099', async () => {
  const world = await started(3, 2);
  world.produce(P0, 1, () => ({ ts: Date.UTC(2099, 0, 1) }));
  const writtenMs = world.clock.nowMs;
  await world.drain();
  const { length } = (await world.table())!.snapshots;
  expect(await watermarkOf(world)).toBeGreaterThan(writtenMs);
  expect(await watermarkOf(world)).toBeLessThan(world.clock.nowMs);
  await world.clock.pass(600_000);
  expect((await world.table())!.snapshots).toHaveLength(length);
});

test('there is none until a backlog has been caught up with', async () => {
  const world = new World(4, 2);
  world.broker.partitions.get(P1)!.isStalled = true;
  for (const partition of [P0, P1]) world.produce(partition, 5);
  await world.start();
  await world.clock.pass(20_000);
  expect(await world.rows()).toHaveLength(5);
  expect(await watermarkOf(world)).toBeUndefined();
});

test('a rollback takes it back with the rows', async () => {
  const world = new World(5);
  world.produce(P0, 5);
  await world.runToEnd();
  const [{ id }, earlierMs] = [(await world.table())!.currentSnapshot!, await watermarkOf(world)];
  await world.clock.pass(60_000);
  world.produce(P0, 5);
  await world.runToEnd();
  expect(await watermarkOf(world)).toBeGreaterThan(earlierMs! + 60_000);
  const rollBack = (await world.table())!.commit((draft) =>
    draft.apply({ action: 'set-snapshot-ref', 'ref-name': 'main', type: 'branch', 'snapshot-id': id }),
  );
  await world.clock.until(rollBack);
  await world.operate((pipeline, options) => setPosition(pipeline, { ...options, to: 'table' }));
  expect(await watermarkOf(world)).toBe(earlierMs);
});

test.each([1, 2, 3, 4])('it never falls or passes an unstored record, through faults (seed %i)', async (seed) => {
  const world = await started(seed, 3, 2);
  const { clock, dice, broker } = world;
  Object.assign(world.faults, { failBefore: 0.02, loseReply: 0.04 });
  const written: { partition: string; end: number; atMs: number }[] = [];
  const seen = [(await watermarkOf(world))!];
  for (let step = 0; step < 80; step++) {
    const partition = dice.pick([...broker.partitions.keys()]);
    world.produce(partition, 1 + dice.below(60));
    written.push({ partition, end: broker.partitions.get(partition)!.slots.length, atMs: clock.nowMs });
    if (step === 30) broker.addPartition('events/3');
    if (step % 25 === 10) {
      world.machines.find(({ state }) => state === 'running')!.kill();
      await world.start({ machine: world.newMachine({ skewMs: -dice.below(20_000) }) });
    }
    await clock.pass(dice.below(2000));
    const [watermarkMs, offsets] = [(await watermarkOf(world))!, await world.offsets()];
    expect(watermarkMs).toBeGreaterThanOrEqual(seen.at(-1)!);
    expect(written.filter(({ partition: id, end, atMs }) => atMs < watermarkMs && !(offsets.get(id)! >= end))).toEqual(
      [],
    );
    seen.push(watermarkMs);
  }
  expect(new Set(seen).size).toBeGreaterThan(4);
});

test('a month of lag keeps few sightings, and still dates a position closely', () => {
  const sightings = new Sightings();
  const split = { id: P0, label: P0, identity: 'a', earliest: 0, details: undefined };
  const minutes = 30 * 24 * 60;
  for (let minute = 0; minute <= minutes; minute++) sightings.add(minute, [{ ...split, end: minute }]);
  for (const behind of [3, 60, 1000, 20_000]) {
    const dated = minutes - sightings.watermarkOf(new Map([[P0, { identity: 'a', next: minutes - behind }]]))!;
    expect(dated).toBeGreaterThanOrEqual(behind);
    expect(dated).toBeLessThan(behind * 1.25);
  }
});
