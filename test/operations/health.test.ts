import { expect, test } from 'vitest';
import { Health } from '../../core/telemetry/health.ts';
import { World } from '../simulation/world.ts';

const [P0, P1] = ['events/0', 'events/1'];
const STALL_MS = 30_000;

/** One replica on two partitions, and its health. */
async function watched(sink = {}) {
  const world = new World(1, 2);
  world.settings = { sink };
  const health = new Health(() => world.clock.nowMs, STALL_MS);
  world.events.push = (event) => (health.hear(event), 0);
  const replica = await world.start();
  expect(health.isReady).toBe(false);
  await world.clock.pass(2000);

  /** Every problem seen while the first partition is kept busy. */
  async function problemsOver(seconds: number, { busy = true } = {}) {
    const seen: string[] = [];
    for (let second = 0; second < seconds; second += 5) {
      if (busy) world.produce(P0, 2);
      await world.clock.pass(5000);
      seen.push(...health.problems());
    }
    return seen;
  }
  return { world, health, replica, problemsOver, second: world.broker.partitions.get(P1)! };
}

test('one stalled partition fails it while the other flows, until it moves again', async () => {
  const { world, health, problemsOver, second } = await watched();
  second.isStalled = true;
  world.produce(P1, 7);
  expect(await problemsOver(25)).toEqual([]);
  await problemsOver(15);
  expect(health.problems()).toEqual([expect.stringMatching(/^events\/1 is 7 records behind, and none has been read/)]);
  second.isStalled = false;
  await problemsOver(5);
  expect(health.problems()).toEqual([]);
});

test('commits that do not land fail it', async () => {
  const { world, health, problemsOver } = await watched();
  world.store.create = () => Promise.reject(world.outage());
  await problemsOver(45);
  expect(health.problems()).toEqual([expect.stringMatching(/^events\/0 is \d+ records behind/)]);
});

test('a quiet topic passes, as does the first record after it', async () => {
  const { problemsOver } = await watched();
  expect(await problemsOver(200, { busy: false })).toEqual([]);
  expect(await problemsOver(10)).toEqual([]);
});

test('a commit interval far longer than the limit passes', async () => {
  const { world, problemsOver } = await watched({ commit_every: '3m' });
  expect(await problemsOver(400)).toEqual([]);
  expect((await world.rows()).length).toBeGreaterThan(100);
});

test('an open transaction passes', async () => {
  const { world, problemsOver, second } = await watched();
  second.openFrom = 0;
  world.produce(P1, 7);
  expect(await problemsOver(100)).toEqual([]);
});

test('a source that stops answering fails it, since lag can then not be seen', async () => {
  const { world, health, problemsOver } = await watched();
  world.broker['splits'] = () => {
    throw world.outage();
  };
  await problemsOver(40, { busy: false });
  expect(health.problems()).toEqual([expect.stringContaining('the source has not answered')]);
});

test('readiness follows assignment, and a partition that goes takes its stall with it', async () => {
  const { world, health, problemsOver, second } = await watched();
  expect(health.isReady).toBe(true);
  second.isStalled = true;
  world.produce(P1, 7);
  await problemsOver(40);
  const [member] = world.broker['members'].keys();
  await world.clock.until(member.release());
  expect(health.isReady).toBe(false);
  member.assign([P0]);
  await problemsOver(5);
  expect([health.isReady, health.problems()]).toEqual([true, []]);

  await world.clock.until(member.release());
  await problemsOver(40, { busy: false });
  expect(health.problems()).toContainEqual(expect.stringContaining('outside its group'));
});
