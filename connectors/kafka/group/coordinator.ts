import type { Broker } from '../client/broker.ts';
import type { Cluster } from '../client/cluster.ts';
import { checkCode } from '../client/errors.ts';
import { checkedPartitions } from '../client/offsets.ts';
import { byTopic, partitionOf, splitIdOf, type TopicPartition } from '../partition.ts';

/** Who speaks to a group, and as of which rebalance. */
export interface Standing {
  generation: number;
  memberId: string;
  instanceId: string | null;
}

/** A group takes offsets from an outsider only while it has no members. */
export const OUTSIDER: Standing = { generation: -1, memberId: '', instanceId: null };

const GROUP_KEY = 0;

export async function findCoordinator(cluster: Cluster, groupId: string): Promise<Broker> {
  const { coordinators } = await cluster.askAny('findCoordinator', GROUP_KEY, [groupId]);
  checkCode(coordinators[0].errorCode, `group ${groupId}`);
  return cluster.broker(coordinators[0]);
}

/** By split id. Partitions for which the group has no offset are left out. */
export async function fetchGroupOffsets(
  cluster: Cluster,
  groupId: string,
  partitions: readonly TopicPartition[],
): Promise<Map<string, number>> {
  const topics = byTopic(partitions, ({ partition }) => partition).map(({ name, partitions: partitionIndexes }) => ({
    name,
    partitionIndexes,
  }));
  const coordinator = await findCoordinator(cluster, groupId);
  const waitForTransactions = true;
  const reply = await coordinator.ask('offsetFetch', [{ groupId, memberEpoch: -1, topics }], waitForTransactions);
  // Before Kafka 3.0 a reply is about one group, and has its fields at the top.
  const group = reply.groups[0] ?? reply;
  checkCode(group.errorCode, `group ${groupId}`);
  const stored = checkedPartitions(group.topics).filter(([, { committedOffset }]) => committedOffset >= 0n);
  return new Map(stored.map(([place, { committedOffset }]) => [splitIdOf(place), Number(committedOffset)]));
}

export async function countMembers(cluster: Cluster, groupId: string): Promise<number> {
  const coordinator = await findCoordinator(cluster, groupId);
  const { groups } = await coordinator.ask('describeGroups', [groupId], false);
  checkCode(groups[0].errorCode, `group ${groupId}`);
  return groups[0].members.length;
}

export async function commitGroupOffsets(
  cluster: Cluster,
  groupId: string,
  { generation, memberId, instanceId }: Standing,
  offsets: ReadonlyMap<string, number>,
): Promise<void> {
  const topics = byTopic([...offsets.keys()].map(partitionOf), (place) => ({
    partitionIndex: place.partition,
    committedOffset: BigInt(offsets.get(splitIdOf(place))!),
    committedLeaderEpoch: -1,
    committedMetadata: '',
  }));
  const coordinator = await findCoordinator(cluster, groupId);
  const reply = await coordinator.ask('offsetCommit', groupId, generation, memberId, instanceId, topics);
  checkedPartitions(reply.topics);
}
