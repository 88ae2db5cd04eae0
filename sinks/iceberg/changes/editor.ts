import type { Field } from '../../../core/columns/types.ts';
import { VarveError } from '../../../core/errors.ts';
import { judge } from '../../../core/expression/judge.ts';
import { retry } from '../../../core/retry.ts';
import type { FileWithDeletes } from '../../../core/table/deletes.ts';
import type { DataFile, TableLayout } from '../../../core/table/layout.ts';
import { Lease } from '../../../core/table/lease.ts';
import { TableBounds } from '../../../core/table/scan/table-bounds.ts';
import type { Draft, Table, TableState } from '../../../core/table/table.ts';
import type { Family, Work } from '../family.ts';
import { CompiledEdit, type Edit } from './edit.ts';
import { keyOf, runFileTask, tableFilesOf, type Count, type EditInput } from './file-tasks.ts';
import { checkRowCount } from './write-rows.ts';

const MAX_ROUNDS = 20;
const READ_ATTEMPTS = 4;
/** A route lacks the columns for which its rows had no value. They read as null under ids that no file has. */
const FIRST_UNUSED_ID = 2 ** 30;

export interface EditorOptions {
  /** In place of the table's own. */
  layout?: TableLayout;
  /** Edited as if the table listed them. */
  alsoFiles?: readonly DataFile[];
}

/** A file that holds rows to change. */
export interface Match extends FileWithDeletes, Count {
  /** Nothing of it is left, so it needs no rewriting. */
  isDropped: boolean;
}

export interface Swap {
  matches: readonly Match[];
  removed: readonly DataFile[];
  added: readonly DataFile[];
  /** By added file, the one that it was made from. */
  origins: ReadonlyMap<DataFile, DataFile>;
}

export interface EditSteps {
  /** More slow work, done under the lease. */
  prepare?(): Promise<void>;
  /** Puts the swap into the commit. */
  apply(draft: Draft, swap: Swap): void | Promise<void>;
}

/** Deletes or updates a table's rows by copy-on-write. It remembers each file, so a conflict costs only those that were replaced. */
export class RowEditor {
  private readonly family: Family;
  private readonly table: Table;
  private readonly edit: Edit;
  private readonly work: Work;
  private readonly options: EditorOptions;
  private readonly nowMs: number;
  private readonly counts = new Map<string, Count>();
  private readonly outputs = new Map<string, DataFile[]>();
  private fields: readonly Field[] = [];

  constructor(family: Family, table: Table, edit: Edit, work: Work, options: EditorOptions = {}) {
    this.family = family;
    this.table = table;
    this.edit = edit;
    this.work = work;
    this.options = options;
    this.nowMs = table.runtime.now();
  }

  /** Reads only the files that their bounds leave in doubt. */
  async findMatches(state: TableState): Promise<Match[]> {
    this.adoptFields(state);
    const { condition } = new CompiledEdit(this.edit, this.fields, this.nowMs);
    const bounds = new TableBounds(state, this.fields);
    const live = state.currentSnapshot ? await this.table.liveFiles(state.currentSnapshot) : [];
    const candidates: FileWithDeletes[] = [];
    for (const { file, deletes } of [
      ...live,
      ...(this.options.alsoFiles ?? []).map((own) => ({ file: own, deletes: [] })),
    ]) {
      const verdict = judge(condition, bounds.ofFile(file));
      if (verdict !== 'none') candidates.push({ file, deletes });
      if (verdict === 'all' && deletes.length === 0)
        this.counts.set(keyOf({ file, deletes }), { matchCount: file.rowCount, rowCount: file.rowCount });
    }
    await this.runOnNew('countMatches', state, candidates, this.counts);
    return candidates.flatMap((input) => {
      const count = this.counts.get(keyOf(input))!;
      const isDropped = !this.edit.set && count.matchCount === count.rowCount;
      return count.matchCount > 0 ? { ...input, ...count, isDropped } : [];
    });
  }

