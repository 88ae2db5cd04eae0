import { kindOf } from '../../core/errors.ts';
import type { Runtime } from '../../core/runtime.ts';
import { tableFilesOf, type TableFiles } from '../../core/table/data-file-reader.ts';
import type { DataFile } from '../../core/table/layout.ts';
import { parseDataFileName } from '../../core/table/names.ts';
import type { LiveFile, Table, TableState } from '../../core/table/table.ts';
import { SECOND_MS } from '../../core/units.ts';
import { forEachFile, rowGroupsOf } from './footers.ts';
import { keySpansOf, typedKeysOf } from './plan/key-spans.ts';
import { depthOf } from './plan/measures.ts';
import { claimsOrder, type SurveyedFile } from './plan/partitions.ts';

/** A run's name is the time of its newest row and a random part, so both outlive the snapshots that could tell. */
const RUN_TIME_DIGITS = 9;
const RUN_RANDOM_DIGITS = 7;
const HEX = 16;

/** One snapshot of a table, as the planner needs it. */
export interface Survey {
  state: TableState;
  tableFiles: TableFiles;
  files: SurveyedFile[];
}

/**
 * Works from the table as last loaded. It reads manifests only, so it takes no file to be unsorted yet. Files keep the
 * metrics of the layout's partition and sort columns alone.
 */
export async function surveyTable(table: Table, { spec, order } = table.layout()): Promise<Survey> {
  const { state, store } = table;
  const keyIds = new Set([...spec.fields, ...order.keys].map(({ sourceId }) => sourceId));
  const live = await table.liveFiles(state.currentSnapshot, keyIds);
  const nowMs = table.runtime.now();
  const committedMs = new Map(state.snapshots.map(({ id, timestampMs }) => [id, timestampMs]));
  return {
    state,
    tableFiles: tableFilesOf(store, state),
    files: live.map((own) => surveyFile(own, committedMs.get(own.snapshotId), nowMs)),
  };
}

export function newRunName(changedMs: number, runtime: Runtime): string {
  const time = Math.floor(changedMs / SECOND_MS).toString(HEX);
  return time.padStart(RUN_TIME_DIGITS, '0') + runtime.uuid().replaceAll('-', '').slice(-RUN_RANDOM_DIGITS);
}

function surveyFile({ file, deletes }: LiveFile, committedMs: number | undefined, nowMs: number): SurveyedFile {
  const { createdMs, run } = parseDataFileName(file.location) ?? {};
  const addedMs = committedMs ?? createdMs ?? 0;
  // Deletes keep coming to some tables. Counting from the last rewrite spaces out the next ones.
  const isRewritten = run !== undefined && deletes.length === 0;
  const changedMs = isRewritten ? Number.parseInt(run.slice(0, RUN_TIME_DIGITS), HEX) * SECOND_MS : addedMs;
  // Another machine's clock may be ahead.
  return { file, deletes, run, changedMs: Math.min(changedMs, nowMs), isUnsorted: false };
}

/** Decides which files that claim no order are worth sorting. It remembers, because that takes reading a footer. */
export class OrderChecker {
  #verdicts = new Map<string, boolean>();

  /** Under `full`, all of them are. Otherwise, those whose row groups overlap, since only that costs a query. */
  async mark({ state, tableFiles, files }: Survey, full: boolean): Promise<SurveyedFile[]> {
    const layout = state.layout();
    if (full) return files.map((own) => ({ ...own, isUnsorted: !claimsOrder(own.file, layout) }));
    const keys = typedKeysOf(layout);
    const nameOf = (file: DataFile): string => `${layout.order.id} ${file.location}`;
    const doubtful = files.map(({ file }) => file).filter((file) => !claimsOrder(file, layout));
    const verdicts = await forEachFile(doubtful, async (file): Promise<[string, boolean]> => {
      const known = this.#verdicts.get(nameOf(file));
      if (known !== undefined) return [nameOf(file), known];
      // A damaged file must not keep the rest of the table from being planned. Its own task reports it.
      const groups = await rowGroupsOf(tableFiles, file, keys).catch(unlessUnreadable);
      if (!groups) return [nameOf(file), true];
      const { spans } = keySpansOf(groups, keys, (group, key) => group.bounds[keys.indexOf(key)]);
      return [nameOf(file), depthOf(spans) > 1];
    });
    this.#verdicts = new Map(verdicts);
    return files.map((own) => (this.#verdicts.get(nameOf(own.file)) ? { ...own, isUnsorted: true } : own));
  }
}

function unlessUnreadable(error: unknown): undefined {
  if (kindOf(error) !== 'unreadable') throw error;
}
