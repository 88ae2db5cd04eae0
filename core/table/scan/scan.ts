import type { ColumnBatch } from '../../columns/batch.ts';
import { sliceBatch } from '../../columns/concat.ts';
import { takeBatch } from '../../columns/take.ts';
import type { Field } from '../../columns/types.ts';
import { VarveError } from '../../errors.ts';
import { compileCondition, matchingRows, type CompiledExpression } from '../../expression/compile.ts';
import type { ObjectStore } from '../../storage/store.ts';
import { MiB } from '../../units.ts';
import { DataFileReader, tableFilesOf, type TableFiles } from '../data-file-reader.ts';
import { findDeletedRows } from '../deletes.ts';
import type { DataFile } from '../layout.ts';
import { allFields } from '../schema.ts';
import type { Snapshot, Table, TableState } from '../table.ts';
import { fieldsAt } from '../time-travel.ts';
import { chooseColumns, type Chosen } from './columns.ts';
import { planFile, type GroupPlan } from './file-plan.ts';
import { filesThatMayMatch } from './files.ts';
import { count, emptyReport, type ScanReport } from './report.ts';
import { amountOfFile } from './sizes.ts';
import { TableBounds } from './table-bounds.ts';

export interface ScanOptions {
  /** A SQL condition. */
  where?: string;
  /** Names, with dots for the members of structs. All columns by default. */
  columns?: readonly string[];
  limit?: number;
  /** Read this snapshot, with the columns that the table had then. */
  snapshot?: Snapshot;
  /** False reads every row and trusts no statistics. */
  prune?: boolean;
}

interface FilePlan {
  reader: DataFileReader;
  groups: GroupPlan[];
}

const MAX_FILES_AHEAD = 8;
const DELETES_MEMORY_BYTES = 128 * MiB;

/** One pass over the rows of a table that match a condition. A mistake in the options throws `config` at once. */
export class Scan {
  /** Of the batches. */
  readonly fields: readonly Field[];
  readonly report: ScanReport;
  private readonly table: Table;
  private readonly state: TableState;
  private readonly snapshot: Snapshot | undefined;
  private readonly limit: number;
  private readonly nowMs: number;
  private readonly condition: CompiledExpression | undefined;
  private readonly prunes: boolean;
  private readonly chosen: Chosen;
  private readonly bounds: TableBounds;
  private readonly files: TableFiles;

  constructor(table: Table, { where, columns, limit = Infinity, snapshot, prune = true }: ScanOptions = {}) {
    if (limit < 0 || Math.floor(limit) !== limit) {
      throw new VarveError('config', `the limit is ${limit}`, { fix: 'give a whole number of rows, such as 10' });
    }
    const { state } = table;
    const fields = snapshot ? fieldsAt(state, snapshot) : state.layout().fields;
    this.table = table;
    this.state = state;
    this.snapshot = snapshot ?? state.currentSnapshot;
    this.limit = limit;
    this.nowMs = table.runtime.now();
    this.condition = where === undefined ? undefined : compileCondition(where, fields, this.nowMs);
    this.prunes = prune;
    this.chosen = chooseColumns(fields, columns, this.condition?.columnNames);
    this.fields = this.chosen.fields;
    this.bounds = new TableBounds(state, fields);
    this.report = emptyReport(this.snapshot?.id);
    const store = counting(table.store, this.report.fetched);
    this.files = tableFilesOf(store, state);
  }

  /** File by file, oldest first. No batch is empty. */
  async *batches(): AsyncGenerator<ColumnBatch> {
    const { report, limit } = this;
    if (limit === 0) return;
    for await (const candidates of this.candidates()) {
      const batch = this.matching(candidates);
      const length = Math.min(batch.length, limit - report.rowsReturned);
      report.rowsReturned += length;
      if (length > 0) yield length < batch.length ? sliceBatch(batch, 0, length) : batch;
      if (report.rowsReturned === limit) return;
    }
  }

  private matching(batch: ColumnBatch): ColumnBatch {
    const rows = this.condition && matchingRows(this.condition, batch, { nowMs: this.nowMs });
    const shown = this.chosen.select(batch);
    return rows && rows.length < batch.length ? takeBatch(shown, rows) : shown;
  }

  private async *candidates(): AsyncGenerator<ColumnBatch> {
    const { state, snapshot, bounds, report } = this;
    const condition = this.prunes ? this.condition : undefined;
    const tested = this.chosen.readFields.filter(({ name }) => condition?.columnNames.has(name));
    const metricIds = new Set(allFields(tested).map(({ field }) => field.id!));
    const search = { state, snapshot, bounds, condition, metricIds, report };
    const live = await filesThatMayMatch(this.table.manifests, search);
    const deletedRows = await findDeletedRows(this.files, live, DELETES_MEMORY_BYTES);
    // Whatever is never reached counts as saved by the limit.
    for (const { file } of live) count(report.skipped.limit, amountOfFile(file));

    for await (const { reader, groups } of ahead(live, ({ file }) => this.plan(file, condition))) {
      const deleted = deletedRows.get(reader.file.location);
      for (const { index, ranges, amount } of groups) {
        count(report.skipped.limit, amount, -1);
        count(report.read, amount);
        for (const rows of ranges) yield* reader.readRowGroup(index, this.chosen.readFields, { rows, deleted });
      }
    }
  }

  private async plan(file: DataFile, condition: CompiledExpression | undefined): Promise<FilePlan> {
    const { skipped, read } = this.report;
    const reader = await DataFileReader.open(this.files, file);
    const groups = await planFile(reader, {
      fields: this.chosen.readFields,
      filter: condition && { condition, ofFile: this.bounds.ofFile(file) },
      onSkip: (step, amount) => count(skipped[step], amount),
    });
    read.files++;
    count(skipped.limit, amountOfFile(file), -1);
    for (const { amount } of groups) count(skipped.limit, amount);
    return { reader, groups };
  }
}

/** Results in order. It works further ahead as more are wanted, so a scan that stops early has wasted little. */
async function* ahead<Item, Result>(
  items: readonly Item[],
  prepare: (item: Item) => Promise<Result>,
): AsyncGenerator<Result> {
  const started: Promise<Result>[] = [];
  try {
    for (let done = 0; done < items.length; done++) {
      const end = Math.min(done + Math.min(done + 1, MAX_FILES_AHEAD), items.length);
      while (done + started.length < end) {
        const result = prepare(items[done + started.length]);
        // A failure is thrown when its turn comes.
        result.catch(() => {});
        started.push(result);
      }
      yield await started.shift()!;
    }
  } finally {
    await Promise.allSettled(started);
  }
}

/** Reading a file of known size needs nothing of a store but `read`. */
function counting(store: ObjectStore, fetched: ScanReport['fetched']): ObjectStore {
  const read: ObjectStore['read'] = async (location, range) => {
    const bytes = await store.read(location, range);
    fetched.requests++;
    fetched.bytes += bytes?.length ?? 0;
    return bytes;
  };
  return Object.assign(Object.create(store), { read });
}
