import { startKafka, type Broker } from '../services/kafka.ts';
import { BUCKET, type HttpServer, startLake } from '../services/lake.ts';
import type { ServerGroup } from '../services/servers.ts';
import { createTopic, type TopicSpec } from '../trial/topic.ts';
import { type Site, useServers } from '../trial/trial.ts';
import { Proxy } from './proxy.ts';
import type { Replica } from './replica.ts';

/** All that faults can strike. Only varve goes through the proxies. */
export interface Stage {
  group: ServerGroup;
  brokers: Broker[];
  topic: TopicSpec;
  minio: HttpServer;
  catalog: HttpServer;
  routes: Record<'Kafka' | 'MinIO' | 'the catalog', Proxy[]>;
  replicas: Map<string, Replica>;
}

/** The columns that produce.py fills and check.py compares. */
export const COLUMNS = {
  source: { columns: ['partition', 'offset'] },
  schema: { id: 'long', ts: 'timestamp(ms)', shop: 'int', note: 'string', price: 'double', tags: ['string'] },
};

/** Other engines can write only to a table in a catalog, but varve's default is to have none. So both are tried. */
export const TABLES = [
  { name: 'in-catalog', table: 'chaos.events', replicaCount: 2, threads: 2 },
  { name: 'no-catalog', table: `s3://${BUCKET}/events`, replicaCount: 2, threads: 1 },
];

const BROKER_SETTINGS = {
  'broker.heartbeat.interval.ms': 1000,
  'metadata.max.idle.interval.ms': 0,
  'controller.quorum.fetch.timeout.ms': 4000,
  'replica.fetch.wait.max.ms': 2000,
  'log.cleaner.backoff.ms': 15_000,
  'broker.session.timeout.ms': 5000,
  'replica.lag.time.max.ms': 8000,
  'leader.imbalance.check.interval.seconds': 15,
  'transaction.state.log.min.isr': 2,
  'transaction.abort.timed.out.transaction.cleanup.interval.ms': 2000,
};

export async function startStage({ folder, group }: Site): Promise<Stage> {
  // The servers restart often and carry little, so the optimizing compiler would only waste the cores.
  process.env.JAVA_TOOL_OPTIONS = '-XX:TieredStopAtLevel=1';
  const toBrokers: Proxy[] = [];
  const advertise = async (address: string): Promise<string> => {
    const proxy = await Proxy.start(address);
    toBrokers.push(proxy);
    return proxy.address;
  };
  const cluster = { folder, size: 3, controllerCount: 3, secureProtocol: 'PLAINTEXT', settings: BROKER_SETTINGS };
  const [brokers, { minio, catalog }] = await Promise.all([
    startKafka(group, { ...cluster, advertise }),
    startLake(group, folder),
  ]);
  const addresses = brokers.map(({ address }) => address);
  useServers({ broker: addresses.join(), s3Endpoint: minio.url, restUri: catalog.url });
  const topic = { name: 'events', partitions: 6, brokers: addresses, config: { 'min.insync.replicas': 2 } };
  await createTopic(topic);
  const routes = {
    Kafka: toBrokers,
    MinIO: [await Proxy.start(minio.url)],
    'the catalog': [await Proxy.start(catalog.url)],
  };
  return { group, brokers, topic, minio, catalog, routes, replicas: new Map() };
}

export function pipelineFor({ topic, routes }: Stage, { name, table, threads }: (typeof TABLES)[number]): object {
  const brokers = routes.Kafka.map(({ address }) => address);
  return {
    name,
    source: { type: 'kafka', brokers, topics: [topic.name], session_timeout: '3s', ...COLUMNS.source },
    schema: COLUMNS.schema,
    sink: {
      table,
      catalog: table.startsWith('s3://')
        ? undefined
        : { type: 'rest', uri: `http://${routes['the catalog'][0].address}` },
      s3: { endpoint: `http://${routes.MinIO[0].address}` },
      partition_by: ['day(ts)'],
      sort_by: ['ts'],
      commit_every: '3s',
    },
    compaction: { schedule: '*/15 * * * * *', max_depth: 3, keep_history: '3m' },
    limits: { threads, spill_dir: 'spill' },
  };
}
