// A table of many small files, as a pipeline leaves it that has run for a long time with no compaction.
import assert from 'node:assert/strict';
import { link, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { TableRound } from '../../cli/output/compact-report.ts';
import type { Field } from '../../core/columns/types.ts';
import { batchOf } from '../../core/columns/values.ts';
import { nodeRuntime } from '../../core/node-runtime.ts';
import type { RunSummary } from '../../core/pipeline/summary.ts';
import type { Runtime } from '../../core/runtime.ts';
import { canonicalLocation } from '../../core/storage/locations.ts';
import { DataFileWriter } from '../../core/table/data-file-writer.ts';
import { DEFAULT_FILE_SETTINGS } from '../../core/table/file-settings.ts';
import type { DataFile } from '../../core/table/layout.ts';
import { newDataFileLocation } from '../../core/table/names.ts';
import { partitionPath } from '../../core/table/partitioning.ts';
import type { ScanReport } from '../../core/table/scan/report.ts';
import { Table } from '../../core/table/table.ts';
import { DAY_MS } from '../../core/units.ts';
import { varve, writePipeline, type Dimension } from './dimension.ts';

const FILES_PER_DAY = 100;
const ROWS_PER_FILE = 10;
const FIRST_DAY = Date.UTC(2020, 0) / DAY_MS;
/** Old enough for upkeep to look for orphans among the files, and to expire their snapshots. */
const AGE_MS = 7 * DAY_MS;
const NUMBERS = Array.from({ length: 19 }, (_, index) => `n${index}`);
const FIELDS: Field[] = [
  { name: 'ts', type: { kind: 'timestamp' }, required: false },
  ...NUMBERS.map((name): Field => ({ name, type: { kind: 'long' }, required: false })),
];

export const tableFiles: Dimension = {
  usual: 10_000,
  async measure(fileCount, folder) {
    await makeTable(join(folder, 'table'), fileCount / FILES_PER_DAY);
    await writeFile(join(folder, 'one.jsonl'), '{"ts":"2026-01-01T00:00:00Z","n0":1}\n');
    const file = await writePipeline(folder, { source: { paths: 'one.jsonl' }, sink: { table: 'table' } });
    const commit = await varve<RunSummary>('run', file);
    assert.equal(commit.result.rowCount, 1);
    const plan = await varve('compact', file, '--dry-run');
    const inspect = await varve('inspect', file);
    // These list every file, and then read a hundredth of them.
    const touched = fileCount / 100;
    const scan = await varve<ScanReport>('scan', file, '--limit', String(touched * ROWS_PER_FILE), '--explain');
    assert.equal(scan.result.rowsReturned, touched * ROWS_PER_FILE);
    const until = new Date((FIRST_DAY + touched / FILES_PER_DAY) * DAY_MS).toISOString();
    const compact = await varve<{ tables: TableRound[] }>('compact', file, '--where', `ts < '${until}'`);
    assert.equal(compact.result.tables[0].compaction?.filesIn, touched);
    return { commit, plan, inspect, scan, 'compact, upkeep': compact };
  },
};

/** One commit for each day. */
async function makeTable(location: string, dayCount: number): Promise<void> {
  const runtime: Runtime = { ...nodeRuntime(), now: () => Date.now() - AGE_MS };
  const table = await Table.openOrCreate(
    { location },
    { runtime },
    {
      fields: FIELDS,
      partitionBy: [{ column: 'ts', transform: { kind: 'day' } }],
      sortBy: [{ column: 'ts', transform: { kind: 'identity' }, descending: false, nullsFirst: true }],
    },
  );
  for (let day = FIRST_DAY; day < FIRST_DAY + dayCount; day++) {
    const added = await filesOfDay(table, day);
    await table.commit((draft) => draft.addSnapshot({ operation: 'append', added }));
  }
}

/** Links to one file, which spares the disk. */
async function filesOfDay(table: Table, day: number): Promise<DataFile[]> {
  const { runtime, store } = table;
  const layout = table.layout();
  const rows = Array.from({ length: ROWS_PER_FILE }, (_, row) => ({
    ts: BigInt(day * DAY_MS + row) * 1000n,
    ...Object.fromEntries(NUMBERS.map((name, index) => [name, BigInt(day * index + row)])),
  }));
  const settings = DEFAULT_FILE_SETTINGS;
  const writer = new DataFileWriter({ runtime, store, layout, partition: [day], settings, footerMetadata: () => ({}) });
  await writer.write(batchOf(layout.fields, rows));
  const files = await writer.finish();
  while (files.length < FILES_PER_DAY) {
    const location = newDataFileLocation(layout, partitionPath(layout, [day]), runtime);
    await link(canonicalLocation(files[0].location), canonicalLocation(location));
    files.push({ ...files[0], location });
  }
  return files;
}
