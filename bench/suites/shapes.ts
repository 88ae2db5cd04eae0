import { clicks } from '../data/headline.ts';
import * as unusual from '../data/unusual.ts';
import type { Bench } from '../harness/bench.ts';
import {
  advantageOf,
  ingestWith,
  varveIngest,
  type Ingested,
  type Ingester,
  type IngestJob,
} from '../harness/ingest.ts';
import { formatCell } from '../harness/markdown.ts';
import { casesOf, type Suite } from '../harness/suite.ts';
import { loadedTopic, type TopicSpec } from '../harness/topics.ts';
import { flinkIngester } from '../peers/flink.ts';

type Shape = { title: string } & TopicSpec & Omit<IngestJob, 'topic'>;

const CLICKS = { dataset: clicks, rowCount: 4e6 };

/** Each has about as many rows as keep Flink at work for as long as it takes to start. */
const SHAPES: Record<string, Shape> = {
  'start-up': { title: 'Next to nothing, to show start-up', dataset: clicks, rowCount: 1000 },
  plain: { title: '`clicks`', ...CLICKS },
  shuffled: { title: 'Shuffled and missing keys', dataset: unusual.shuffled, rowCount: 4e6 },
  korean: { title: 'Korean text', dataset: unusual.korean, rowCount: 4e6 },
  escaped: { title: 'Escaped text', dataset: unusual.escaped, rowCount: 4e6 },
  doubles: { title: '17-digit doubles', dataset: unusual.doubles, rowCount: 2e6 },
  'iso-times': { title: 'ISO timestamps', dataset: unusual.isoTimes, rowCount: 3e6 },
  decimals: { title: 'Decimals', dataset: unusual.decimals, rowCount: 4e6 },
  sparse: { title: '500 sparse columns', dataset: unusual.sparse, rowCount: 1e6 },
  deep: { title: 'Nested 12 deep', dataset: unusual.deep, rowCount: 2e6 },
  tiny: { title: '40-byte records', dataset: unusual.tiny, rowCount: 12e6 },
  huge: { title: '100 KB records', dataset: unusual.huge, rowCount: 12_000 },
  unbatched: {
    title: 'One record a batch',
    dataset: clicks,
    rowCount: 1e6,
    // With idempotence only five requests may be under way, and each carries one batch.
    producer: { 'batch.num.messages': 1, 'enable.idempotence': false, acks: 1 },
  },
  'codec/none': { title: 'No codec', ...CLICKS, producer: { 'compression.type': 'none' } },
  'codec/gzip': { title: 'gzip', ...CLICKS, producer: { 'compression.type': 'gzip' } },
  'codec/snappy': { title: 'snappy', ...CLICKS, producer: { 'compression.type': 'snappy' } },
  'codec/zstd': { title: 'zstd', ...CLICKS, producer: { 'compression.type': 'zstd' } },
  'string-key': { title: 'Sorted by a unique string', ...CLICKS, sortBy: ['event_id'] },
  'composite-key': { title: 'Sorted by two strings and a time', ...CLICKS, sortBy: ['country', 'url', 'ts'] },
  'open-partitions': { title: '300 open partitions', ...CLICKS, buckets: { column: 'user_id', count: 300 } },
  'kafka-1': { title: 'One Kafka partition', ...CLICKS, partitions: 1 },
  'kafka-256': { title: '256 Kafka partitions', ...CLICKS, partitions: 256 },
  'slow-store': { title: 'A store with 50 ms of latency', ...CLICKS, proxy: { latencyMs: 50 } },
};

export const shapes: Suite = {
  description: 'Kafka to Iceberg on inputs of many shapes, against Flink on the same topic.',
  cases: casesOf(SHAPES, async (bench, shape) => {
    const topic = await loadedTopic(await bench.lake(), { ...shape, rowCount: bench.rows(shape.rowCount) });
    const flink = await flinkIngester(bench);
    const job = { ...shape, topic };
    return async () => {
      const varve = await ingestWith(bench, varveIngest, job);
      const peer = flink && (await flinkResult(bench, flink, job));
      return [
        {
          Shape: shape.title,
          Rows: topic.rowCount,
          'varve: seconds, CPU-seconds, MiB': costsOf(varve),
          ...(peer && { Flink: costsOf(peer), ...advantageOf(varve, peer) }),
        },
      ];
    };
  }),
};

/** Flink does not sort, so one run serves all the shapes that differ only in their key. */
const flinkResults = new Map<string, Promise<Ingested>>();

function flinkResult(bench: Bench, flink: Ingester, job: IngestJob): Promise<Ingested> {
  const key = JSON.stringify([job.topic.name, job.buckets, job.proxy]);
  if (!flinkResults.has(key)) flinkResults.set(key, ingestWith(bench, flink, job));
  return flinkResults.get(key)!;
}

function costsOf({ seconds, cpuSeconds, peakMiB }: Ingested): string {
  return [seconds.toFixed(1), cpuSeconds.toFixed(1), formatCell(peakMiB)].join(', ');
}
