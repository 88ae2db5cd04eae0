// The dimensions of a topic. Each is ingested, compacted and scanned.
import assert from 'node:assert/strict';
import { randomBytes, randomInt } from 'node:crypto';
import { Admin, Producer } from '@platformatic/kafka';
import type { RunSummary } from '../../core/pipeline/summary.ts';
import type { ScanReport } from '../../core/table/scan/report.ts';
import { HOUR_MS, MiB } from '../../core/units.ts';
import { startKafka } from '../services/kafka.ts';
import { ServerGroup } from '../services/servers.ts';
import { varve, writePipeline, type Dimension, type Steps } from './dimension.ts';

const TOPIC = 'scale';
const START_MS = Date.UTC(2026, 0);
const REQUEST_BYTES = MiB / 2;

export const kafkaPartitions: Dimension = {
  usual: 100,
  measure: (partitions, folder) =>
    measureTopic(folder, {
      partitions,
      recordCount: partitions * 5000,
      fieldsOf: (id) => ({
        user: `user-${randomInt(100_000)}`,
        page: `/items/${id % 977}`,
        price: randomInt(1e4) / 100,
      }),
    }),
};

export const columns: Dimension = {
  usual: 100,
  measure(count, folder) {
    const makers = [() => randomInt(1e6), () => `value-${randomInt(1000)}`, () => randomInt(1e6) + 0.5];
    const names = Array.from({ length: count - 2 }, (_, index) => `column_${index}`);
    const fieldsOf = (): object => Object.fromEntries(names.map((name, at) => [name, makers[at % makers.length]()]));
    return measureTopic(folder, { partitions: 8, recordCount: 50_000, fieldsOf });
  },
};

export const recordBytes: Dimension = {
  usual: 100_000,
  measure: (bytes, folder) =>
    measureTopic(folder, {
      partitions: 8,
      recordCount: 1000,
      fieldsOf: () => ({ body: randomBytes(bytes / 2).toString('hex') }),
    }),
};

interface Topic {
  partitions: number;
  recordCount: number;
  /** Beside `id` and `ts`. */
  fieldsOf(id: number): object;
}

/** On a broker of its own, so that no other topic's partitions count. */
async function measureTopic(folder: string, topic: Topic): Promise<Steps> {
  const group = new ServerGroup({ detached: false });
  try {
    const [{ address }] = await startKafka(group, { folder, size: 1, settings: { 'message.max.bytes': 2 * MiB } });
    await fill(address, topic);
    const file = await writePipeline(folder, {
      source: { type: 'kafka', brokers: [address], topics: [TOPIC] },
      schema: { id: 'long', ts: 'timestamp(ms)' },
      sink: { table: 'table', sort_by: ['ts'] },
    });
    const run = await varve<RunSummary>('run', file, '--until-end');
    assert.equal(run.result.rowCount, topic.recordCount);
    const compact = await varve('compact', file, '--full');
    const scan = await varve<ScanReport>('scan', file, '--explain');
    assert.equal(scan.result.rowsReturned, topic.recordCount);
    return { run, compact, scan };
  } finally {
    group.stop();
  }
}

async function fill(broker: string, { partitions, recordCount, fieldsOf }: Topic): Promise<void> {
  // A thousand new partitions take a while to get their leader.
  const client = { clientId: TOPIC, bootstrapBrokers: [broker], retries: 300, retryDelay: 500, timeout: 120_000 };
  const [admin, producer] = [new Admin({ ...client, requestTimeout: 150_000 }), new Producer(client)];
  try {
    await admin.createTopics({ topics: [TOPIC], partitions, replicas: 1 });
    for (let id = 0; id < recordCount;) {
      const partition = Math.floor((id * partitions) / recordCount);
      const messages = [];
      for (let bytes = 0; bytes < REQUEST_BYTES && id * partitions < (partition + 1) * recordCount; id++) {
        const value = Buffer.from(JSON.stringify({ id, ts: START_MS + randomInt(HOUR_MS), ...fieldsOf(id) }));
        messages.push({ topic: TOPIC, partition, value });
        bytes += value.length;
      }
      await producer.send({ messages, compression: 'zstd' });
    }
  } finally {
    await Promise.all([admin.close(), producer.close()]);
  }
}