  /** Makes the edit in one commit. The slow work is done outside it, where it holds up no other commit. */
  async commit({ prepare, apply }: EditSteps): Promise<Swap> {
    const { table } = this;
    const lease = new Lease(table);
    const patiently = <T>(step: () => Promise<T>): Promise<T> =>
      retry(table.runtime, { attempts: READ_ATTEMPTS, signal: this.work.signal }, step);
    try {
      for (let round = 0; round < MAX_ROUNDS; round++) {
        const state = await patiently(() => table.refresh());
        const matches = await patiently(() => this.findMatches(state));
        if (round > 0 || prepare || matches.some(({ isDropped }) => !isDropped)) await lease.take();
        await prepare?.();
        const origins = await this.rewrite(state, matches);
        const swap = { matches, origins, removed: matches.map(({ file }) => file), added: [...origins.keys()] };
        const land = async (draft: Draft): Promise<boolean> => {
          if (!hasOnlyGrown(state, draft.base)) return false;
          await apply(draft, swap);
          lease.releaseIn(draft);
          return true;
        };
        if ((await table.commit(land, { signal: this.work.signal })).result) return swap;
      }
      throw new VarveError('unavailable', `other writers keep replacing the files of ${table.name}`, {
        fix: 'try again when they are done: nothing was changed',
      });
    } finally {
      await lease.end();
    }
  }

  private async rewrite(state: TableState, matches: readonly Match[]): Promise<Swap['origins']> {
    const kept = matches.filter(({ isDropped }) => !isDropped);
    await this.runOnNew('editFile', state, kept, this.outputs);
    const origins = new Map<DataFile, DataFile>();
    for (const match of kept) {
      const files = this.outputs.get(keyOf(match))!;
      checkRowCount(files, match.rowCount - (this.edit.set ? 0 : match.matchCount));
      for (const file of files) origins.set(file, match.file);
    }
    return origins;
  }

  private async runOnNew<Output>(
    task: 'countMatches' | 'editFile',
    state: TableState,
    files: readonly FileWithDeletes[],
    done: Map<string, Output>,
  ): Promise<void> {
    const { family, table, edit, fields, nowMs } = this;
    const layout = this.options.layout ?? state.layout();
    const shared = { ...tableFilesOf(state, table), settings: family.settingsOf(table), layout, fields };
    const todo = files.filter((input) => !done.has(keyOf(input)));
    const inputs = todo.map(({ file, deletes }): EditInput => ({ ...shared, edit, nowMs, files: [{ file, deletes }] }));
    const outputs = await runFileTask<EditInput, Output>(task, inputs, table.runtime, this.work);
    todo.forEach((input, index) => done.set(keyOf(input), outputs[index]));
  }

  /** Work that was done still holds if columns were only added since. */
  private adoptFields(state: TableState): void {
    const own = (this.options.layout ?? state.layout()).fields;
    const isRoute = this.table !== this.family.main && !this.options.layout;
    const lacking = (isRoute ? this.family.main.layout().fields : [])
      .filter(({ name }) => !own.some((field) => field.name === name))
      .map((field, index) => ({ ...field, id: FIRST_UNUSED_ID + index, required: false }));
    const fields = [...own, ...lacking];
    const texts = new Set(fields.map((field) => JSON.stringify(field)));
    if (!this.fields.every((field) => texts.has(JSON.stringify(field)))) {
      this.counts.clear();
      this.outputs.clear();
    }
    this.fields = fields;
  }
}

/**
 * Whether all commits since only added rows. The edit then counts as having come before them, so it need not chase
 * ingest, which it might never catch.
 */
function hasOnlyGrown(earlier: TableState, state: TableState): boolean {
  if (earlier.layout().schemaId !== state.layout().schemaId) return false;
  const earlierId = earlier.currentSnapshot?.id;
  if (state.currentSnapshot?.id === earlierId) return true;
  for (const { parentId, summary } of state.ancestors()) {
    const onlyMergedManifests = summary.operation === 'replace' && summary['removed-files-size'] === undefined;
    if (summary.operation !== 'append' && !onlyMergedManifests) return false;
    if (parentId === earlierId) return true;
  }
  return false;
}
