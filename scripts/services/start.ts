import { existsSync } from 'node:fs';
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { installServers, SERVICES_HOME } from './install.ts';
import { startKafka } from './kafka.ts';
import { awsEnvironment, BUCKET, startLake } from './lake.ts';
import { isRunning, type Server, ServerGroup, signalServer } from './servers.ts';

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
  /** Holds their data, and goes when they do. */
  folder: string;
  /** Stops the services and deletes their data, unless they were already running. */
  stop(): Promise<void>;
}

interface Running {
  addresses: Addresses;
  folder: string;
  servers: Server[];
}

const RUNNING_FILE = join(SERVICES_HOME, 'running.json');

/**
 * Kafka, MinIO and an Iceberg REST catalog on free loopback ports: those left running earlier, or new ones.
 * New ones end with this process, unless `keep` is set.
 */
export async function startServices({ keep = false }: { keep?: boolean } = {}): Promise<Services> {
  const kept = await readRunning();
  if (kept?.servers.every(isRunning)) return toServices(kept, async () => {});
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
    return toServices({ addresses, folder }, stop);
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
  const [[broker], { minio, catalog }] = await Promise.all([
    startKafka(group, { folder, size: 1 }),
    startLake(group, folder),
  ]);
  return { broker: broker.address, s3Endpoint: minio.url, bucket: BUCKET, restUri: catalog.url };
}

function toServices({ addresses, folder }: Omit<Running, 'servers'>, stop: () => Promise<void>): Services {
  return { ...addresses, folder, env: awsEnvironment(addresses.s3Endpoint), stop };
}

async function readRunning(): Promise<Running | undefined> {
  return existsSync(RUNNING_FILE) ? JSON.parse(await readFile(RUNNING_FILE, 'utf8')) : undefined;
}
