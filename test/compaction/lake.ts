import { spawn } from 'node:child_process';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { builtInComponents } from '../../components.ts';
import { Caps } from '../../connectors/compaction/caps.ts';
import { tieredPolicy } from '../../connectors/compaction/plan/tiered-policy.ts';
import { compactTable, type RoundRequest } from '../../connectors/compaction/round.ts';
import { surveyTable } from '../../connectors/compaction/survey.ts';
import { takeBatch } from '../../core/columns/take.ts';
import type { Field } from '../../core/columns/types.ts';
import { batchOf, rowsOf, type Row } from '../../core/columns/values.ts';
import { loadPipeline } from '../../core/config/load.ts';
import { nodeRuntime } from '../../core/node-runtime.ts';
import { contextOf } from '../../core/pipeline/ends.ts';
import { openWorkers } from '../../core/pipeline/workers.ts';
import { DataFileReader } from '../../core/table/data-file-reader.ts';
import { DataFileWriter } from '../../core/table/data-file-writer.ts';
import { DEFAULT_FILE_SETTINGS } from '../../core/table/file-settings.ts';
import { splitByPartition } from '../../core/table/partitioning.ts';
import { Table } from '../../core/table/table.ts';
import { folderWith } from '../support/files.ts';

export const column = (name, kind) => ({ name, type: { kind }, required: false }) as Field;
const FIELDS = [column('id', 'long'), column('key', 'long'), column('shop', 'int'), column('text', 'string')];
export const range = (length: number, from = 0) => Array.from({ length }, (_, index) => from + index);

/** Rows of about 10 stored bytes each. */
export function rowsWith(ids: number[], keyOf = (id: number): number | null => id, shops = 1): Row[] {
  return ids.map((id) => {
    const key = keyOf(id);
    const text = `https://example.com/items/${(Math.imul(id + 1, 2654435761) >>> 0).toString(36)}`;
    return { id: BigInt(id), key: key === null ? null : BigInt(key), shop: id % shops, text };
  });
}

/** A real table with its sink and a pool of two lanes on this thread. By default it lies in a folder. */
export async function openLake({
  sink: sinkOptions = {},
  compaction = {},
  fields = FIELDS,
  runtime = nodeRuntime(),
}: any = {}) {
  const folder = folderWith();
  const config = {
    name: 'test',
    sink: { table: join(folder, 'table'), sort_by: ['key'], ...sinkOptions },
    compaction,
    limits: { threads: 2 },
  };
  const pipeline = await loadPipeline(config, { components: builtInComponents, tableOnly: true, folder });
  const { table: location, catalog, sort_by: sortBy, partition_by: partitionBy } = pipeline.sink.options as any;
  const reference = catalog ? { catalog, name: location } : { location };
  const table = await Table.openOrCreate(reference, { runtime }, { fields, sortBy, partitionBy });
  const events: any[] = [];
  const context = contextOf(pipeline, { runtime, emit: (event) => events.push(event) });
  const sink: any = await pipeline.sink.definition.open(pipeline.sink.options, context);
  const pool = openWorkers({ runtime, limits: pipeline.limits, inProcess: true });
  onTestFinished(async () => void (await Promise.all([pool.close(), sink.close()])));
  const file = join(folder, 'pipeline.yaml');
  await nodeRuntime()
    .store()
    .put(file, Buffer.from(JSON.stringify(config)));

  /** The parts that were handed to the lanes. */
  const calls: any[] = [];
  /** `around` stands between a round and its lanes, where a test can act while a merge is under way. */
  const contextWith = (around = (run, _input) => run(), signal = new AbortController().signal) => {
    const run = (call) => (calls.push(call.input), around(() => pool.run(call), call.input));
    const workers = { count: pool.count, taskMemoryBytes: pool.taskMemoryBytes, run };
    return { ...context, sink, limits: pipeline.limits, workers, signal };
  };
  const options = pipeline.compaction!.options as any;

  async function compact({ around, ...request }: Partial<RoundRequest> & { around?: any } = {}) {
    const [target] = await sink.tables();
    const defaults = { options, policy: tieredPolicy, caps: new Caps(runtime), full: true };
    return compactTable(target, { ...defaults, ...request }, contextWith(around));
  }

  /** Commits the rows as one file for each partition. */
  async function append(rows: Row[], { sorted = true, ...settings }: any = {}) {
    const layout = table.layout();
    const batch = batchOf(layout.fields, rows);
    const added = [];
    for (const { partition, rows: order } of splitByPartition(layout, batch)) {
      const how = { settings: { ...DEFAULT_FILE_SETTINGS, ...settings }, footerMetadata: () => ({}) };
      const writer = new DataFileWriter({ runtime, store: table.store, layout, partition, ...how });
      await writer.write(takeBatch(batch, sorted ? order : order.toSorted()));
      added.push(...(await writer.finish()));
    }
    await table.commit((draft) => draft.addSnapshot({ operation: 'append', added }));
    return added;
  }

  async function files() {
    await table.refresh();
    const survey = await surveyTable(table);
    const read = async ({ file }) => {
      const batches = (await DataFileReader.open(survey.tableFiles, file)).read(table.layout().fields);
      return { file, rows: (await Array.fromAsync(batches)).flatMap(rowsOf) as any[] };
    };
    return Promise.all(survey.files.map(read));
  }

  const ids = async () => (await files()).flatMap(({ rows }) => rows.map(({ id }) => Number(id))).sort((a, b) => a - b);
  const storedFiles = () => Array.fromAsync(table.store.list(`${table.state.dataLocation}/`));
  return { folder, file, table, options, events, calls, contextWith, compact, append, files, ids, storedFiles };
}

/** Starts the real command. */
export function startVarve(...args: string[]) {
  const child = spawn(process.execPath, [join(import.meta.dirname, '../../bin/varve.js'), ...args]);
  onTestFinished(() => void child.kill('SIGKILL'));
  const seen = { stdout: '', stderr: '' };
  child.stdout.setEncoding('utf8').on('data', (text) => (seen.stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text) => (seen.stderr += text));
  const ended = new Promise<typeof seen & { code: number | null }>((resolve) =>
    child.on('close', (code) => resolve({ ...seen, code })),
  );
  return { child, ended };
}

export const varve = (...args: string[]) => startVarve(...args).ended;
