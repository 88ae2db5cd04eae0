import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { classPath, installServers, minioCommand, SERVICES_HOME } from './install.ts';
import { startKafka } from './kafka.ts';
import { freePorts, isRunning, LOOPBACK, type Server, ServerGroup, signalServer, SMALL_JVM } from './servers.ts';

export interface Addresses {
  /** Kafka's host:port. */
  broker: string;
  s3Endpoint: string;
  /** Exists from the start. */
  bucket: string;
  /** The Iceberg REST catalog, whose warehouse is in the bucket. */
  restUri: string;
}

export interface Services extends Addresses {
  /** Variables that point AWS clients at this MinIO and nowhere else. */
  env: Record<string, string>;
  /** Stops the services and deletes their data, unless they were already running. */
  stop(): Promise<void>;
}

interface Running {
  addresses: Addresses;
  folder: string;
  servers: Server[];
}

const RUNNING_FILE = join(SERVICES_HOME, 'running.json');
const BUCKET = 'lake';
const DUMMY_KEY = 'minioadmin';

/**
 * Kafka, MinIO and an Iceberg REST catalog on free loopback ports: those left running earlier, or new ones.
 * New ones end with this process, unless `keep` is set.
 */
export async function startServices({ keep = false }: { keep?: boolean } = {}): Promise<Services> {
  const kept = await readRunning();
  if (kept?.servers.every(isRunning)) return toServices(kept.addresses, async () => {});
  await stopKeptServices();

  await installServers();
  const folder = await mkdtemp(join(SERVICES_HOME, 'run-'));
  const group = new ServerGroup({ detached: true });
  const stop = async (): Promise<void> => {
    group.stop();
    await removeFolder(folder);
  };
  try {
    const addresses = await startAll(group, folder);
    if (keep) {
      await writeFile(RUNNING_FILE, JSON.stringify({ addresses, folder, servers: group.servers } satisfies Running));
      group.release();
    }
    return toServices(addresses, stop);
  } catch (error) {
    await stop();
    throw error;
  }
}

/** Stops what `keep` left running, and deletes its data. */
export async function stopKeptServices(): Promise<void> {
  const kept = await readRunning();
  if (!kept) return;
  for (const server of kept.servers) signalServer(server, 'SIGKILL');
  await removeFolder(kept.folder);
  await rm(RUNNING_FILE, { force: true });
}

/** Retries, since a server that was just killed may still be writing. */
export function removeFolder(folder: string): Promise<void> {
  return rm(folder, { recursive: true, force: true, maxRetries: 5 });
}

async function startAll(group: ServerGroup, folder: string): Promise<Addresses> {
  const [s3Port, restPort] = await freePorts(2);
  const s3Endpoint = `http://${LOOPBACK}:${s3Port}`;
  await mkdir(join(folder, 's3', BUCKET), { recursive: true });
  const catalogProperties = [
    `uri=jdbc:sqlite:${join(folder, 'catalog.db')}`,
    'clients=1',
    'jdbc.schema-version=V1',
    `warehouse=s3://${BUCKET}/warehouse`,
    'io-impl=org.apache.iceberg.aws.s3.S3FileIO',
    `s3.endpoint=${s3Endpoint}`,
    's3.path-style-access=true',
  ];
  const restSource = join(import.meta.dirname, 'RestServer.java');
  const [[broker]] = await Promise.all([
    startKafka(group, { folder, size: 1 }),
    group.start({
      name: 'minio',
      folder,
      command: minioCommand(),
      args: ['server', join(folder, 's3'), '--address', `${LOOPBACK}:${s3Port}`],
      env: { MINIO_ROOT_USER: DUMMY_KEY, MINIO_ROOT_PASSWORD: DUMMY_KEY, MINIO_UPDATE: 'off', MINIO_BROWSER: 'off' },
      port: s3Port,
    }),
    group.start({
      name: 'rest',
      folder,
      command: 'java',
      args: [...SMALL_JVM, '-Xmx512m', '-cp', classPath('rest'), restSource, String(restPort), ...catalogProperties],
      env: awsEnvironment(s3Endpoint),
      port: restPort,
    }),
  ]);
  return { broker: broker.address, s3Endpoint, bucket: BUCKET, restUri: `http://${LOOPBACK}:${restPort}` };
}

function toServices(addresses: Addresses, stop: () => Promise<void>): Services {
  return { ...addresses, env: awsEnvironment(addresses.s3Endpoint), stop };
}

function awsEnvironment(endpoint: string): Record<string, string> {
  return {
    AWS_ACCESS_KEY_ID: DUMMY_KEY,
    AWS_SECRET_ACCESS_KEY: DUMMY_KEY,
    AWS_REGION: 'us-east-1',
    AWS_ENDPOINT_URL: endpoint,
    AWS_EC2_METADATA_DISABLED: 'true',
    // The developer's own account must stay out of reach.
    AWS_CONFIG_FILE: '/dev/null',
    AWS_SHARED_CREDENTIALS_FILE: '/dev/null',
  };
}

async function readRunning(): Promise<Running | undefined> {
  return existsSync(RUNNING_FILE) ? JSON.parse(await readFile(RUNNING_FILE, 'utf8')) : undefined;
}
