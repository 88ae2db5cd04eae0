import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { GiB, MiB, SECOND_MS } from '../../core/units.ts';
import { startKafka } from '../services/kafka.ts';
import { BUCKET, startMinio } from '../services/lake.ts';
import { createTopic, type TopicSpec } from '../trial/topic.ts';
import { type Site, useServers } from '../trial/trial.ts';
import { Feed } from './feed.ts';

export const COMMIT_EVERY_MS = 5 * SECOND_MS;
/** Twice the default, which would leave a merge on a single thread so little that it spills most rows. */
export const MEMORY_BYTES_A_THREAD = 640 * MiB;

/** The broker stamps each batch, so time moves on although the records are replayed. */
const TOPIC_CONFIG = { 'message.timestamp.type': 'LogAppendTime', 'retention.bytes': GiB, 'segment.bytes': 128 * MiB };
const BROKER_SETTINGS = { 'log.retention.check.interval.ms': 10 * SECOND_MS, 'log.segment.delete.delay.ms': SECOND_MS };

export interface Flow {
  topic: TopicSpec;
  feed: Feed;
  table: string;
  pipelineFile: string;
  logFile: string;
}

/** Starts Kafka and MinIO. What it returns sets up a topic, a feed and a pipeline under one name. */
export async function startStage({ folder, group }: Site, threads: number): Promise<(name: string) => Promise<Flow>> {
  const [[{ address }], minio] = await Promise.all([
    startKafka(group, { folder, size: 1, settings: BROKER_SETTINGS }),
    startMinio(group, folder),
  ]);
  useServers({ broker: address, s3Endpoint: minio.url, restUri: '' });
  return async (name) => {
    const topic = { name, partitions: 4 * threads, brokers: [address], config: TOPIC_CONFIG };
    await createTopic(topic);
    const table = `s3://${BUCKET}/${name}`;
    const pipelineFile = join(folder, `${name}.yaml`);
    writeFileSync(pipelineFile, stringify(pipelineFor(topic, table, threads)));
    return { topic, feed: new Feed(topic), table, pipelineFile, logFile: join(folder, `${name}.log`) };
  };
}

function pipelineFor({ name, brokers }: TopicSpec, table: string, threads: number): object {
  return {
    name,
    source: { type: 'kafka', brokers, topics: [name], columns: ['partition', 'offset', 'timestamp'] },
    schema: { ts: 'timestamp(ms)', price: 'double' },
    sink: {
      table,
      partition_by: ['hour(kafka_timestamp)'],
      sort_by: ['kafka_timestamp'],
      commit_every: `${COMMIT_EVERY_MS}ms`,
    },
    // Far more often than the defaults, so that a run sees many rounds, and its history reaches full length early.
    compaction: { schedule: '* * * * *', keep_history: '5m' },
    limits: { threads, memory: threads * MEMORY_BYTES_A_THREAD, spill_dir: 'spill' },
  };
}
