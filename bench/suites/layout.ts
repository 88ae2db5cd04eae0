import { execFileSync } from 'node:child_process';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { viewOf } from '../../core/columns/batch.ts';
import { sortBy } from '../../core/config/table-terms.ts';
import { nodeRuntime } from '../../core/node-runtime.ts';
import { sumOf } from '../../core/sum.ts';
import { DataFileWriter } from '../../core/table/data-file-writer.ts';
import { DEFAULT_FILE_SETTINGS } from '../../core/table/file-settings.ts';
import type { DataFile, FileSettings } from '../../core/table/layout.ts';
import { Scan } from '../../core/table/scan/scan.ts';
import { Table } from '../../core/table/table.ts';
import { DAY_MS, formatBytes, GiB, HOUR_MS, MiB } from '../../core/units.ts';
import { IcebergSink } from '../../sinks/iceberg/committer.ts';
import { icebergOptions } from '../../sinks/iceberg/options.ts';
import { declareViews } from '../../sinks/iceberg/views/declare.ts';
import { START_MS } from '../data/dataset.ts';
import { GAUGE_FIELDS, RandomGauges } from '../data/random-gauges.ts';
import type { Bench } from '../harness/bench.ts';
import type { Row, Suite } from '../harness/suite.ts';
import { VARVE_BIN } from '../harness/timed.ts';
import { median } from '../median.ts';

const ROW_GROUP_SIZES = [1, 4, 16, 64].map((size) => size * MiB);
const REPEATS = 7;
const ROWS = 3e6;

const runtime = nodeRuntime();

interface Query {
  conditions: string[];
  columns?: string[];
}

interface Written {
  table: Table;
  file: DataFile;
}

interface DuckDbResults {
  /** For each file, by query. */
  times: Record<string, number>[];
  sizes: { v1: number; v2: number };
}

export const layout: Suite = {
  description: 'What sort order, row-group size and encodings cost and save: the tables of docs/choosing-a-layout.md.',
  cases: { choices: async (bench) => () => bench.inFolder((folder) => measure(bench, folder)) },
};

async function measure(bench: Bench, folder: string): Promise<Row[]> {
  const rowCount = bench.rows(ROWS);
  const [gauges, queries] = [new RandomGauges(rowCount), queriesFor(rowCount)];
  const write = (name: string, given: Partial<FileSettings>): Promise<Written> =>
    writeFile(gauges, join(folder, name), { rowGroupMaxRows: rowCount, ...given });
  const sized: Written[] = [];
  for (const size of ROW_GROUP_SIZES) sized.push(await write(`${size}`, { rowGroupBytes: size }));
  const main = sized[ROW_GROUP_SIZES.indexOf(DEFAULT_FILE_SETTINGS.rowGroupBytes)];
  const byHost = await viewByHost(main.table, join(folder, 'by-host'));
  const modern = await write('modern', { encodings: 'modern' });
  const duckDb = await askDuckDb(bench, folder, sized, queries);

  const groupRows = sized.map(async (written, at) => ({
    '`row_group_size`': formatBytes(ROW_GROUP_SIZES[at]).replace(' ', ''),
    Groups: written.file.splitOffsets!.length,
    File: formatBytes(written.file.sizeBytes),
    Footer: formatBytes(await footerBytes(written)),
    ...Object.fromEntries(Object.entries(duckDb.times[at]).map(([name, ms]) => [name, `${Math.round(ms)} ms`])),
  }));
  const sizes = {
    varve: main.file.sizeBytes,
    'varve, `encodings: modern`': modern.file.sizeBytes,
    DuckDB: duckDb.sizes.v1,
    'DuckDB, `PARQUET_VERSION v2`': duckDb.sizes.v2,
  };
  return [
    ...(await compareOrders(main.table, byHost, queries)),
    ...(await Promise.all(groupRows)),
    ...Object.entries(sizes).map(([writer, bytes]) => ({ 'Writer, with zstd': writer, File: formatBytes(bytes) })),
  ];
}

