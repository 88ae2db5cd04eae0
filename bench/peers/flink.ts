import { readFileSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { formatType, type DataType, type Field } from '../../core/columns/types.ts';
import { classPath, installJars, run } from '../../scripts/services/install.ts';
import { fieldsOf, relationOf } from '../data/dataset.ts';
import type { Bench } from '../harness/bench.ts';
import type { Ingester, IngestJob, IngestPlace } from '../harness/ingest.ts';
import { uniqueName } from '../harness/lake.ts';
import { timed } from '../harness/timed.ts';

const SOURCE = join(import.meta.dirname, 'FlinkSql.java');
const OPENS = ['util', 'nio', 'lang'].map((name) => `--add-opens=java.base/java.${name}=ALL-UNNAMED`);
const JAVA = ['java', '-Xmx4g', '-XX:+UseParallelGC', ...OPENS];

/** Installs Flink, unless this run leaves it out. It gets two tasks and large polls, and does not sort. */
export async function flinkIngester(bench: Bench): Promise<Ingester | undefined> {
  if (!bench.races('flink')) return undefined;
  await installJars('flink');
  const lake = await bench.lake();
  const classes = await lake.keep('flink', readFileSync(SOURCE, 'utf8'), async (folder) => {
    await run('javac', ['-proc:none', '-cp', classPath('flink'), '-d', folder, SOURCE]);
    return folder;
  });
  return async (job, place) => {
    const name = uniqueName('flink');
    const table = `bench.${name}`;
    const relation = relationOf(job.topic.dataset, 0);
    await lake.call('tables.create', { name: table, location: place.location, relation, buckets: job.buckets });
    writeFileSync(join(place.folder, 'job.sql'), statements(job, place, table).join('\n'));
    const command = [...JAVA, '-cp', [classes, classPath('flink')].join(delimiter), 'FlinkSql', 'job.sql'];
    // It cannot be left to stop by itself: with a bounded source, it has been seen to end with rows uncommitted.
    const isDone = async (): Promise<boolean> =>
      (await committedRows(lake.services.restUri, name)) >= job.topic.rowCount;
    return { ...(await timed(command, place, isDone)), table };
  };
}

async function committedRows(restUri: string, name: string): Promise<number> {
  const reply = await fetch(`${restUri}/v1/namespaces/bench/tables/${name}`);
  const { metadata } = (await reply.json()) as { metadata: { snapshots?: { summary: Record<string, string> }[] } };
  return Math.max(0, ...(metadata.snapshots ?? []).map(({ summary }) => Number(summary['total-records'])));
}

function statements({ topic }: IngestJob, { lake, s3Endpoint }: IngestPlace, table: string): string[] {
  const catalog = withClause({
    type: 'iceberg',
    'catalog-type': 'rest',
    uri: lake.services.restUri,
    'io-impl': 'org.apache.iceberg.aws.s3.S3FileIO',
    's3.endpoint': s3Endpoint,
    's3.path-style-access': 'true',
  });
  const source = withClause({
    connector: 'kafka',
    topic: topic.name,
    format: 'json',
    'json.timestamp-format.standard': 'ISO-8601',
    'scan.startup.mode': 'earliest-offset',
    'properties.bootstrap.servers': lake.services.broker,
    'properties.max.poll.records': '5000',
  });
  return [
    `CREATE CATALOG lake ${catalog}`,
    `CREATE TEMPORARY TABLE records (${columnList(fieldsOf(topic.dataset))}) ${source}`,
    `INSERT INTO lake.${table} SELECT * FROM records`,
  ];
}

function withClause(options: Record<string, string>): string {
  const pairs = Object.entries(options).map(([key, value]) => `'${key}' = '${value}'`);
  return `WITH (${pairs.join(', ')})`;
}

function columnList(fields: readonly Field[]): string {
  return fields.map(({ name, type }) => `\`${name}\` ${flinkType(type)}`).join(', ');
}

function flinkType(type: DataType): string {
  switch (type.kind) {
    case 'struct':
      return `ROW<${columnList(type.fields)}>`;
    case 'list':
      return `ARRAY<${flinkType(type.element.type)}>`;
    case 'timestamp':
      // Flink's JSON format takes no number for a time, so it stores the number.
      return type.unit ? 'BIGINT' : 'TIMESTAMP_LTZ(6)';
    case 'long':
      return 'BIGINT';
    default:
      return formatType(type).toUpperCase();
  }
}
