import { setTimeout as sleep } from 'node:timers/promises';
import { Admin } from '@platformatic/kafka';
import { MINUTE_MS } from '../../core/units.ts';

const POLL_MS = 250;
const PATIENCE_MS = 3 * MINUTE_MS;

export interface TopicSpec {
  name: string;
  partitions: number;
  /** Each holds a replica of every partition. */
  brokers: string[];
  config: Record<string, string | number>;
}

/** Resolves once every partition has a leader. */
export async function createTopic(spec: TopicSpec): Promise<void> {
  const { name, partitions, brokers, config } = spec;
  const configs = Object.entries(config).map(([key, value]) => ({ name: key, value: String(value) }));
  await askUntil(brokers, async (admin) => {
    if ((await admin.listTopics()).includes(name)) return true;
    await admin.createTopics({ topics: [name], partitions, replicas: brokers.length, configs });
    return true;
  });
  await leadersOnceInSync(spec);
}

/** Waits until every replica is in sync, and returns the id of each partition's leader. */
export function leadersOnceInSync({ name, brokers }: TopicSpec): Promise<number[]> {
  return askUntil(brokers, async (admin) => {
    const { topics } = await admin.metadata({ topics: [name], forceUpdate: true, autocreateTopics: false });
    const { partitions } = topics.get(name)!;
    return partitions.every(({ isr }) => isr.length === brokers.length) && partitions.map(({ leader }) => leader);
  });
}

/** Waits until the group's offsets, which varve copies from its table, are at the end of every partition. */
export async function groupReachesEnd({ name, partitions, brokers }: TopicSpec, groupId: string): Promise<boolean> {
  const latest = Array.from({ length: partitions }, (_, partitionIndex) => ({ partitionIndex, timestamp: -1n }));
  return askUntil(brokers, async (admin) => {
    const [ends] = await admin.listOffsets({ topics: [{ name, partitions: latest }] });
    const [{ topics }] = await admin.listConsumerGroupOffsets({ groups: [groupId] });
    const stored = new Map(topics[0]?.partitions.map((found) => [found.partitionIndex, found.committedOffset]));
    return ends.partitions.every(({ partitionIndex, offset }) => stored.get(partitionIndex) === offset);
  }).catch(() => false);
}

/** Each try has a client of its own, which knows nothing stale about brokers that came and went. */
async function askUntil<Answer>(brokers: string[], ask: (admin: Admin) => Promise<Answer | false>): Promise<Answer> {
  let cause: unknown;
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(POLL_MS)) {
    const admin = new Admin({ clientId: 'trial', bootstrapBrokers: brokers, retries: 0 }).on('error', () => {});
    const answer = await ask(admin).catch((error: unknown) => void (cause = error));
    await admin.close().catch(() => {});
    if (answer) return answer;
  }
  throw new Error('Kafka did not settle', { cause });
}
