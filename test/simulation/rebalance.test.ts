import { expect, test } from 'vitest';
import { World } from './world.ts';

const P0 = 'events/0';
const count = (world, type) => world.events.filter((event) => event.type === type).length;

test('a frozen owner that thaws after its successor has committed is refused, and overwrites nothing', async () => {
  const world = new World(1);
  const frozen = await world.start();
  await world.clock.pass(500);
  world.produce(P0, 50);
  await world.clock.pass(1000);
  expect(count(world, 'recordsRead')).toBeGreaterThan(0);
  frozen.machine.freeze();
  world.produce(P0, 50);
  await world.start();
  await world.drain();
  const before = await Array.fromAsync(world.store.list('s3://lake/events/data/'));
  world.broker.pauseHeartbeats(5000);
  frozen.machine.thaw();
  await world.clock.pass(20_000);
  expect(world.events).toContainEqual({ type: 'lanesRewound', cause: 'another writer moved events/0 to offset 100' });
  expect(await Array.fromAsync(world.store.list('s3://lake/events/data/'))).toEqual(expect.arrayContaining(before));
  await world.checkExact();
});

test('a worker that comes and goes every two seconds doubles no file over 200 commits', async () => {
  const world = new World(2, 4);
  world.settings = { sink: { commit_every: '500ms' } };
  await world.start();
  while (count(world, 'epochsCommitted') < 200) {
    const visitor = await world.start();
    for (let tick = 0; tick < 16; tick++) {
      if (tick === 8) void visitor.stop();
      for (const id of world.broker.partitions.keys()) world.produce(id, 1);
      await world.clock.pass(250);
    }
    await world.checkExact();
  }
  await world.drain();
  const locations = (await (await world.table())!.liveFiles()).map(({ file }) => file.location);
  expect(new Set(locations).size).toBe(locations.length);
});

test('a rebalance commits the buffered rows of every table partition together', async () => {
  const world = new World(3);
  world.settings = { sink: { commit_every: '1h' } };
  await world.start();
  world.produce(P0, 40);
  await world.clock.pass(3000);
  expect(await world.rows()).toEqual([]);
  world.broker.rebalance();
  await world.drain({}, 3000);
  expect((await world.table())!.currentSnapshot!.summary['added-data-files']).toBe('2');
});

test('a new owner whose store is slow waits for the position, and reads nothing below it', async () => {
  const world = new World(4);
  world.produce(P0, 500);
  await world.runToEnd();
  world.produce(P0, 10);
  world.events.length = 0;
  await world.start({ machine: world.newMachine({ faults: { latencyMs: 6000 } }) });
  await world.drain({}, 600_000);
  expect(world.events.reduce((sum, event) => sum + (event.type === 'recordsRead' ? event.count : 0), 0)).toBe(10);
});

test('reading pauses while commits fail and resumes in place, fifty times over', async () => {
  const world = new World(5);
  await world.start();
  await world.clock.pass(1000);
  const read = () => count(world, 'recordsRead');
  for (let round = 0; round < 50; round++) {
    const { create } = world.store;
    world.store.create = () => world.clock.sleep(60_000).then(() => Promise.reject(world.outage()));
    world.produce(P0, 100);
    await world.clock.pass(45_000);
    const before = read();
    world.produce(P0, 100);
    await world.clock.pass(5000);
    expect(read()).toBe(before);
    world.store.create = create;
    await world.drain();
  }
  expect(await world.rows()).toHaveLength(10_000);
});

test('the position does not pass a file whose upload fails', async () => {
  const world = new World(6);
  const { upload } = world.store;
  world.store.upload = (location) => ({ ...upload(location), finish: () => Promise.reject(world.outage()) });
  await world.start();
  world.produce(P0, 10);
  await world.clock.pass(30_000);
  expect(await world.offsets()).toEqual(new Map([[P0, 0]]));
  expect(count(world, 'lanesRewound')).toBeGreaterThan(2);
  world.store.upload = upload;
  await world.drain();
});

test('a group settles although uploads take longer than a rebalance may', async () => {
  const world = new World(7, 2);
  const { upload } = world.store;
  world.store.upload = (location) => {
    const real = upload(location);
    return { ...real, finish: () => world.clock.sleep(40_000).then(real.finish) };
  };
  await world.start();
  for (const id of world.broker.partitions.keys()) world.produce(id, 20);
  await world.clock.pass(5000);
  await world.start();
  await world.drain({}, 600_000);
  expect(world.broker.injected.rebalances).toBe(2);
});

test("a quiet topic's last record shows after one interval, and idle time commits nothing", async () => {
  const world = new World(8);
  await world.start();
  await world.clock.pass(5000);
  world.produce(P0, 1);
  await world.drain({}, 3000);
  const { snapshots } = (await world.table())!;
  await world.clock.pass(600_000);
  expect((await world.table())!.snapshots).toEqual(snapshots);
  expect(world.broker.groupOffsets.get(P0)).toBe(1);
});

test('a stop commits what is buffered', async () => {
  const world = new World(9);
  world.settings = { sink: { commit_every: '1h' } };
  const replica = await world.start();
  world.produce(P0, 30);
  await world.clock.pass(3000);
  expect(await world.clock.until(replica.stop())).toMatchObject({ rowCount: 30, commitCount: 1 });
  await world.drain({}, 0);
});

test('two replicas with no group, which both read everything, still store each record once', async () => {
  const world = new World(10, 2);
  await world.start({ group: false });
  await world.start({ group: false });
  for (let tick = 0; tick < 30; tick++) {
    world.produce(`events/${tick % 2}`, 5);
    await world.clock.pass(700);
  }
  await world.drain();
  expect(count(world, 'lanesRewound')).toBeGreaterThan(0);
});
