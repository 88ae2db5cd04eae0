import { mkdtemp } from 'node:fs/promises';
import { join } from 'node:path';
import { Admin, Producer } from '@platformatic/kafka';
import { expect, vi } from 'vitest';
import { SERVICES_HOME } from '../../scripts/services/install.ts';
import { type ClusterSpec, startKafka } from '../../scripts/services/kafka.ts';
import { isRunning, ServerGroup, signalServer } from '../../scripts/services/servers.ts';
import { removeFolder } from '../../scripts/services/start.ts';
import { services, uniqueName } from './services.ts';

const ALL_REPLICAS = -1;

type Bytes = string | Uint8Array;

export interface TestRecord {
  /** Null for a tombstone. */
  value: Bytes | null;
  key?: Bytes;
  /** Without it, records are dealt out over `partitions` in turn. */
  partition?: number;
  timestampMs?: number;
  headers?: [name: string, value: Bytes | null][];
}

export interface ProduceOptions {
  /** How many partitions to deal the records over, 1 by default. */
  partitions?: number;
  compression?: 'none' | 'gzip' | 'snappy' | 'lz4' | 'zstd';
  /** Records in one request, 1000 by default. Each partition's share of them is one record batch. */
  perRequest?: number;
}

export interface TopicOptions {
  name?: string;
  partitions?: number;
  replicas?: number;
  config?: Record<string, string | number>;
}

/** Sets up topics and records for a test. Close it when the tests are done. */
export class TestKafka {
  readonly brokers: string[];
  readonly admin: Admin;
  readonly #producers: Producer[] = [];
  readonly #producer: Producer;

