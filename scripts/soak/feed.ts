import { createRecordsBatch, Reader, Writer } from '@platformatic/kafka';
import { checkCode } from '../../connectors/kafka/client/errors.ts';
import { SocketLink } from '../../connectors/kafka/client/socket-link.ts';
import { MINUTE_MS } from '../../core/units.ts';
import { LOOPBACK } from '../services/servers.ts';
import type { TopicSpec } from '../trial/topic.ts';
import { click } from './clicks.ts';

const BATCH_RECORDS = 2000;
/** Few enough that half an hour of them fits on a small disk, in Kafka and in the table. */
const DISTINCT_RECORDS = 250;
/** The first version that takes zstd. */
const PRODUCE = { apiKey: 0, apiVersion: 7 };
const LEADER_ONLY = 1;

export const RECORDS = Array.from({ length: DISTINCT_RECORDS }, (_, index) => click(index));

/** Sends one compressed batch again and again, to each partition in turn. That leaves the cores to the pipeline. */
export class Feed {
  /** Records that Kafka has acknowledged, by partition. */
  readonly counts: number[];
  total = 0;
  readonly #link: SocketLink;
  readonly #requests: Buffer[];

  constructor({ name, partitions, brokers: [broker] }: TopicSpec) {
    const address = { host: LOOPBACK, port: Number(broker.split(':')[1]) };
    const settings = { clientId: 'feed', tls: undefined, requestTimeoutMs: MINUTE_MS };
    this.#link = new SocketLink(address, { ...settings, signal: new AbortController().signal });
    const values = RECORDS.map((record) => Buffer.from(JSON.stringify(record)));
    const messages = Array.from({ length: BATCH_RECORDS }, (_, index) => ({
      topic: name,
      value: values[index % values.length],
    }));
    const batch = createRecordsBatch(messages, { compression: 'zstd', producerId: -1n, producerEpoch: -1 }).buffer;
    this.counts = Array.from({ length: partitions }, () => 0);
    this.#requests = this.counts.map((_, partition) => produceRequest(name, partition, batch));
  }

  /** Sends until about this many records have gone in all. */
  async sendUpTo(total: number): Promise<void> {
    await this.#link.connected;
    for (; this.total < total; this.total += BATCH_RECORDS) {
      const partition = (this.total / BATCH_RECORDS) % this.counts.length;
      const reply = await this.#link.exchange({ ...PRODUCE, body: this.#requests[partition] });
      checkCode(errorCodeOf(reply), `partition ${partition}`);
      this.counts[partition] += BATCH_RECORDS;
    }
  }
}

function produceRequest(topic: string, partition: number, batch: Buffer): Buffer {
  const header = Writer.create().appendString(null, false).appendInt16(LEADER_ONLY).appendInt32(MINUTE_MS);
  const oneTopic = header.appendInt32(1).appendString(topic, false);
  return oneTopic.appendInt32(1).appendInt32(partition).appendBytes(batch, false).buffer;
}

/** It follows a count of topics, the topic, a count of partitions and the partition. */
function errorCodeOf(reply: Buffer): number {
  const reader = Reader.from(reply).skip(4);
  reader.readString(false);
  return reader.skip(8).readInt16();
}
