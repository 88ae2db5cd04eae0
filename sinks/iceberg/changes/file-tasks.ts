import type { ColumnBatch } from '../../../core/columns/batch.ts';
import type { Field } from '../../../core/columns/types.ts';
import type { Task, TaskContext } from '../../../core/pipeline/compaction.ts';
import { retry } from '../../../core/retry.ts';
import type { Runtime } from '../../../core/runtime.ts';
import type { S3Settings } from '../../../core/storage/store.ts';
import { sumOf } from '../../../core/sum.ts';
import { DataFileReader, type TableFiles } from '../../../core/table/data-file-reader.ts';
import { findDeletedRows, type FileWithDeletes } from '../../../core/table/deletes.ts';
import { folderStore } from '../../../core/table/folder/folder.ts';
import { mergeFooterMetadata, type FooterMetadata } from '../../../core/table/footer-metadata.ts';
import type { DataFile, FileSettings, TableLayout } from '../../../core/table/layout.ts';
import { NAME_MAPPING } from '../../../core/table/properties.ts';
import type { TableState } from '../../../core/table/table.ts';
import type { Refill } from '../alter/columns.ts';
import { Refiller, restFieldOf, type JsonFormat } from '../alter/refill.ts';
import type { Work } from '../family.ts';
import { filterOfView } from '../views/feed.ts';
import { CompiledEdit, type Edit } from './edit.ts';
import { writeRows } from './write-rows.ts';

export const FILE_TASKS_URL = import.meta.url;

const ATTEMPTS = 4;
/** Of a task's memory. */
const WRITER_SHARE = 1 / 2;
const READER_SHARE = 1 / 8;

/** What a thread needs to read some of a table's files, and to write others. */
interface FilesInput extends Omit<TableFiles, 'store'> {
  s3: S3Settings | undefined;
  files: FileWithDeletes[];
  /** What the files are read as. */
  fields: readonly Field[];
  layout: TableLayout;
  settings: FileSettings;
}

export interface EditInput extends FilesInput {
  edit: Edit;
  nowMs: number;
}

export interface FillInput extends FilesInput {
  viewS3: S3Settings | undefined;
  /** A row must meet them all. */
  conditions: readonly string[];
}

export interface RefillInput extends FilesInput {
  refills: readonly Refill[];
  json: JsonFormat;
}

export interface Refilled {
  outputs: DataFile[];
  takenCount: number;
}

export interface Count {
  matchCount: number;
  /** Without those that delete files take away. */
  rowCount: number;
}

export function tableFilesOf(
  { specs, properties }: TableState,
  { s3 }: { s3?: S3Settings },
): Pick<FilesInput, 'specs' | 'nameMapping' | 's3'> {
  return { specs, nameMapping: properties[NAME_MAPPING], s3 };
}

/** Work on a file holds for as long as this stays the same. */
export function keyOf({ file, deletes }: FileWithDeletes): string {
  return JSON.stringify([file, ...deletes].map(({ location }) => location));
}

/** Runs one of the tasks below on each input, over the threads. After a failure, it stops the others and waits for them. */
export async function runFileTask<Input extends FilesInput, Output>(
  exportName: 'countMatches' | 'editFile' | 'fillView' | 'refillFile',
  inputs: readonly Input[],
  runtime: Runtime,
  { workers, onProgress, signal: stopping }: Work,
): Promise<Output[]> {
  const failed = new AbortController();
  const signal = AbortSignal.any([failed.signal, ...(stopping ? [stopping] : [])]);
  const bytesOf = ({ files }: Input): number => sumOf(files, ({ file }) => file.sizeBytes);
  const totalBytes = sumOf(inputs, bytesOf);
  let doneBytes = 0;
  const outputs: Output[] = [];
  const waiting = inputs.entries();
  const takeTurns = async (): Promise<void> => {
    for (const [index, input] of waiting) {
      const call = { moduleUrl: FILE_TASKS_URL, exportName, input, signal };
      outputs[index] = await retry(runtime, { attempts: ATTEMPTS, signal }, () => workers.run<Input, Output>(call));
      onProgress?.((doneBytes += bytesOf(input)), totalBytes);
    }
  };
  await Promise.all(Array.from({ length: workers.count }, () => takeTurns().catch((error) => failed.abort(error))));
  failed.signal.throwIfAborted();
  return outputs;
}

