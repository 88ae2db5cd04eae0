import { load } from '../client/library.ts';
import { byTopic, splitIdOf, type TopicPartition } from '../partition.ts';

const protocol = await load('clients/consumer/consumer-protocol');

/** How many partitions of each topic a member has discovered. */
export type Subscription = ReadonlyMap<string, number>;

/** The usual type, so that Kafka's tools show members and their partitions. */
export const PROTOCOL_TYPE = 'consumer';
/** A name of its own, so that a group is never shared with consumers that would take partitions away from the table. */
export const PROTOCOL_NAME = 'varve';

/** The counts travel too: a member that finds new partitions then differs from its old self, which starts a rebalance. */
export function encodeSubscription(subscription: Subscription): Buffer {
  const topics = [...subscription.keys()].toSorted();
  const userData = JSON.stringify(topics.map((topic) => subscription.get(topic)));
  return protocol.encodeConsumerProtocolSubscription({ version: 0, topics, userData });
}

/** The group leader's work: every member's share, encoded. */
export function assignMembers(
  members: readonly { memberId: string; metadata: Buffer }[],
): { memberId: string; assignment: Buffer }[] {
  const shares = sharePartitions(
    new Map(members.map(({ memberId, metadata }) => [memberId, decodeSubscription(metadata)])),
  );
  return [...shares].map(([memberId, share]) => {
    const topics = byTopic(share, ({ partition }) => partition);
    const assignedPartitions = topics.map(({ name, partitions }) => ({ topic: name, partitions }));
    return { memberId, assignment: protocol.encodeConsumerProtocolAssignment({ version: 0, assignedPartitions }) };
  });
}

export function decodeSplitIds(assignment: Buffer): string[] {
  if (assignment.length === 0) return [];
  return protocol
    .decodeConsumerProtocolAssignment(assignment)
    .assignedPartitions.flatMap(({ topic, partitions }) =>
      partitions.map((partition) => splitIdOf({ topic, partition })),
    );
}

/** Gives each partition to the least loaded of the members that know it, so every topic is spread over all. */
export function sharePartitions(members: ReadonlyMap<string, Subscription>): Map<string, TopicPartition[]> {
  const memberIds = [...members.keys()].toSorted();
  const shares = new Map(memberIds.map((id): [string, TopicPartition[]] => [id, []]));
  const topics = new Set([...members.values()].flatMap((subscription) => [...subscription.keys()]));
  for (const topic of [...topics].toSorted()) {
    for (let partition = 0; ; partition++) {
      const able = memberIds
        .filter((id) => partition < (members.get(id)!.get(topic) ?? 0))
        .map((id) => shares.get(id)!);
      if (able.length === 0) break;
      able.reduce((least, share) => (share.length < least.length ? share : least)).push({ topic, partition });
    }
  }
  return shares;
}

function decodeSubscription(metadata: Buffer): Subscription {
  const { topics, userData } = protocol.decodeConsumerProtocolSubscription(metadata);
  const counts: number[] = JSON.parse(userData.toString());
  return new Map(topics.map((topic, index) => [topic, counts[index]]));
}