function queriesFor(rowCount: number): Record<string, Query> {
  // Evenly spaced, as any one range depends on where the groups happen to be cut.
  const rangesOf = (lengthMs: number): string[] =>
    Array.from({ length: REPEATS }, (_, repeat) => {
      const fromMs = START_MS + Math.floor(((repeat + 0.5) / REPEATS) * Math.max(rowCount - lengthMs / 1000, 0)) * 1000;
      return `ts >= '${new Date(fromMs).toISOString()}' and ts < '${new Date(fromMs + lengthMs).toISOString()}'`;
    });
  const hosts = Array.from({ length: REPEATS }, (_, repeat) => `host = 'host-${10 + repeat * 5}'`);
  return {
    'One hour': { conditions: rangesOf(HOUR_MS) },
    '7 days of one gauge': { conditions: rangesOf(7 * DAY_MS), columns: ['gauge_7'] },
    'One host of 50': { conditions: hosts },
  };
}

async function compareOrders(byTime: Table, byHost: Table, queries: Record<string, Query>): Promise<Row[]> {
  const rowOf = async (title: string, bytesOf: (table: Table) => Promise<number>): Promise<Row> => ({
    Query: title,
    'Sorted by `ts`': formatBytes(await bytesOf(byTime)),
    'Sorted by `host, ts`': formatBytes(await bytesOf(byHost)),
  });
  const rows = [
    await rowOf('(All of the files)', async (table) => sumOf(await table.liveFiles(), ({ file }) => file.sizeBytes)),
  ];
  for (const [title, query] of Object.entries(queries))
    rows.push(await rowOf(title, (table) => bytesFetched(table, query)));
  return rows;
}

/** One sorted file, as compaction leaves it. */
async function writeFile(gauges: RandomGauges, location: string, given: Partial<FileSettings>): Promise<Written> {
  const keys = sortBy.parse(['ts']);
  const table = await Table.openOrCreate({ location }, { runtime }, { fields: GAUGE_FIELDS, sortBy: keys });
  const layout = table.layout();
  const settings = { ...DEFAULT_FILE_SETTINGS, fileBytes: 64 * GiB, ...given };
  const { store } = table;
  const writer = new DataFileWriter({ runtime, store, layout, partition: [], settings, footerMetadata: () => ({}) });
  for (const batch of gauges.batches(layout.fields)) await writer.write(batch);
  const added = await writer.finish();
  await table.commit((draft) => draft.addSnapshot({ operation: 'append', added }));
  return { table, file: added[0] };
}

/** Filled from the main table and compacted, as a view that is added later is. */
async function viewByHost(main: Table, location: string): Promise<Table> {
  const options = icebergOptions.parse({ table: main.location, views: [{ table: location, sort_by: ['host', 'ts'] }] });
  const sink = new IcebergSink(options, { pipelineName: 'layout', folder: tmpdir(), runtime, emit() {} });
  await declareViews((await sink.family())!);
  execFileSync(process.execPath, [VARVE_BIN, 'views', main.location, 'rebuild', location]);
  execFileSync(process.execPath, [VARVE_BIN, 'compact', main.location, '--full']);
  return Table.open({ location }, { runtime });
}

async function bytesFetched(table: Table, { conditions, columns }: Query): Promise<number> {
  const sizes: number[] = [];
  for (const where of conditions) {
    const scan = new Scan(table, { where, columns });
    for await (const _ of scan.batches());
    sizes.push(scan.report.fetched.bytes);
  }
  return median(sizes);
}

async function footerBytes({ table, file: { location, sizeBytes } }: Written): Promise<number> {
  return viewOf((await table.store.read(location, { start: sizeBytes - 8, end: sizeBytes }))!).getUint32(0, true);
}

async function askDuckDb(
  bench: Bench,
  folder: string,
  written: readonly Written[],
  queries: Record<string, Query>,
): Promise<DuckDbResults> {
  const texts = Object.entries(queries).map(([name, { conditions, columns = ['columns(*)'] }]) => {
    return [name, conditions.map((where) => `select max(${columns[0]}) from {table} where ${where}`)];
  });
  const files = written.map(({ file }) => file.location);
  return (await bench.lake()).call('layout.measure', { folder, files, queries: Object.fromEntries(texts) });
}