  constructor(brokers = [services.broker]) {
    this.brokers = brokers;
    this.admin = new Admin(this.#clientOptions());
    this.#producer = this.#newProducer({});
  }

  /** Returns the topic's name once every partition can be read. */
  async createTopic({ name = uniqueName('topic'), partitions = 1, replicas = 1, config = {} }: TopicOptions = {}) {
    const configs = Object.entries(config).map(([key, value]) => ({ name: key, value: String(value) }));
    await this.admin.createTopics({ topics: [name], partitions, replicas, configs });
    await this.#waitForPartitions(name, partitions);
    return name;
  }

  /** Grows the topic to `count` partitions. */
  async addPartitions(topic: string, count: number) {
    await this.admin.createPartitions({ topics: [{ name: topic, count, assignments: null }] });
    await this.#waitForPartitions(topic, count);
  }

  async deleteTopic(topic: string) {
    await this.admin.deleteTopics({ topics: [topic] });
    await eventually(async () => expect(await this.admin.listTopics()).not.toContain(topic));
  }

  /** Does what retention does: the partition then starts at `offset`. */
  async deleteRecordsBefore(topic: string, partition: number, offset: number) {
    await this.admin.deleteRecords({ topics: [{ name: topic, partitions: [{ partition, offset: BigInt(offset) }] }] });
  }

  produce(topic: string, records: readonly (Bytes | TestRecord)[], options: ProduceOptions = {}) {
    return send(this.#producer, topic, records, options);
  }

  /** An open transaction, with a producer of its own. */
  async transaction() {
    const producer = this.#newProducer({ idempotent: true, transactionalId: uniqueName('transaction') });
    const transaction = await producer.beginTransaction();
    return {
      produce: (topic: string, records: readonly (Bytes | TestRecord)[], options: ProduceOptions = {}) =>
        send(transaction, topic, records, options),
      commit: () => transaction.commit(),
      abort: () => transaction.abort(),
    };
  }

  /** The last stable offset of each partition. */
  async endOffsets(topic: string) {
    const metadata = await this.admin.metadata({ topics: [topic], forceUpdate: true, autocreateTopics: false });
    const partitions = metadata.topics
      .get(topic)!
      .partitions.map((_, index) => ({ partitionIndex: index, timestamp: -1n }));
    const [listed] = await this.admin.listOffsets({ topics: [{ name: topic, partitions }], isolationLevel: 1 });
    return listed.partitions
      .toSorted((a, b) => a.partitionIndex - b.partitionIndex)
      .map(({ offset }) => Number(offset));
  }

  /** A group's committed offsets, by `topic/partition`. */
  async groupOffsets(groupId: string) {
    const [group] = await this.admin.listConsumerGroupOffsets({ groups: [groupId] });
    const entries = group.topics.flatMap(({ name, partitions }) =>
      partitions.map(({ partitionIndex, committedOffset }) => [`${name}/${partitionIndex}`, Number(committedOffset)]),
    );
    return Object.fromEntries(entries) as Record<string, number>;
  }

  async close() {
    await Promise.all([this.admin, ...this.#producers].map((client) => client.close()));
  }

  async #waitForPartitions(topic: string, count: number) {
    await eventually(async () => expect(await this.endOffsets(topic)).toHaveLength(count));
    for (const producer of this.#producers) producer.clearMetadata();
  }

  #newProducer(options: object) {
    const producer = new Producer({ ...this.#clientOptions(), ...options });
    this.#producers.push(producer);
    return producer;
  }

  #clientOptions() {
    return {
      clientId: 'tests',
      bootstrapBrokers: this.brokers,
      retries: 100,
      retryDelay: 100,
      timeout: 60_000,
      requestTimeout: 90_000,
    };
  }
}

/** Unlike `expect.poll`, this also works in hooks and in concurrent tests. */
export function eventually<Result>(check: () => Result | Promise<Result>) {
  return vi.waitFor(check, { timeout: 60_000, interval: 50 });
}

async function send(
  sender: { send(options: any): Promise<unknown> },
  topic: string,
  records: readonly (Bytes | TestRecord)[],
  { partitions = 1, compression = 'none', perRequest = 1000 }: ProduceOptions,
) {
  const toBuffer = (bytes?: Bytes | null) => (bytes === undefined || bytes === null ? undefined : Buffer.from(bytes));
  const messages = records.map((given, index) => {
    const record: TestRecord = typeof given === 'string' || given instanceof Uint8Array ? { value: given } : given;
    return {
      topic,
      partition: record.partition ?? index % partitions,
      key: toBuffer(record.key),
      value: toBuffer(record.value),
      timestamp: record.timestampMs === undefined ? undefined : BigInt(record.timestampMs),
      headers: new Map(record.headers?.map(([name, value]) => [Buffer.from(name), toBuffer(value)])),
    };
  });
  for (let start = 0; start < messages.length; start += perRequest) {
    await sender.send({ messages: messages.slice(start, start + perRequest), compression, acks: ALL_REPLICAS });
  }
}

/** A cluster of the test's own, three brokers by default. It takes seconds to start. */
export async function startCluster(spec: Partial<Omit<ClusterSpec, 'folder'>> = {}) {
  const folder = await mkdtemp(join(SERVICES_HOME, 'run-'));
  const group = new ServerGroup({ detached: false });
  const brokers = await startKafka(group, { size: 3, ...spec, folder });
  const kafka = new TestKafka([brokers[0].address]);
  const liveBrokers = async () => (await kafka.admin.metadata({ topics: [], forceUpdate: true })).brokers.size;
  await eventually(async () => expect(await liveBrokers()).toBe(brokers.length));
  return {
    brokers,
    kafka,
    /** SIGTERM hands over the broker's partitions first; SIGKILL does not. Broker 1 is the controller, so spare it. */
    async stopBroker(id: number, signal: 'SIGTERM' | 'SIGKILL') {
      const { server } = brokers[id - 1];
      signalServer(server, signal);
      await eventually(() => expect(isRunning(server)).toBe(false));
    },
    async stop() {
      await kafka.close();
      group.stop();
      await removeFolder(folder);
    },
  };
}
