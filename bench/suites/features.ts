import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { schemaOf } from '../data/dataset.ts';
import { clicks, orders } from '../data/headline.ts';
import { sparse } from '../data/unusual.ts';
import { prepareFeature, type Feature, type Step } from '../harness/feature.ts';
import { casesOf, type Suite } from '../harness/suite.ts';

const SMALL_ROWS = 10_000;

const CLICKS = { dataset: clicks, rowCount: 3e6 };
const ORDERS = { dataset: orders, rowCount: 2e6, overlapping: true };
const SPARSE = { dataset: sparse, rowCount: 500_000, overlapping: true };

const FILE = 'pipeline.yaml';
const RUN: Step = { command: ['run', FILE] };
const COMPACT = ['compact', FILE, '--full'];
const ALL_ROWS = [{}];
const { price: _, ...WITHOUT_PRICE } = schemaOf(clicks);

const INGEST = { ...RUN, input: CLICKS, stored: ALL_ROWS };
const TABLE = { input: CLICKS, before: [RUN] };

const BUCKETS = { partition_by: ['hour(ts)', 'bucket(200, user_id)'] };
/** Thousands of files in the large case, with a tag halfway. */
const MANY_FILES = {
  input: CLICKS,
  sink: BUCKETS,
  before: [
    { ...RUN, sink: BUCKETS, pattern: '000[0-7].*' },
    { command: ['tag', FILE, 'create', 'half'], sink: BUCKETS },
    { ...RUN, sink: BUCKETS },
  ],
};

const FEATURES: Record<string, Feature> = {
  'run/json': { title: '`run` from JSON Lines', ...INGEST },
  'run/gzip': { title: '`run` from gzip', ...INGEST, input: { ...CLICKS, extension: 'jsonl.gz' } },
  'run/csv': { title: '`run` from CSV', ...INGEST, input: { ...CLICKS, extension: 'csv' } },
  'run/parquet': { title: '`run` from Parquet', ...INGEST, input: { ...CLICKS, extension: 'parquet' } },
  'run/parquet-sink': {
    title: '`run` to the `parquet` sink',
    ...INGEST,
    pipeline: { sink: { type: 'parquet', path: 'lake/main', partition_by: ['hour(ts)'], sort_by: ['ts'] } },
    stored: [{ pattern: 'main/day=*/*/*.parquet' }],
  },
  'run/view': {
    title: '`run` with a view',
    ...INGEST,
    sink: { views: [{ table: 'lake/by_user', sort_by: ['user_id'] }] },
    stored: [{}, { pattern: 'by_user' }],
  },
  'run/routes': {
    title: '`run` with 8 routes',
    ...INGEST,
    sink: { route: { by: 'country', prefix: 'lake/route_' } },
    stored: [{ pattern: 'route_*' }],
  },
  'library/run': { title: '`runPipeline`', ...INGEST, command: ['library', 'run', FILE] },
  'library/map': {
    title: '`runPipeline` with a `defineMap`',
    ...INGEST,
    command: ['library', 'run', FILE],
    pipeline: { processors: [{ type: 'upper_case' }] },
  },
  'library/batches': {
    title: '`scanTable`',
    ...TABLE,
    command: ['library', 'batches', 'lake/main'],
    printed: countsAll,
  },
  'library/rows': {
    title: '`scanTable` and `rowsOf`',
    ...TABLE,
    command: ['library', 'rows', 'lake/main'],
    printed: countsAll,
  },
  'scan/json': {
    title: '`scan` as JSON Lines',
    ...TABLE,
    command: ['scan', FILE],
    printed: (file, rows) => lineCount(file) === rows,
  },
  'scan/csv': {
    title: '`scan` as CSV',
    ...TABLE,
    command: ['scan', FILE, '--format', 'csv'],
    printed: (file, rows) => lineCount(file) === rows + 1,
  },
  'scan/nested': {
    title: '`scan` of nested rows',
    input: ORDERS,
    before: [RUN],
    command: ['scan', FILE],
    printed: (file, rows) => lineCount(file) === rows,
  },
  'scan/where': {
    title: '`scan` for one value of an unsorted column',
    ...TABLE,
    // The MD5 of "1".
    command: ['scan', FILE, '--where', "event_id = 'c4ca4238a0b923820dcc509a6f75849b'"],
    printed: (file) => lineCount(file) === 1,
  },
  inspect: {
    title: '`inspect --row-groups` of many files',
    ...MANY_FILES,
    command: ['inspect', FILE, '--row-groups', '--json'],
    printed: countsAll,
  },
  history: {
    title: '`history` of many files',
    ...MANY_FILES,
    command: ['history', FILE],
    printed: (file) => readFileSync(file, 'utf8').includes('half'),
  },
  clone: {
    title: '`clone` of many files',
    ...MANY_FILES,
    command: ['clone', FILE, 'lake/copy'],
    stored: [{ pattern: 'copy' }],
  },
  rollback: {
    title: '`rollback` of half of many files',
    ...MANY_FILES,
    command: ['rollback', FILE, '--to', 'half', '--rewind'],
    stored: [{ rows: (input, rowCount) => `FROM ${input} WHERE i < ${Math.floor(rowCount / 2)}` }],
  },
  import: {
    title: '`import` of 1,000 files',
    input: { ...CLICKS, extension: 'parquet', fileCount: 1000 },
    command: ['import', 'INPUT', 'lake/main'],
    stored: ALL_ROWS,
  },
  delete: {
    title: '`delete` of 1% from every file',
    ...TABLE,
    command: ['delete', FILE, '--where', 'user_id % 100 = 0'],
    stored: [{ rows: (input) => `FROM ${input} WHERE user_id % 100 <> 0` }],
  },
  update: {
    title: '`update` of 5% in every file',
    ...TABLE,
    command: ['update', FILE, '--set', 'price = price * 2', '--where', 'status = 404'],
    stored: [{ rows: (input) => `SELECT * REPLACE (if(status = 404, price * 2, price) AS price) FROM ${input}` }],
  },
  'alter/retype': {
    title: '`alter` from `long` to `string`',
    ...TABLE,
    command: ['alter', FILE, '--retype', 'user_id string'],
    stored: [{ rows: (input) => `SELECT * REPLACE (user_id::VARCHAR AS user_id) FROM ${input}` }],
  },
  'alter/add': {
    title: '`alter` to take a column out of `_rest`',
    input: CLICKS,
    before: [{ ...RUN, pipeline: { schema: WITHOUT_PRICE, max_columns: Object.keys(WITHOUT_PRICE).length } }],
    command: ['alter', FILE, '--add', 'price double'],
    stored: ALL_ROWS,
  },
  replay: {
    title: '`replay` of a third',
    input: CLICKS,
    // The cast overflows for the highest third of the ids.
    before: [{ ...RUN, pipeline: { processors: [{ type: 'filter', where: 'cast(user_id * 3221 as int) >= 0' }] } }],
    command: ['replay', FILE, '--json'],
    printed: (file, rowCount) => printedRowCount(file) > rowCount / 4,
    stored: ALL_ROWS,
  },
  // It fails by itself unless the table matches.
  audit: { title: '`audit`', ...TABLE, command: ['audit', FILE] },
  'compact/string': compacting('by a unique string', CLICKS, ['event_id']),
  'compact/composite': compacting('by two strings and a time', CLICKS, ['country', 'url', 'ts']),
  'compact/unsorted': {
    ...compacting('of unsorted files', CLICKS, ['user_id']),
    before: [RUN, { command: ['alter', FILE, '--sort-by', 'user_id'] }],
  },
  'compact/wide': compacting('of 500 sparse columns', SPARSE, ['ts']),
  'compact/nested': compacting('of nested rows', ORDERS, ['ts']),
};

