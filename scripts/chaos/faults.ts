import { setTimeout as sleep } from 'node:timers/promises';
import { SECOND_MS } from '../../core/units.ts';
import { seededRandom } from '../../test/support/random.ts';
import { type Server, signalServer } from '../services/servers.ts';
import { leadersOnceInSync } from '../trial/topic.ts';
import { formatSeconds, note } from '../trial/trial.ts';
import type { Trouble } from './proxy.ts';
import type { Replica } from './replica.ts';
import type { Stage } from './stage.ts';

const TICK_MS = 100;
/** Past the 30 s that varve waits for an answer from Kafka or S3. */
const LONGEST_MS = 45 * SECOND_MS;
const SHORTEST_MS = 1.5 * SECOND_MS;
/** No fault takes more of a short run than this. */
const LONGEST_SHARE = 1 / 4;
/** A target rests for this many times as long as it was out. Otherwise, on a slow machine, nothing would ever run. */
const REST_FACTOR = 3;
/** Trouble on a route is timed from its first victim, and does not count without one. */
const TRAFFIC_WITHIN_MS = 10 * SECOND_MS;

/** Something that one fault at a time can strike. `strike` resolves once it has recovered, to whether the fault hit. */
interface Target {
  name: string;
  isReady?: boolean;
  strike(forMs: number, choice: number): Promise<boolean | void>;
}

export interface FaultPlan {
  seed: number;
  count: number;
  durationMs: number;
}

/**
 * Spreads faults evenly over the time, from a shuffled deck with one of each kind, and resolves once all have healed.
 * Faults on different targets overlap. One whose targets are all busy waits its turn. Returns those that hit, by kind.
 */
export async function injectFaults(stage: Stage, plan: FaultPlan): Promise<Record<string, number>> {
  const { random, pick } = seededRandom(plan.seed);
  const kinds = faultKinds(stage);
  const hits = Object.fromEntries(Object.keys(kinds).map((kind) => [kind, 0]));
  const longestMs = Math.max(Math.min(LONGEST_MS, plan.durationMs * LONGEST_SHARE), SHORTEST_MS);
  const freeAtMs = new Map<string, number>();
  const healing: Promise<void>[] = [];
  const deck: string[] = [];
  const startMs = Date.now();

  for (let begun = 0; Date.now() < startMs + plan.durationMs; await sleep(TICK_MS)) {
    if (begun >= (plan.count * (Date.now() - startMs)) / plan.durationMs) continue;
    const freeTargets = (kind: string): Target[] =>
      kinds[kind]().filter(({ name, isReady = true }) => isReady && Date.now() >= (freeAtMs.get(name) ?? 0));
    const missing = Object.keys(kinds).filter((kind) => !deck.includes(kind));
    if (!deck.some((kind) => freeTargets(kind).length > 0)) deck.push(...shuffled(missing, random));
    const index = deck.findIndex((kind) => freeTargets(kind).length > 0);
    if (index < 0) continue;

    const [kind] = deck.splice(index, 1);
    const { name, strike } = pick(freeTargets(kind));
    // Most faults are short, so that the pipeline has work under way when the next one comes.
    const forMs = SHORTEST_MS + (longestMs - SHORTEST_MS) * random() ** 7;
    note(`fault ${++begun}: ${kind}, ${name}, ${formatSeconds(forMs)}`);
    const struckMs = Date.now();
    freeAtMs.set(name, Infinity);
    const healed = strike(forMs, random()).then((hasHit) => {
      if (hasHit !== false) hits[kind]++;
      freeAtMs.set(name, Date.now() + REST_FACTOR * (Date.now() - struckMs));
    });
    healing.push(healed);
  }
  await Promise.all(healing);
  return hits;
}

function faultKinds({
  group,
  brokers,
  topic,
  minio,
  catalog,
  routes,
  replicas,
}: Stage): Record<string, () => Target[]> {
  const restart = (server: Server, forMs: number): Promise<void> => group.restart(server, forMs);
  // One broker at a time, or Kafka itself would no longer promise to keep what it acknowledged.
  const onLeader = (harm: typeof restart) => (): Target[] => [
    {
      name: 'Kafka',
      async strike(forMs, choice) {
        const leaders = await leadersOnceInSync(topic);
        await harm(brokers[leaders[Math.floor(choice * leaders.length)] - 1].server, forMs);
        await leadersOnceInSync(topic);
      },
    },
  ];
  const onRoute = (trouble: (forMs: number, choice: number) => Trouble) => (): Target[] =>
    Object.entries(routes).map(([name, proxies]) => ({
      name: `the way to ${name}`,
      async strike(forMs, choice) {
        const hits = proxies.map((proxy) => proxy.disturb(trouble(forMs, choice)).then(() => true));
        const hasHit = await Promise.race([...hits, sleep(TRAFFIC_WITHIN_MS, false)]);
        if (hasHit) await sleep(forMs);
        for (const proxy of proxies) proxy.calm();
        return hasHit;
      },
    }));
  const onReplica = (harm: (replica: Replica, forMs: number) => Promise<unknown>) => (): Target[] =>
    [...replicas].map(([name, replica]) => ({
      name,
      isReady: replica.hasCommitted,
      strike: async (forMs) => void (await harm(replica, forMs)),
    }));

  return {
    'leader killed': onLeader(restart),
    'leader frozen': onLeader(freeze),
    'MinIO restarted': () => [{ name: 'MinIO', strike: (forMs) => restart(minio.server, forMs / 2) }],
    'catalog restarted': () => [{ name: 'the catalog', strike: (forMs) => restart(catalog.server, forMs / 2) }],
    'connections cut': onRoute(() => ({ cut: 'requests' })),
    'replies lost': onRoute(() => ({ cut: 'replies' })),
    'connections slowed': onRoute((_, choice) => ({ delayMs: 50 + choice * SECOND_MS })),
    'connections stalled': onRoute((forMs) => ({ delayMs: forMs })),
    'replica killed': onReplica((replica) => replica.end('SIGKILL')),
    'replica stopped': onReplica((replica) => replica.end('SIGTERM')),
    // Twice as long, so that most outlast the replica's session.
    'replica frozen': onReplica((replica, forMs) => replica.freeze(2 * forMs)),
  };
}

async function freeze(server: Server, forMs: number): Promise<void> {
  signalServer(server, 'SIGSTOP');
  await sleep(forMs);
  signalServer(server, 'SIGCONT');
}

function shuffled<Item>(items: Item[], random: () => number): Item[] {
  const keyed = items.map((item) => ({ item, key: random() }));
  return keyed.sort((a, b) => a.key - b.key).map(({ item }) => item);
}
