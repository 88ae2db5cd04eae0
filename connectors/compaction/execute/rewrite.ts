import { VarveError } from '../../../core/errors.ts';
import { mapInParallel } from '../../../core/parallel.ts';
import { DictionaryPool } from '../../../core/parquet/read/dictionary-pool.ts';
import { preloadStoreFor } from '../../../core/storage/open.ts';
import type { ObjectStore } from '../../../core/storage/store.ts';
import { sumOf } from '../../../core/sum.ts';
import type { Task, TaskContext } from '../../../core/pipeline/compaction.ts';
import { countLeaves } from '../../../core/pipeline/learn.ts';
import type { TableFiles } from '../../../core/table/data-file-reader.ts';
import { findDeletedRows } from '../../../core/table/deletes.ts';
import { folderStore } from '../../../core/table/folder/folder.ts';
import { mergeFooterMetadata } from '../../../core/table/footer-metadata.ts';
import type { DataFile, PartitionValues } from '../../../core/table/layout.ts';
import { partitionKey } from '../../../core/table/partitioning.ts';
import { MiB } from '../../../core/units.ts';
import { budgetOf } from './budget.ts';
import { Inputs, type FileRows } from './inputs.ts';
import type { Job } from './job.ts';
import { MergeOrder } from './keys.ts';
import { Merger } from './merge.ts';
import { Output } from './output.ts';
import { mergeChains } from './passes.ts';
import { stretchesOf } from './runs.ts';
import { sortIntoRuns } from './sorting.ts';
import { SpillFolder } from './spill-folder.ts';
import { Spiller } from './spill.ts';
import { Stager } from './staging.ts';
import type { RewriteInput, RewriteOutput } from './types.ts';

export const REWRITE_MODULE_URL = import.meta.url;

const SCAN_BYTES_PER_FILE = 24 * MiB;
const MAX_SCANS_AT_ONCE = 8;

/** Lets a thread load this module, and the client for a table's store, while it has nothing else to do. */
export const prepareToRewrite: Task<string, void> = (tableLocation) => preloadStoreFor(tableLocation);

/** Rewrites data files as one sorted run, in fixed memory. It commits nothing, and if it fails it leaves nothing. */
export const rewriteFiles: Task<RewriteInput, RewriteOutput> = async (input, context) => {
  const job = jobOf(input, context);
  const { runtime, layout, settings, partition, budget } = job;
  const store = folderStore(runtime.store(input.s3), () => layout.folder);
  const folder = new SpillFolder(job, store, input.spill);
  const stager = new Stager(job, folder);
  const found = await findRows(job, store, stager, input);
  const rowsRead = sumOf(found, (rows) => rows.rowsRead);
  const rowsDeleted = sumOf(found, (rows) => rows.rowsDeleted);
  const footers = found.filter((rows) => rows.rowsRead > 0).map((rows) => rows.metadata);
  const metadata = { ...mergeFooterMetadata(footers), ...settings.metadata };
  const output = new Output({
    runtime,
    store,
    layout,
    settings,
    partition,
    run: input.run,
    footerMetadata: () => metadata,
  });
  const spiller = new Spiller(job, folder);
  let rowsDone = rowsDeleted;
  let rowGroupsCopied = 0;
  const advance = (rowCount: number): Promise<void> => {
    context.progress((rowsDone += rowCount));
    return job.pause();
  };

  try {
    const sorted = await sortIntoRuns(
      job,
      found.flatMap((rows) => rows.unsorted),
      spiller,
    );
    const merger = new Merger(layout.fields, job.order, budget.gatherBytes);
    for (const stretch of stretchesOf([...found.flatMap((rows) => rows.runs), ...sorted.runs], job.order)) {
      if ('copy' in stretch) {
        const group = await stretch.copy();
        await output.copy(group);
        rowGroupsCopied++;
        await advance(group.rowCount);
        continue;
      }
      for await (const piece of mergeChains(stretch.chains, budget.readBytes - sorted.heldBytes, merger, spiller)) {
        await output.write(piece);
        await advance((piece.rows ?? piece.batch).length);
      }
    }
    await output.finish();
    checkOutput(job, output.files, rowsRead - rowsDeleted);
    return { files: output.files, rowsRead, rowsDeleted, rowGroupsCopied, bytesSpilled: spiller.bytesWritten };
  } catch (error) {
    await output.discard();
    throw error;
  } finally {
    await stager.stop();
    await folder.close();
  }
};

function jobOf(input: RewriteInput, { runtime, memoryBytes, signal, setAside }: TaskContext): Job {
  const { layout, range } = input;
  if (range && layout.order.keys.length === 0 && (range.from ?? range.to) !== undefined) {
    throw new VarveError('internal', 'a table with no sort order cannot be rewritten by key range');
  }
  const budget = budgetOf(memoryBytes, input.settings, countLeaves(layout.fields));
  setAside?.(budget.columnBytes);
  const partition = sharedPartitionOf(input);
  return {
    runtime,
    layout,
    partition,
    budget,
    dictionaries: new DictionaryPool(budget.dictionaryBytes),
    settings: { ...input.settings, rowGroupBytes: budget.rowGroupBytes },
    order: new MergeOrder(layout, partition !== undefined, range),
    async pause() {
      await runtime.breathe();
      signal.throwIfAborted();
    },
  };
}

function sharedPartitionOf({ layout: { spec }, files }: RewriteInput): PartitionValues | undefined {
  if (spec.fields.length === 0) return [];
  const keys = new Set(files.map(({ file }) => (file.specId === spec.id ? partitionKey(file.partition) : undefined)));
  return keys.size === 1 && !keys.has(undefined) ? files[0].file.partition : undefined;
}

async function findRows(
  job: Job,
  store: ObjectStore,
  stager: Stager,
  { files, specs, nameMapping }: RewriteInput,
): Promise<FileRows[]> {
  const table: TableFiles = { store, specs, nameMapping };
  const deleted = await findDeletedRows(table, files, job.budget.deleteBytes);
  const inputs = new Inputs(job, table, stager);
  const concurrency = Math.min(Math.ceil(job.budget.readBytes / SCAN_BYTES_PER_FILE), MAX_SCANS_AT_ONCE);
  return mapInParallel(files, concurrency, ({ file }) => inputs.rowsOf(file, deleted.get(file.location)));
}

function checkOutput({ layout: { order } }: Job, files: readonly DataFile[], rowCount: number): void {
  const written = sumOf(files, (file) => file.rowCount);
  if (written !== rowCount)
    throw new VarveError('internal', `compaction wrote ${written} rows in place of ${rowCount}`);
  const unsorted = order.keys.length > 0 && files.find((file) => file.sortOrderId !== order.id);
  if (unsorted) throw new VarveError('internal', `compaction wrote ${unsorted.location} out of order`);
}