export const features: Suite = {
  description: 'Each feature on a local disk, from launch to exit, with 10,000 rows and with many.',
  cases: casesOf(FEATURES, async (bench, feature) => {
    const rowCount = bench.rows(feature.input.rowCount);
    const timeSmall = await prepareFeature(bench, feature, SMALL_ROWS);
    const timeLarge = await prepareFeature(bench, feature, rowCount);
    return async () => {
      const [small, large] = [await timeSmall(), await timeLarge()];
      return [
        {
          Feature: feature.title,
          'Small: seconds': small.seconds.toFixed(2),
          'Large: rows': rowCount,
          Seconds: large.seconds.toFixed(1),
          'CPU-seconds': large.cpuSeconds.toFixed(1),
          'Peak MiB': large.peakMiB,
        },
      ];
    };
  }),
};

function compacting(title: string, input: Feature['input'], sortBy: string[]): Feature {
  const sink = { sort_by: sortBy };
  const before = [sortBy[0] === 'ts' ? RUN : { ...RUN, sink }];
  return { title: `\`compact --full\` ${title}`, input, before, sink, command: COMPACT, stored: [{ sortBy }] };
}

function countsAll(file: string, rowCount: number): boolean {
  return printedRowCount(file) === rowCount;
}

function printedRowCount(file: string): number {
  return JSON.parse(readFileSync(file, 'utf8')).rowCount;
}

function lineCount(file: string): number {
  return Number.parseInt(execFileSync('wc', ['-l', file], { encoding: 'utf8' }));
}
