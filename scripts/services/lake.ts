import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { classPath, minioCommand } from './install.ts';
import { freePorts, LOOPBACK, type Server, type ServerGroup, SMALL_JVM } from './servers.ts';

export const BUCKET = 'lake';
const DUMMY_KEY = 'minioadmin';

export interface HttpServer {
  url: string;
  server: Server;
}

/** MinIO, and an Iceberg REST catalog whose warehouse is in its bucket. */
export async function startLake(
  group: ServerGroup,
  folder: string,
): Promise<{ minio: HttpServer; catalog: HttpServer }> {
  const minio = await startMinio(group, folder);
  return { minio, catalog: await startCatalog(group, folder, minio.url) };
}

export async function startMinio(group: ServerGroup, folder: string): Promise<HttpServer> {
  const [port] = await freePorts(1);
  await mkdir(join(folder, 's3', BUCKET), { recursive: true });
  const server = await group.start({
    name: 'minio',
    folder,
    command: minioCommand(),
    args: ['server', join(folder, 's3'), '--address', `${LOOPBACK}:${port}`],
    env: { MINIO_ROOT_USER: DUMMY_KEY, MINIO_ROOT_PASSWORD: DUMMY_KEY, MINIO_UPDATE: 'off', MINIO_BROWSER: 'off' },
    port,
  });
  return { url: `http://${LOOPBACK}:${port}`, server };
}

/** Variables that point AWS clients at this endpoint and nowhere else. */
export function awsEnvironment(endpoint: string): Record<string, string> {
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

/** Gives this process, and those that it starts, these AWS variables and no others. */
export function useAwsEnvironment(env: Record<string, string>): void {
  for (const name of Object.keys(process.env)) if (name.startsWith('AWS_')) delete process.env[name];
  Object.assign(process.env, env);
}

async function startCatalog(group: ServerGroup, folder: string, s3Endpoint: string): Promise<HttpServer> {
  const [port] = await freePorts(1);
  const properties = [
    `uri=jdbc:sqlite:${join(folder, 'catalog.db')}`,
    'clients=1',
    'jdbc.schema-version=V1',
    `warehouse=s3://${BUCKET}/warehouse`,
    'io-impl=org.apache.iceberg.aws.s3.S3FileIO',
    `s3.endpoint=${s3Endpoint}`,
    's3.path-style-access=true',
  ];
  const source = join(import.meta.dirname, 'RestServer.java');
  const server = await group.start({
    name: 'rest',
    folder,
    command: 'java',
    args: [...SMALL_JVM, '-Xmx512m', '-cp', classPath('rest'), source, String(port), ...properties],
    env: awsEnvironment(s3Endpoint),
    port,
  });
  return { url: `http://${LOOPBACK}:${port}`, server };
}
