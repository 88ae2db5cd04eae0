import { expect, test } from 'vitest';
import { renamePosition, setPosition, showPosition, skipGaps } from '../../core/pipeline/reposition.ts';
import { World } from './world.ts';

const P0 = 'events/0';
const stop = (message, fix) => ({
  kind: 'position',
  message: expect.stringContaining(message),
  fix: expect.stringContaining(fix),
});
const set = (to, splitIds?) => (pipeline, options) => setPosition(pipeline, { ...options, to, splitIds });

async function storedTo(offset: number, partitionCount = 1) {
  const world = new World(1, partitionCount);
  for (const id of world.broker.partitions.keys()) world.produce(id, offset);
  await world.runToEnd();
  return world;
}

test.each([30, 150])('a topic that was created again, and has %i records, stops the pipeline', async (count) => {
  const world = await storedTo(100, 2);
  world.broker.addPartition(P0, 'second');
  world.produce(P0, count);
  await expect(world.runToEnd()).rejects.toMatchObject(stop('deleted and created again', 'set --to earliest'));
  await world.operate(set('earliest'));
  await world.runToEnd();
  expect(await world.rows()).toHaveLength(200 + count);
});

test('a running pipeline notices that its topic was created again', async () => {
  const world = await storedTo(100);
  const replica = await world.start();
  await world.clock.pass(3000);
  world.broker.partitions.get(P0)!.identity = 'second';
  await expect(world.clock.until(replica.done)).rejects.toMatchObject({ kind: 'position' });
});

test('records lost to retention stop the pipeline, until the gap is skipped on record', async () => {
  const world = await storedTo(100);
  world.produce(P0, 400);
  world.broker.partitions.get(P0)!.earliest = 400;
  await expect(world.runToEnd()).rejects.toMatchObject(stop('offsets 100 to 399', 'skip-gap'));
  expect((await world.operate(showPosition)).misfits).toMatchObject([{ kind: 'gap', splitId: P0 }]);
  await world.operate(skipGaps);
  const { summary } = (await world.table())!.currentSnapshot!;
  expect(summary).toMatchObject({
    'varve.decision': 'skipped deleted records',
    'varve.ranges': '{"events/0":[100,400]}',
  });
  expect(await world.runToEnd()).toMatchObject({ rowCount: 100 });
});

test('a truncated topic stops the pipeline', async () => {
  const world = await storedTo(100);
  world.broker.partitions.get(P0)!.slots.length = 60;
  await expect(world.runToEnd()).rejects.toMatchObject(stop('ends at 60, and the table is at 100', 'set --to end'));
  await expect(world.operate(set(61))).rejects.toThrow('has no offset 61');
  await world.operate(set('end'));
  await world.runToEnd();
});

test('a false out-of-range reply is checked against fresh bounds, and reading goes on in place', async () => {
  const world = await storedTo(10);
  world.broker.faults.falseOutOfRange = 0.3;
  world.produce(P0, 500);
  await world.runToEnd();
  expect(world.broker.injected.falseOutOfRange).toBeGreaterThan(0);
  await world.drain({}, 0);
});

test('under start_from: latest, a crash before the first row is stored skips nothing', async () => {
  const world = new World(1);
  world.settings = { source: { start_from: 'latest' }, sink: { commit_every: '1h' } };
  world.produce(P0, 20);
  const first = await world.start();
  await world.clock.pass(2000);
  world.produce(P0, 5);
  await world.clock.pass(2000);
  first.machine.kill();
  world.broker.addPartition('events/1');
  world.produce('events/1', 3);
  await world.runToEnd();
  await world.drain({ from: new Map([[P0, 20]]) }, 0);
  expect(await world.rows()).toHaveLength(8);
});

test('a partition that is added while running is read from its beginning', async () => {
  const world = new World(1);
  await world.start({ group: false });
  await world.clock.pass(1000);
  world.broker.addPartition('events/1');
  world.produce('events/1', 3);
  await world.drain();
});

test('a pipeline under a new name stops, and can take over the old position', async () => {
  const world = await storedTo(10);
  world.settings = { name: 'renamed' };
  world.produce(P0, 5);
  await expect(world.runToEnd()).rejects.toMatchObject(stop('by the pipeline "events"', 'rename events'));
  await world.operate((pipeline, options) => renamePosition(pipeline, { ...options, oldName: 'events' }));
  await world.runToEnd();
  await world.drain({}, 0);
  await expect(world.runToEnd({})).rejects.toMatchObject({ kind: 'position' });
});

test('of two pipelines that start on one topic and table together, one stops', async () => {
  const world = new World(1);
  world.produce(P0, 10);
  const replicas = [];
  for (const name of ['a', 'b']) replicas.push(await world.start({ untilEnd: true, group: false, settings: { name } }));
  const outcomes = await world.clock.until(Promise.allSettled(replicas.map((replica) => replica.done)));
  expect(outcomes.map(({ status }) => status).sort()).toEqual(['fulfilled', 'rejected']);
  expect(await world.rows()).toHaveLength(10);
});

test.each([
  ['table', 30],
  ['stored', 20],
])("after another tool's rollback the pipeline stops, and set --to %s leaves %i rows", async (to, rowCount) => {
  const world = await storedTo(10);
  const target = (await world.table())!.currentSnapshot!.id;
  world.produce(P0, 10);
  await world.runToEnd();
  const running = await world.start();
  await world.clock.pass(2000);
  const rollBack = { action: 'set-snapshot-ref', 'ref-name': 'main', type: 'branch', 'snapshot-id': target } as const;
  await (await world.table())!.commit((draft) => draft.apply(rollBack));
  world.produce(P0, 10);
  await expect(world.clock.until(running.done)).rejects.toMatchObject(stop('rolled back', 'set --to table'));
  await world.operate(set(to));
  await world.runToEnd();
  expect(new Set((await world.rows()).map((row) => row.id)).size).toBe(rowCount);
  expect(await world.rows()).toHaveLength(rowCount);
});

test('a healthy split moves only when it is named', async () => {
  const world = await storedTo(10);
  await expect(world.operate(set('earliest'))).rejects.toThrow('no split is named');
  expect(await world.operate(set(4, [P0]))).toMatchObject([{ from: { next: 10 }, to: { next: 4 } }]);
});

test('a position of a thousand partitions goes to a side file, and is read back', async () => {
  const world = await storedTo(1, 1000);
  expect(JSON.parse((await world.table())!.properties['varve.position.events'])).toHaveProperty('file');
  world.produce(P0, 1);
  expect(await world.runToEnd()).toMatchObject({ rowCount: 1 });
});

test.each([
  ['{"version":2}', 'later release'],
  ['{"version":1,"splits":7}', 'damaged'],
  ['not json', 'damaged'],
])('a stored position of %s is refused, not guessed at', async (text, message) => {
  const world = await storedTo(1);
  await (await world.table())!.commit((draft) => draft.setProperties({ 'varve.position.events': text }));
  await expect(world.runToEnd()).rejects.toThrow(message);
});
