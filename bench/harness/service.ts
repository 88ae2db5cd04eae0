import type { Bench } from './bench.ts';
import { uniqueName } from './lake.ts';
import { throughProxy, type ProxySettings } from './store-proxy.ts';
import { whileServing } from './timed.ts';

const PARTITIONS = 8;

export interface Service {
  /** What the functions of bench/python/live.py take. */
  stream: { topic: string; partitions: number };
  location: string;
}

export interface ServiceSpec {
  /** The sink's options that say where it writes. */
  sinkAt?(location: string): object;
  /** Puts a proxy between varve and the store. */
  proxy?: ProxySettings;
}

/** Lends a running `varve run` with `commit_every: 1s`, on an empty topic. */
export async function withService<T>(
  bench: Bench,
  spec: ServiceSpec,
  work: (service: Service) => Promise<T>,
): Promise<T> {
  const { sinkAt = (table) => ({ table }), proxy } = spec;
  const lake = await bench.lake();
  const stream = { topic: uniqueName('bench_live'), partitions: PARTITIONS };
  const pipelineAt = (location: string): object => ({
    name: stream.topic,
    source: { type: 'kafka', brokers: lake.services.broker, topics: stream.topic },
    schema: { ts: 'timestamp(ms)', id: 'long' },
    sink: { ...sinkAt(location), partition_by: ['day(ts)'], sort_by: ['ts'], commit_every: '1s' },
    // A round comes four times an hour, and would fall into some runs only.
    compaction: 'off',
    limits: { threads: 2 },
  });
  const serve = (endpoint: string): Promise<T> =>
    lake.inBucket((location) =>
      bench.inFolder((folder) => {
        const env = { ...lake.env, AWS_ENDPOINT_URL: endpoint };
        return whileServing(pipelineAt(location), { folder, env }, () => work({ stream, location }));
      }),
    );
  await lake.call('topics.create', stream);
  try {
    return await throughProxy(lake.services.s3Endpoint, proxy, serve);
  } finally {
    await lake.call('topics.delete', { topic: stream.topic });
  }
}
