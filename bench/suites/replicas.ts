import type { PipelineEvent } from '../../core/pipeline/events.ts';
import { runPipeline } from '../../core/pipeline/run.ts';
import type { ObjectStore } from '../../core/storage/store.ts';
import { SECOND_MS } from '../../core/units.ts';
import { Machine } from '../../test/simulation/machine.ts';
import { World } from '../../test/simulation/world.ts';
import { casesOf, type Row, type Suite } from '../harness/suite.ts';

/** Assumed times for small requests within a region. Each varies by half either way. */
const LATENCY_MS = { read: 25, list: 40, write: 60 };
/** This share of requests takes this many times as long. */
const TAIL = { share: 0.01, factor: 5 };
const WARM_UP_SECONDS = 30;
const MEASURED_SECONDS = 240;

const FLEETS = [
  { replicaCount: 1, everySeconds: 1 },
  { replicaCount: 4, everySeconds: 1 },
  { replicaCount: 16, everySeconds: 1 },
  { replicaCount: 32, everySeconds: 1 },
  { replicaCount: 32, everySeconds: 60 },
];

/** Only waiting takes time here, not computing. */
export const replicas: Suite = {
  description: 'Replicas that all commit to one table: the real engine, on a simulated clock and a store with latency.',
  cases: casesOf(
    Object.fromEntries(FLEETS.map((fleet) => [`${fleet.replicaCount}@${fleet.everySeconds}s`, fleet])),
    async (_, fleet) => async () => [await measure(fleet.replicaCount, fleet.everySeconds)],
  ),
};

async function measure(replicaCount: number, everySeconds: number): Promise<Row> {
  const world = new World(1, replicaCount);
  const { clock } = world;
  world.settings = { limits: { threads: 1 }, sink: { commit_every: `${everySeconds}s`, partition_by: [] } };
  await world.runToEnd();

  const logs = Array.from({ length: replicaCount }, () => [] as PipelineEvent[]);
  const lastCommitMs = logs.map(() => 0);
  let longestWaitMs = 0;
  for (const [index, log] of logs.entries()) {
    const machine = new Machine(clock, world.dice.random, withLatency(world), {});
    const emit = (event: PipelineEvent): void => {
      log.push(event);
      if (event.type === 'epochsCommitted') lastCommitMs[index] = clock.nowMs;
    };
    void runPipeline(await world.pipelineOn(machine), { runtime: machine.runtime, emit, inProcess: true });
  }
  for (let second = -WARM_UP_SECONDS; second < MEASURED_SECONDS; second++) {
    if (second === 0) {
      for (const log of logs) log.length = 0;
      lastCommitMs.fill(clock.nowMs);
    }
    for (const partition of world.broker.partitions.keys()) world.produce(partition, 1);
    await clock.pass(SECOND_MS);
    if (second >= 0) longestWaitMs = Math.max(longestWaitMs, clock.nowMs - Math.min(...lastCommitMs));
  }
  await world.checkExact();

  const commits = logs.map((log) => log.flatMap((event) => (event.type === 'epochsCommitted' ? event.durationMs : [])));
  const times = commits.flat().sort((a, b) => a - b);
  const counts = commits.map(({ length }) => length);
  const conflictCount = logs.flat().filter(({ type }) => type === 'commitContested').length;
  const secondsAt = (share: number): string => `${(times[Math.floor(times.length * share)] / SECOND_MS).toFixed(2)} s`;
  return {
    Replicas: replicaCount,
    '`commit_every`': `${everySeconds}s`,
    'Commits a second': (times.length / MEASURED_SECONDS).toFixed(2),
    'Commit time: median': secondsAt(0.5),
    p99: secondsAt(0.99),
    'Conflicts a commit': (conflictCount / times.length).toFixed(2),
    [`Commits of each replica in ${MEASURED_SECONDS} s`]: `${Math.min(...counts)} to ${Math.max(...counts)}`,
    'Longest gap': `${(longestWaitMs / SECOND_MS).toFixed(0)} s`,
  };
}

/** A request takes effect halfway through its time. */
function withLatency({ store, clock, dice }: World): ObjectStore {
  async function slowly<T>(kind: keyof typeof LATENCY_MS, request: () => Promise<T>): Promise<T> {
    const ms = LATENCY_MS[kind] * (0.5 + dice.random()) * (dice.random() < TAIL.share ? TAIL.factor : 1);
    await clock.sleep(ms / 2);
    return request().finally(() => clock.sleep(ms / 2));
  }
  return {
    ...store,
    read: (...args) => slowly('read', () => store.read(...args)),
    stat: (...args) => slowly('read', () => store.stat(...args)),
    create: (...args) => slowly('write', () => store.create(...args)),
    put: (...args) => slowly('write', () => store.put(...args)),
    delete: (...args) => slowly('write', () => store.delete(...args)),
    async *list(prefix) {
      yield* await slowly('list', () => Array.fromAsync(store.list(prefix)));
    },
    upload(...args) {
      const upload = store.upload(...args);
      return { ...upload, finish: () => slowly('write', () => upload.finish()) };
    },
  };
}
