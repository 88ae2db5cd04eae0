import { VarveError } from '../../../core/errors.ts';
import { byTopic, labelOf, splitIdOf, type TopicPartition } from '../partition.ts';
import type { Cluster } from './cluster.ts';
import { checkCode } from './errors.ts';
import type { Topic } from './topics.ts';

export const READ_COMMITTED = 1;
/** In place of a time: the log's start, and its last stable offset. */
export const EARLIEST = -2;
export const LATEST = -1;
const NOT_A_REPLICA = -1;

/** For each partition, by split id, the first offset at or after a time. Partitions that have none are left out. */
export async function listOffsets(
  cluster: Cluster,
  topics: Iterable<Topic>,
  timeMs: number,
): Promise<Map<string, number>> {
  const partitions = [...topics].flatMap(({ name: topic, leaders }) =>
    leaders.map((leader, partition) => {
      if (!leader) throw new VarveError('unavailable', `${labelOf({ topic, partition })} has no leader`);
      return { topic, partition, leader };
    }),
  );
  const offsets = new Map<string, number>();
  const requests = [...Map.groupBy(partitions, ({ leader }) => leader.address)].map(async ([address, led]) => {
    const wanted = byTopic(led, ({ partition, leader }) => ({
      partitionIndex: partition,
      currentLeaderEpoch: leader.epoch,
      timestamp: BigInt(timeMs),
    }));
    const broker = await cluster.broker(address);
    const reply = await broker.ask('listOffsets', NOT_A_REPLICA, READ_COMMITTED, wanted);
    for (const [place, { offset }] of checkedPartitions(reply.topics)) {
      if (offset >= 0n) offsets.set(splitIdOf(place), Number(offset));
    }
  });
  await Promise.all(requests);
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
