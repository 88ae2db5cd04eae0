import assert from 'node:assert/strict';
import { hash } from 'node:crypto';
import { REWRITE_MODULE_URL } from '../../connectors/compaction/execute/rewrite.ts';
import { preload } from './machine.ts';
import { TABLE, World } from './world.ts';

await preload(REWRITE_MODULE_URL);

const STEPS = 60;
const WRITERS = 2;

/** Runs replicas through random faults, checking the tables after every step, and then lets them catch up. */
export async function simulate(seed: number) {
  const world = new World(seed, 3);
  const { clock, broker, dice } = world;
  const routes = seed % 3 === 0;
  world.settings = { sink: routes ? { route: { by: 'kind', prefix: `${TABLE}_`, max_tables: 2 } } : {} };
  world.settings.schema = { id: 'string', ts: 'timestamp(ms)', kind: 'string' };
  if (seed % 2 === 1) world.settings.compaction = { schedule: '*/7 * * * * *', quiet_after: '5s', keep_history: '20s' };
  const counts = { crashes: 0, freezes: 0, restarts: 0 };
  const start = () => world.start({ machine: world.newMachine({ skewMs: dice.below(20_000) - 10_000 }) });

  // A pipeline that has stored nothing stops at bad records, so it gets good ones first.
  for (const id of broker.partitions.keys()) world.produce(id, 2);
  await world.runToEnd();
  const replicas = [];
  while (replicas.length < WRITERS) replicas.push(await start());
  Object.assign(world.faults, { failBefore: 0.02, loseReply: 0.04, landLate: 0.02 });
  Object.assign(broker.faults, { unavailable: 0.01, falseOutOfRange: 0.005 });

  async function restartEnded() {
    for (const [index, { machine, hasEnded, error }] of replicas.entries()) {
      // Only an outage at the very start or end of a run may end it.
      if (error && error.kind !== 'unavailable') throw error;
      if (hasEnded || machine.state === 'dead') replicas[index] = await start();
    }
  }

  function produce() {
    const id = dice.pick([...broker.partitions.keys()]);
    const field = dice.random() < 0.1 ? { [`new_${dice.below(3)}`]: dice.pick([1, 'text']) } : {};
    world.produce(id, dice.below(12), () => ({ kind: dice.pick(['a', 'b', 'c', null]), ...field }));
    if (dice.random() < 0.3) broker.append(id, dice.pick(['{"cut off', null, undefined]));
  }

  function strike() {
    const { machine, stop } = dice.pick(replicas);
    const roll = dice.random();
    if (roll < 0.06) {
      machine.kill();
      counts.crashes++;
    } else if (roll < 0.11) {
      machine.freeze();
      clock.after(dice.below(15_000), () => machine.thaw());
      counts.freezes++;
    } else if (roll < 0.14 && machine.state === 'running') {
      stop().catch(() => {});
      counts.restarts++;
    } else if (roll < 0.18) broker.rebalance();
    else if (roll < 0.19) broker.addPartition(`events/${broker.partitions.size}`);
  }

  for (let step = 0; step < STEPS; step++) {
    produce();
    strike();
    await clock.pass(dice.below(1500));
    await world.checkExact();
    await restartEnded();
  }

  Object.assign(world.faults, { failBefore: 0, loseReply: 0, landLate: 0 });
  Object.assign(broker.faults, { unavailable: 0, falseOutOfRange: 0 });
  await clock.pass(45_000);
  await restartEnded();
  await world.drain();
  await clock.pass(5000);
  await world.checkExact({ owing: false });
  await clock.until(Promise.all(replicas.map((replica) => replica.stop())));
  assert.ok(await world.isDrained());

  const faults: Record<string, number> = { ...counts, ...broker.injected };
  for (const { store } of world.machines) {
    for (const [kind, count] of Object.entries(store.injected)) faults[kind] = (faults[kind] ?? 0) + count;
  }
  faults.rewinds = world.events.filter((event) => event.type === 'lanesRewound').length;
  faults.compactions = world.events.filter((event) => event.type === 'filesCompacted').length;
  const objects = await Array.fromAsync(world.store.list('s3://lake/'));
  return { faults, fingerprint: hash('sha256', JSON.stringify([objects, world.events])) };
}
