// What sort order, row-group size and encodings cost and save: node bench/layout.ts [ROWS]
// It needs the Python environment that `npm test` installs.
import { execFileSync } from 'node:child_process';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { viewOf } from '../core/columns/batch.ts';
import { sortBy } from '../core/config/table-terms.ts';
import { nodeRuntime } from '../core/node-runtime.ts';
import { sumOf } from '../core/sum.ts';
import { DataFileWriter } from '../core/table/data-file-writer.ts';
import { DEFAULT_FILE_SETTINGS } from '../core/table/file-settings.ts';
import type { DataFile, FileSettings } from '../core/table/layout.ts';
import { Scan } from '../core/table/scan/scan.ts';
import { Table } from '../core/table/table.ts';
import { DAY_MS, formatBytes, formatCount, GiB, HOUR_MS, MiB } from '../core/units.ts';
import { PYTHON } from '../scripts/services/install.ts';
import { IcebergSink } from '../sinks/iceberg/committer.ts';
import { icebergOptions } from '../sinks/iceberg/options.ts';
import { declareViews } from '../sinks/iceberg/views/declare.ts';
import { METRIC_FIELDS, Metrics, START_MS } from './data/metrics.ts';
import { median } from './median.ts';

const ROW_GROUP_SIZES = [1, 4, 16, 64].map((size) => size * MiB);
const REPEATS = 7;
const VARVE = join(import.meta.dirname, '../bin/varve.js');

const rowCount = Number(process.argv[2] ?? 3_000_000);
const runtime = nodeRuntime();
const metrics = new Metrics(rowCount);

/** Evenly spaced, as any one range depends on where the groups happen to be cut. */
function rangesOf(lengthMs: number): string[] {
  return Array.from({ length: REPEATS }, (_, repeat) => {
    const fromMs = START_MS + Math.floor(((repeat + 0.5) / REPEATS) * Math.max(rowCount - lengthMs / 1000, 0)) * 1000;
    return `ts >= '${new Date(fromMs).toISOString()}' and ts < '${new Date(fromMs + lengthMs).toISOString()}'`;
  });
}

const hosts = Array.from({ length: REPEATS }, (_, repeat) => `host = 'host-${10 + repeat * 5}'`);
const QUERIES: Record<string, { conditions: string[]; columns?: string[] }> = {
  'one hour': { conditions: rangesOf(HOUR_MS) },
  '7 days of a gauge': { conditions: rangesOf(7 * DAY_MS), columns: ['gauge_7'] },
  'one host': { conditions: hosts },
};

interface Written {
  table: Table;
  file: DataFile;
}

/** One sorted file, as compaction leaves it. */
async function write(location: string, given: Partial<FileSettings> = {}): Promise<Written> {
  const keys = sortBy.parse(['ts']);
  const table = await Table.openOrCreate({ location }, { runtime }, { fields: METRIC_FIELDS, sortBy: keys });
  const layout = table.layout();
  const settings = { ...DEFAULT_FILE_SETTINGS, fileBytes: 64 * GiB, rowGroupMaxRows: rowCount, ...given };
  const { store } = table;
  const writer = new DataFileWriter({ runtime, store, layout, partition: [], settings, footerMetadata: () => ({}) });
  for (const batch of metrics.batches(layout.fields)) await writer.write(batch);
  const added = await writer.finish();
  await table.commit((draft) => draft.addSnapshot({ operation: 'append', added }));
  return { table, file: added[0] };
}

/** Filled from the main table and compacted, as a view that is added later is. */
async function viewByHost(main: Table, location: string): Promise<Table> {
  const options = icebergOptions.parse({ table: main.location, views: [{ table: location, sort_by: ['host', 'ts'] }] });
  const sink = new IcebergSink(options, { pipelineName: 'layout', folder: tmpdir(), runtime, emit() {} });
  await declareViews((await sink.family())!);
  execFileSync(process.execPath, [VARVE, 'views', main.location, 'rebuild', location]);
  execFileSync(process.execPath, [VARVE, 'compact', main.location, '--full']);
  return Table.open({ location }, { runtime });
}

async function bytesFetched(table: Table, { conditions, columns }: (typeof QUERIES)[string]): Promise<string> {
  const sizes: number[] = [];
  for (const where of conditions) {
    const scan = new Scan(table, { where, columns });
    for await (const _ of scan.batches());
    sizes.push(scan.report.fetched.bytes);
  }
  return formatBytes(median(sizes));
}

async function footerBytes({ table, file: { location, sizeBytes } }: Written): Promise<number> {
  return viewOf((await table.store.read(location, { start: sizeBytes - 8, end: sizeBytes }))!).getUint32(0, true);
}

interface DuckDbResults {
  version: string;
  /** For each file, by query. */
  times: Record<string, number>[];
  sizes: { v1: number; v2: number };
}

function askDuckDb(folder: string, written: readonly Written[]): DuckDbResults {
  const queries = Object.entries(QUERIES).map(([name, { conditions, columns = ['columns(*)'] }]) => {
    return [name, conditions.map((where) => `select max(${columns[0]}) from {table} where ${where}`)];
  });
  const request = { folder, files: written.map(({ file }) => file.location), queries: Object.fromEntries(queries) };
  const reply = execFileSync(PYTHON, ['-B', join(import.meta.dirname, 'layout.py'), JSON.stringify(request)]);
  return JSON.parse(reply.toString());
}

const folder = await mkdtemp(join(tmpdir(), 'varve-layout-'));
try {
  const sized: Written[] = [];
  for (const size of ROW_GROUP_SIZES) sized.push(await write(join(folder, `${size}`), { rowGroupBytes: size }));
  const main = sized[ROW_GROUP_SIZES.indexOf(DEFAULT_FILE_SETTINGS.rowGroupBytes)];
  const byHost = await viewByHost(main.table, join(folder, 'by-host'));
  const modern = await write(join(folder, 'modern'), { encodings: 'modern' });

  console.log(`${formatCount(rowCount, 'row')}. Bytes that a scan fetches, as the median of ${REPEATS}:`);
  const fetched = [
    {
      query: 'the whole file',
      'by ts': formatBytes(main.file.sizeBytes),
      'by host, ts': formatBytes(sumOf(await byHost.liveFiles(), ({ file }) => file.sizeBytes)),
    },
  ];
  for (const [query, asked] of Object.entries(QUERIES)) {
    fetched.push({
      query,
      'by ts': await bytesFetched(main.table, asked),
      'by host, ts': await bytesFetched(byHost, asked),
    });
  }
  console.table(fetched);

  const duckDb = askDuckDb(folder, sized);
  console.log(`Row-group sizes, with the median CPU milliseconds of DuckDB ${duckDb.version} on one thread:`);
  const rows = sized.map(async (written, at) => ({
    'row group': formatBytes(ROW_GROUP_SIZES[at]),
    groups: written.file.splitOffsets!.length,
    file: formatBytes(written.file.sizeBytes),
    footer: formatBytes(await footerBytes(written)),
    ...Object.fromEntries(Object.entries(duckDb.times[at]).map(([name, ms]) => [name, Number(ms.toFixed(1))])),
  }));
  console.table(await Promise.all(rows));

  const sizes = {
    varve: main.file.sizeBytes,
    'varve, modern': modern.file.sizeBytes,
    DuckDB: duckDb.sizes.v1,
    'DuckDB, v2': duckDb.sizes.v2,
  };
  console.table(
    Object.entries(sizes).map(([writer, bytes]) => ({ writer, 'file with zstd': formatBytes(bytes), bytes })),
  );
} finally {
  await rm(folder, { recursive: true });
}
