import { basename, dirname, isAbsolute, relative } from 'node:path';
import { Document, visit } from 'yaml';
import { formatType, type DataType, type Field } from '../../core/columns/types.ts';
import { VarveError } from '../../core/errors.ts';
import type { Proposal } from './propose.ts';

export interface InitFlags {
  topic?: string;
  brokers?: string;
  ssl?: boolean;
  sasl?: string;
  files?: string[];
  format?: string;
  registry?: string;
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
    throw new VarveError('config', 'init needs something to sample', { fix });
  }
  // Paths on the command line start at the working folder, and those in the file at the file's.
  const rebase = (path: string): string =>
    literal(isAbsolute(path) || /^\w+:\/\//.test(path) ? path : relative(dirname(file), path) || '.');
  const stem = topic ?? basename(origin).replace(/\..*/, '');
  const name = flags.name ?? (stem.replace(/[^\w.-]+/g, '-').replace(/^[.-]+|-+$/g, '') || 'events');
  return {
    name,
    source: files ? { type: 'file', paths: files.map(rebase) } : kafkaSourceOf(flags),
    format: {
      type: flags.format ?? formatOfFile(files?.[0]) ?? (registry ? 'avro' : 'json'),
      registry: registry && { url: literal(registry) },
      schema_file: schemaFile && rebase(schemaFile),
    },
    table: flags.table === undefined ? `lake/${name}` : rebase(flags.table),
  };
}

/** The pipeline file. Without a proposal it has just enough to take a sample. */
export function draftText({ name, source, format, table }: Outline, proposal: Proposal | undefined): string {
  const { fields = [], partitionBy = [], sortBy = [] } = proposal ?? {};
  const guessed = fields.filter((field) => field.inferred);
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

function kafkaSourceOf({ topic, brokers = 'localhost:9092', ssl, sasl }: InitFlags): object {
  return {
    type: 'kafka',
    brokers: brokers.split(',').map((broker) => literal(broker.trim())),
    topics: [topic],
    ssl,
    sasl: sasl && { mechanism: sasl, username: '${KAFKA_USERNAME}', password: '${KAFKA_PASSWORD}' },
  };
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
