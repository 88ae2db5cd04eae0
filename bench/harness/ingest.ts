import { schemaOf } from '../data/dataset.ts';
import type { Bench } from './bench.ts';
import { uniqueName, type Lake } from './lake.ts';
import { times } from './markdown.ts';
import { throughProxy, type ProxySettings } from './store-proxy.ts';
import type { Row } from './suite.ts';
import { timedVarve, writePipeline, type Place, type Timing } from './timed.ts';
import { warmTopic, type Topic } from './topics.ts';

export interface IngestJob {
  topic: Topic;
  /** Both contenders partition so. Otherwise varve partitions by day, and its peer not at all. */
  buckets?: { column: string; count: number };
  /** Between the contender and the store. */
  proxy?: ProxySettings;
  /** For varve alone. By default `ts`. */
  sortBy?: string[];
  threads?: number;
}

export interface IngestPlace extends Place {
  lake: Lake;
  /** Where the table goes. */
  location: string;
  s3Endpoint: string;
}

/** Reads the topic to its end, and returns the table's name or location. */
export type Ingester = (job: IngestJob, place: IngestPlace) => Promise<Timing & { table: string }>;

export interface Ingested extends Timing {
  storedBytes: number;
  cpuSecondsPerMillion: number;
}

/** One contender's turn. The table is then compared with the input by a hash of every value. */
export async function ingestWith(bench: Bench, ingester: Ingester, job: IngestJob): Promise<Ingested> {
  const lake = await bench.lake();
  const { topic } = job;
  const run = (s3Endpoint: string): Promise<Ingested> =>
    lake.inBucket(async (location) => {
      const env = { ...lake.env, AWS_ENDPOINT_URL: s3Endpoint };
      const { table, ...timing } = await bench.inFolder((folder) =>
        ingester(job, { lake, folder, env, location, s3Endpoint }),
      );
      const storedBytes = await lake.call<number>('tables.check', { tables: [table], expected: topic.fingerprint });
      return { ...timing, storedBytes, cpuSecondsPerMillion: (timing.cpuSeconds / topic.rowCount) * 1e6 };
    });
  warmTopic(lake, topic);
  return throughProxy(lake.services.s3Endpoint, job.proxy, run);
}

export const varveIngest: Ingester = async ({ topic, buckets, sortBy = ['ts'], threads = 2 }, place) => {
  const file = writePipeline(place.folder, {
    name: uniqueName('bench'),
    source: { type: 'kafka', brokers: place.lake.services.broker, topics: topic.name },
    schema: schemaOf(topic.dataset),
    sink: {
      table: place.location,
      partition_by: [buckets ? `bucket(${buckets.count}, ${buckets.column})` : 'day(ts)'],
      sort_by: sortBy,
      commit_every: '5s',
    },
    limits: { threads },
  });
  return { ...(await timedVarve(['run', file, '--until-end'], place)), table: place.location };
};

/** How many times as fast the first is. */
export function advantageOf(first: Timing, second: Timing): Row {
  return {
    'As fast': times(second.seconds / first.seconds),
    'Per CPU-second': times(second.cpuSeconds / first.cpuSeconds),
  };
}
