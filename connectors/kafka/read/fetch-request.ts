import { Writer } from '../client/library.ts';
import { READ_COMMITTED } from '../client/offsets.ts';
import type { TopicPartition } from '../partition.ts';

export interface FetchTarget extends TopicPartition {
  topicId: string;
  leaderEpoch: number;
  offset: number;
}

export interface FetchLimits {
  waitMs: number;
  minBytes: number;
  maxBytes: number;
  partitionMaxBytes: number;
}

export const FIRST_COMPACT_VERSION = 12;
export const FIRST_TOPIC_ID_VERSION = 13;
const LAST_REPLICA_ID_VERSION = 14;
const NONE = -1;
const NO_SESSION = { id: 0, epoch: -1 };
const NO_RACK = '';

/**
 * Versions 11 to 17. The library's own load its WebAssembly codecs, whose memory grows and so detaches a buffer. From
 * then on V8 checks every typed array in the thread for that, which measured a tenth of the time spent decoding.
 */
export function fetchRequest(
  version: number,
  targets: readonly FetchTarget[],
  limits: FetchLimits,
): InstanceType<typeof Writer> {
  const compact = version >= FIRST_COMPACT_VERSION;
  const writer = Writer.create();
  const writeList = <Item>(items: Item[], writeItem: (item: Item) => void): void =>
    void writer.appendArray(items, (_, item) => writeItem(item), compact, compact);

  if (version <= LAST_REPLICA_ID_VERSION) writer.appendInt32(NONE);
  writer.appendInt32(limits.waitMs).appendInt32(limits.minBytes).appendInt32(limits.maxBytes);
  writer.appendInt8(READ_COMMITTED).appendInt32(NO_SESSION.id).appendInt32(NO_SESSION.epoch);
  writeList(neighboursByTopic(targets), (partitions) => {
    if (version >= FIRST_TOPIC_ID_VERSION) writer.appendUUID(partitions[0].topicId);
    else writer.appendString(partitions[0].topic, compact);
    writeList(partitions, ({ partition, leaderEpoch, offset }) => {
      writer.appendInt32(partition).appendInt32(leaderEpoch).appendInt64(BigInt(offset));
      if (compact) writer.appendInt32(NONE); // Last fetched epoch.
      writer.appendInt64(BigInt(NONE)); // Log start offset.
      writer.appendInt32(limits.partitionMaxBytes);
    });
  });
  writeList([], () => {}); // Topics for a session to forget.
  writer.appendString(NO_RACK, compact);
  return compact ? writer.appendTaggedFields() : writer;
}

/** A broker fills its reply in the order asked, so only neighbours are grouped. */
function neighboursByTopic(targets: readonly FetchTarget[]): FetchTarget[][] {
  const groups: FetchTarget[][] = [];
  for (const target of targets) {
    if (groups.at(-1)?.[0].topic !== target.topic) groups.push([]);
    groups.at(-1)!.push(target);
  }
  return groups;
}
