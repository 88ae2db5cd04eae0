import { kindOf, messageOf, VarveError } from '../../../core/errors.ts';
import { byTopic, labelOf, splitIdOf, type TopicPartition } from '../partition.ts';
import type { Cluster } from './cluster.ts';
import { BrokerError, checkCode } from './errors.ts';
import type { Leader, Topic } from './topics.ts';

const READ_UNCOMMITTED = 0;
export const READ_COMMITTED = 1;
/** In place of a time: the log's start, and its last stable offset. */
export const EARLIEST = -2;
export const LATEST = -1;
const NOT_A_REPLICA = -1;

export interface OffsetQuery {
  /** Counts the records of open transactions too. */
  uncommitted?: boolean;
  /** Gets, by split id, why a partition cannot answer just now, in place of an error. Those in it are not asked. */
  outages?: Map<string, string>;
}

type LedPartition = TopicPartition & { leader: Leader };

/** For each partition, by split id, the first offset at or after a time. Partitions that have none are left out. */
export async function listOffsets(
  cluster: Cluster,
  topics: Iterable<Topic>,
  timeMs: number,
  { uncommitted = false, outages }: OffsetQuery = {},
): Promise<Map<string, number>> {
  const offsets = new Map<string, number>();
  const excuse = (places: readonly TopicPartition[], error: unknown): void => {
    if (!outages || kindOf(error) !== 'unavailable') throw error;
    for (const place of places) outages.set(splitIdOf(place), messageOf(error));
  };
  const partitions = [...topics].flatMap(({ name: topic, leaders }) =>
    leaders.flatMap((leader, partition): LedPartition[] => {
      const place = { topic, partition };
      if (!leader) excuse([place], new VarveError('unavailable', `${labelOf(place)} has no leader`));
      return leader && !outages?.has(splitIdOf(place)) ? [{ ...place, leader }] : [];
    }),
  );
  const ask = async (led: readonly LedPartition[]): Promise<void> => {
    const wanted = byTopic(led, ({ partition, leader }) => ({
      partitionIndex: partition,
      currentLeaderEpoch: leader.epoch,
      timestamp: BigInt(timeMs),
    }));
    const broker = await cluster.broker(led[0].leader.address);
    const reply = await broker.ask(
      'listOffsets',
      NOT_A_REPLICA,
      uncommitted ? READ_UNCOMMITTED : READ_COMMITTED,
      wanted,
    );
    for (const { name: topic, partitions: answers } of reply.topics) {
      for (const { partitionIndex: partition, errorCode, offset } of answers) {
        const place = { topic, partition };
        if (errorCode !== 0) excuse([place], new BrokerError(errorCode, labelOf(place)));
        else if (offset >= 0n) offsets.set(splitIdOf(place), Number(offset));
      }
    }
  };
  const byBroker = [...Map.groupBy(partitions, ({ leader }) => leader.address).values()];
  await Promise.all(byBroker.map((led) => ask(led).catch((error: unknown) => excuse(led, error))));
  return offsets;
}

/** Each partition's part of a reply. Throws for the first that has an error. */
export function checkedPartitions<Entry extends { partitionIndex: number; errorCode: number }>(
  topics: readonly { name: string; partitions: readonly Entry[] }[],
): [TopicPartition, Entry][] {
  return topics.flatMap(({ name, partitions }) =>
    partitions.map((entry): [TopicPartition, Entry] => {
      const place = { topic: name, partition: entry.partitionIndex };
      checkCode(entry.errorCode, labelOf(place));
      return [place, entry];
    }),
  );
}
