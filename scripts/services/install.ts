import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';
import { messageOf, VarveError } from '../../core/errors.ts';

export const SERVICES_HOME: string = join(import.meta.dirname, '../../.services');
export const PYTHON: string = join(SERVICES_HOME, 'python/bin/python');

const ICEBERG = '1.12.0';
const KAFKA = '4.4.0';
const KAFKA_3 = '3.9.1';
const MINIO = 'minio-server=2025.01.20.14.49.07';
const PROMETHEUS = 'prometheus=2.34.0';
const LOGGER = 'org.slf4j:slf4j-simple:1.7.36';

/** Maven coordinates, as group:artifact:version[:classifier], by the folder that they go to. */
const JARS = {
  kafka: [LOGGER, `org.apache.kafka:kafka_2.13:${KAFKA}`, `org.apache.kafka:kafka-tools:${KAFKA}`],
  kafka3: [LOGGER, `org.apache.kafka:kafka_2.13:${KAFKA_3}`],
  rest: [
    `org.apache.iceberg:iceberg-aws-bundle:${ICEBERG}`,
    `org.apache.iceberg:iceberg-aws:${ICEBERG}`,
    `org.apache.iceberg:iceberg-core:${ICEBERG}`,
    // The REST servlet is published only among the test classes.
    `org.apache.iceberg:iceberg-core:${ICEBERG}:tests`,
    'org.apache.hadoop:hadoop-client-api:3.4.3',
    'org.apache.hadoop:hadoop-client-runtime:3.4.3',
    'org.eclipse.jetty.ee10:jetty-ee10-servlet:12.0.39',
    'org.xerial:sqlite-jdbc:3.50.3.0',
  ],
  spark: [
    `org.apache.iceberg:iceberg-spark-runtime-4.1_2.13:${ICEBERG}`,
    `org.apache.iceberg:iceberg-aws-bundle:${ICEBERG}`,
  ],
  flink: [
    LOGGER,
    `org.apache.iceberg:iceberg-aws-bundle:${ICEBERG}`,
    'org.apache.hadoop:hadoop-client-api:3.4.3',
    'org.apache.hadoop:hadoop-client-runtime:3.4.3',
    `org.apache.iceberg:iceberg-flink-runtime-2.1:${ICEBERG}`,
    'org.apache.flink:flink-connector-kafka:5.0.0-2.1',
    ...[
      'clients',
      'table-api-java-bridge',
      'table-planner-loader',
      'table-runtime',
      'json',
      'connector-base',
      'connector-files',
    ].map((part) => `org.apache.flink:flink-${part}:2.1.1`),
  ],
  avro: [
    LOGGER,
    'org.apache.avro:avro:1.12.2',
    'org.xerial.snappy:snappy-java:1.1.10.7',
    'com.github.luben:zstd-jni:1.5.7-4',
  ],
};

export type JarSet = keyof typeof JARS;

const PREREQUISITES = {
  java: 'a JDK, version 17 or 21',
  mvn: 'Apache Maven',
  python3: 'Python 3.10 or later',
  micromamba: 'micromamba, or put minio and prometheus on the PATH',
};

/** Installs the servers that are missing or out of date. */
export async function installServers(): Promise<void> {
  requireTool('java');
  await installJars('kafka');
  await installJars('rest');
  await installProgram('minio', MINIO);
}

/** Returns the command. */
export function installPrometheus(): Promise<string> {
  return installProgram('prometheus', PROMETHEUS);
}

/** Installs the other engines and clients that tests check varve against. */
export async function installReaders(): Promise<void> {
  const requirements = join(import.meta.dirname, 'requirements.txt');
  await installOnce('python', await readFile(requirements, 'utf8'), async (folder) => {
    await run(requireTool('python3'), ['-m', 'venv', folder]);
    await run(PYTHON, ['-m', 'pip', 'install', '--quiet', '--disable-pip-version-check', '-r', requirements]);
  });
  await installJars('spark');
  await installJars('avro');
}

/** For `java -cp`. */
export function classPath(set: JarSet): string {
  return join(SERVICES_HOME, 'jars', set, '*');
}

export function minioCommand(): string {
  return findOnPath('minio') ?? join(SERVICES_HOME, 'minio/bin/minio');
}

export async function run(command: string, args: string[]): Promise<void> {
  await promisify(execFile)(command, args, { maxBuffer: 1 << 26 }).catch((error: { stdout?: string }) => {
    // Maven explains itself on standard output.
    throw new VarveError('unavailable', `${messageOf(error)}${error.stdout ?? ''}`, { cause: error });
  });
}

/** From conda-forge, unless it is on the PATH. Returns the command. */
async function installProgram(name: string, spec: string): Promise<string> {
  const found = findOnPath(name);
  if (found) return found;
  await installOnce(name, spec, (folder) =>
    run(requireTool('micromamba'), [
      'create',
      '--yes',
      '--quiet',
      '--prefix',
      folder,
      '--channel',
      'conda-forge',
      spec,
    ]),
  );
  return join(SERVICES_HOME, name, 'bin', name);
}

export function installJars(set: JarSet): Promise<void> {
  const pom = pomFor(JARS[set]);
  return installOnce(`jars/${set}`, pom, async (folder) => {
    const pomFile = join(folder, 'pom.xml');
    await mkdir(folder, { recursive: true });
    await writeFile(pomFile, pom);
    await run(requireTool('mvn'), [
      '-q',
      '-B',
      '-f',
      pomFile,
      'dependency:copy-dependencies',
      `-DoutputDirectory=${folder}`,
    ]);
  });
}

function pomFor(coordinates: string[]): string {
  const tags = ['groupId', 'artifactId', 'version', 'classifier'];
  const elements = (artifact: string): string =>
    artifact
      .split(':')
      .map((value, index) => `<${tags[index]}>${value}</${tags[index]}>`)
      .join('');
  const dependencies = coordinates.map((artifact) => `<dependency>${elements(artifact)}</dependency>`).join('\n');
  return `<project><modelVersion>4.0.0</modelVersion>${elements('varve:services:1')}
<dependencies>${dependencies}</dependencies></project>`;
}

/** The recipe is written last, so an install that was cut short, or made from other versions, is done again. */
async function installOnce(name: string, recipe: string, install: (folder: string) => Promise<void>): Promise<void> {
  const folder = join(SERVICES_HOME, name);
  const stamp = join(folder, '.recipe');
  if (existsSync(stamp) && (await readFile(stamp, 'utf8')) === recipe) return;
  console.error(`Installing .services/${name} ...`);
  await rm(folder, { recursive: true, force: true });
  await install(folder);
  await writeFile(stamp, recipe);
}

function requireTool(tool: keyof typeof PREREQUISITES): string {
  const path = findOnPath(tool);
  if (!path) throw new VarveError('config', `${tool} is not on the PATH: install ${PREREQUISITES[tool]}`);
  return path;
}

function findOnPath(tool: string): string | undefined {
  const folders = (process.env.PATH ?? '').split(delimiter);
  return folders.map((folder) => join(folder, tool)).find((path) => existsSync(path));
}
