import { basename, dirname, isAbsolute, relative } from 'node:path';
import { Document, visit } from 'yaml';
import { formatType, type DataType, type Field } from '../../core/columns/types.ts';
import { usageError } from '../arguments.ts';
import type { Proposal } from './propose.ts';

export interface InitFlags {
  topic?: string;
  brokers?: string;
  ssl?: boolean;
  sslCa?: string;
  sslCert?: string;
  sslKey?: string;
  sasl?: string;
  files?: string[];
  format?: string;
  registry?: string;
  registryLogin?: boolean;
  schemaFile?: string;
  table?: string;
  name?: string;
}

/** The parts of a pipeline that the flags decide. */
export interface Outline {
  name: string;
  source: object;
  format: object;
  table: string;
}

export function outlineOf(file: string, flags: InitFlags): Outline {
  const { topic, files, registry, schemaFile } = flags;
  const origin = topic ?? files?.[0];
  if (origin === undefined) {
    const fix = 'give --topic NAME with --brokers HOST:PORT, or --files PATH';
    throw usageError('init needs something to sample', fix);
  }
  // Paths on the command line start at the working folder, and those in the file at the file's.
  const rebase = (path: string): string =>
    literal(isAbsolute(path) || /^\w+:\/\//.test(path) ? path : relative(dirname(file), path) || '.');
  const stem = topic ?? basename(origin).replace(/\..*/, '');
  const name = flags.name ?? (stem.replace(/[^\w.-]+/g, '-').replace(/^[.-]+|-+$/g, '') || 'events');
  return {
    name,
    source: files ? { type: 'file', paths: files.map(rebase) } : kafkaSourceOf(flags, rebase),
    format: {
      type: flags.format ?? formatOfFile(files?.[0]) ?? (registry ? 'avro' : 'json'),
      registry: registryOf(flags),
      schema_file: schemaFile && rebase(schemaFile),
    },
    table: flags.table === undefined ? `lake/${name}` : rebase(flags.table),
  };
}

/** The pipeline file. Without a proposal it has just enough to take a sample. */
export function draftText({ name, source, format, table }: Outline, proposal: Proposal | undefined): string {
  const { guessed = [], partitionBy = [], sortBy = [] } = proposal ?? {};
  const line = (key: string, value: unknown): string => yamlOf({ [key]: value }).replace(/^/gm, '  ');
  return [
    '# The table keeps its position under this name, so keep it once the pipeline has run.',
    yamlOf({ name }),
    '',
    yamlOf({ source, format }),
    '',
    ...(guessed.length > 0
      ? [
          '# Guessed from a sample. A record that does not fit a type below is rejected, so widen any in doubt.',
          '# Use decimal(12, 2) for money. Fields that are left out, or appear later, become columns by themselves.',
          yamlOf({ schema: schemaOf(guessed) }),
        ]
      : ["# There is no schema here, so columns come from the records or from their writers' schemas."]),
    '',
    'sink:',
    '  type: iceberg',
    '  # A folder, or a URL such as s3://bucket/events.',
    line('table', table),
    '  # Aim for partitions of 100 MB or more: use month() for a small stream, and hour() for a very large one.',
    partitionBy.length > 0 ? line('partition_by', partitionBy.map(literal)) : '  # partition_by: [day(ts)]',
    '  # Queries that filter on the first key skip the most data.',
    sortBy.length > 0 ? line('sort_by', sortBy.map(literal)) : '  # sort_by: [ts]',
    '  # How often rows become visible. Shorter means more small files for compaction to merge.',
    '  commit_every: 60s',
    '',
  ].join('\n');
}

function kafkaSourceOf(flags: InitFlags, rebase: (path: string) => string): object {
  const { topic, brokers = 'localhost:9092', sslCa, sslCert, sslKey, sasl } = flags;
  const [ca, cert, key] = [sslCa, sslCert, sslKey].map((path) => path && rebase(path));
  return {
    type: 'kafka',
    brokers: brokers.split(',').map((broker) => literal(broker.trim())),
    topics: [topic],
    ssl: (ca ?? cert ?? key) ? { ca, cert, key } : flags.ssl,
    sasl: sasl && { mechanism: sasl, ...credentialsFor(sasl.toLowerCase()) },
  };
}

/** Always variables, since a pipeline file is meant for version control. */
function credentialsFor(mechanism: string): object {
  if (mechanism === 'aws-msk-iam') return {};
  if (mechanism === 'oauthbearer') return { token: '${KAFKA_TOKEN}' };
  return { username: '${KAFKA_USERNAME}', password: '${KAFKA_PASSWORD}' };
}

function registryOf({ registry, registryLogin }: InitFlags): object | undefined {
  if (registry === undefined) {
    if (registryLogin) throw usageError('--registry-login needs --registry', "give the registry's URL");
    return undefined;
  }
  const url = URL.parse(registry);
  if (url?.username || url?.password) {
    const fix = 'put them in the variables REGISTRY_USERNAME and REGISTRY_PASSWORD, and add --registry-login';
    throw usageError('the URL after --registry holds credentials, which would be written to the file', fix);
  }
  const login = registryLogin && { username: '${REGISTRY_USERNAME}', password: '${REGISTRY_PASSWORD}' };
  return { url: literal(registry), ...login };
}

function formatOfFile(path = ''): string | undefined {
  const extension = /\.(csv|tsv|avro|parquet)(\.gz|\.zip)?$/i.exec(path)?.[1].toLowerCase();
  return extension === 'tsv' ? 'csv' : extension;
}

/** A `Map`, because an object would move names such as "2024" to the front. */
function schemaOf(fields: readonly Field[]): Map<string, unknown> {
  return new Map(fields.map(({ name, type }) => [name, spell(type)]));
}

function spell(type: DataType): unknown {
  if (type.kind === 'struct') return schemaOf(type.fields);
  return type.kind === 'list' ? [spell(type.element.type)] : formatType(type);
}

function yamlOf(value: object): string {
  const document = new Document(value, { aliasDuplicateObjects: false });
  visit(document, { Seq: (_key, list) => void (list.flow = true) });
  return document.toString({ lineWidth: 0, flowCollectionPadding: false }).trimEnd();
}

/** Keeps text from being read as a variable. */
function literal(text: string): string {
  return text.replaceAll('${', () => '$${');
}