/** Reads only the columns of the condition. */
export const countMatches: Task<EditInput, Count> = async (input, context) => {
  const edit = new CompiledEdit(input.edit, input.fields, input.nowMs);
  const used = input.fields.filter(({ name }) => edit.condition.columnNames.has(name));
  const count = { matchCount: 0, rowCount: 0 };
  for await (const batch of readFiles(input, used.length > 0 ? used : input.fields.slice(0, 1), context)) {
    count.matchCount += edit.matches(batch).length;
    count.rowCount += batch.length;
  }
  return count;
};

export const editFile: Task<EditInput, DataFile[]> = (input, context) => {
  const edit = new CompiledEdit(input.edit, input.fields, input.nowMs);
  return copyFiles(input, input.s3, (batch) => edit.apply(batch), context);
};

export const fillView: Task<FillInput, DataFile[]> = async (input, context) => {
  const filters = await Promise.all(input.conditions.map((where) => filterOfView(where, input.fields)));
  return copyFiles(input, input.viewS3, (batch) => filters.reduce((rows, filter) => filter(rows), batch), context);
};

/** Undefined for a file that has nothing for the new columns. */
export const refillFile: Task<RefillInput, Refilled | undefined> = async (input, context) => {
  const refiller = await Refiller.open(input.fields, input.refills, input.json, context.runtime);
  const stored = { ...input, fields: refiller.storedFields };
  const isWanted =
    input.refills.some(({ replaces }) => replaces) ||
    (await refiller.wantsAny(readFiles(stored, [restFieldOf(stored.fields)!], context)));
  if (!isWanted) return undefined;
  const { location } = input.files[0].file;
  const outputs = await copyFiles(stored, input.s3, (batch) => refiller.apply(batch, location), context);
  return { outputs, takenCount: refiller.takenCount };
};

function copyFiles(
  input: FilesInput,
  outputS3: S3Settings | undefined,
  change: (batch: ColumnBatch) => ColumnBatch,
  context: TaskContext,
): Promise<DataFile[]> {
  const { runtime, memoryBytes } = context;
  const { fields, layout, settings } = input;
  let footer: FooterMetadata = {};
  const onOpen = (own: FooterMetadata): void => void (footer = mergeFooterMetadata([footer, own]));
  async function* changed(): AsyncGenerator<ColumnBatch> {
    for await (const batch of readFiles(input, fields, context, onOpen)) yield change(batch);
  }
  const memory = { bytes: memoryBytes * WRITER_SHARE };
  const store = runtime.store(outputS3);
  return writeRows(changed(), layout, { runtime, store, settings, memory, footerMetadata: () => footer });
}

async function* readFiles(
  { files, specs, nameMapping, s3, layout }: FilesInput,
  fields: readonly Field[],
  { runtime, memoryBytes, signal }: TaskContext,
  onOpen?: (footer: FooterMetadata) => void,
): AsyncGenerator<ColumnBatch> {
  const table = { store: folderStore(runtime.store(s3), () => layout.folder), specs, nameMapping };
  const fetchBytes = memoryBytes * READER_SHARE;
  const deleted = await findDeletedRows(table, files, fetchBytes);
  for (const { file } of files) {
    const reader = await DataFileReader.open(table, file);
    onOpen?.(reader.parquet.keyValues);
    for await (const batch of reader.read(fields, { deleted: deleted.get(file.location), fetchBytes })) {
      yield batch;
      await runtime.breathe();
      signal.throwIfAborted();
    }
  }
}
