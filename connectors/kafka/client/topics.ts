import type { Address } from '../connection-options.ts';
import type { Cluster } from './cluster.ts';
import { checkCode, errorId } from './errors.ts';

export interface Topic {
  name: string;
  /** Brokers older than Kafka 2.8 have no topic ids, and the cluster's id stands in. */
  id: string;
  isInternal: boolean;
  /** By partition. Undefined while one has no leader. */
  leaders: (Leader | undefined)[];
}

export interface Leader {
  /** The same object for all partitions of a broker, in one description. */
  address: Address;
  /** Sent with requests, so that a broker which has been replaced and does not know it yet refuses them. */
  epoch: number;
}

const NO_TOPIC_ID = '00000000-0000-0000-0000-000000000000';
const CREATE_MISSING = false;

/** Those of the named topics that exist, or all that this user may see. */
export async function describeTopics(cluster: Cluster, names?: readonly string[]): Promise<Map<string, Topic>> {
  const reply = await cluster.askAny('metadata', names ? [...names] : null, CREATE_MISSING);
  const addresses = new Map(reply.brokers.map(({ nodeId, host, port }) => [nodeId, { host, port }]));
  cluster.remember([...addresses.values()]);

  const topics = new Map<string, Topic>();
  for (const { errorCode, name, topicId, isInternal, partitions } of reply.topics) {
    if (!name || errorId(errorCode) === 'UNKNOWN_TOPIC_OR_PARTITION') continue;
    checkCode(errorCode, `topic ${name}`);
    const leaders = partitions
      .toSorted((a, b) => a.partitionIndex - b.partitionIndex)
      .map(({ leaderId, leaderEpoch }) => {
        const address = addresses.get(leaderId);
        return address && { address, epoch: leaderEpoch };
      });
    topics.set(name, {
      name,
      id: topicId === NO_TOPIC_ID ? `cluster ${reply.clusterId}` : topicId,
      isInternal,
      leaders,
    });
  }
  return topics;
}
