import { formatTerms, type PartitionTerm, type SortTerm } from '../../../core/config/table-terms.ts';
import { allFields } from '../../../core/table/schema.ts';
import type { SinkTable } from '../../../core/table/table-sink.ts';
import { Draft } from '../../../core/table/commit/draft.ts';
import { refuseInFolder } from '../../../core/table/folder/folder.ts';
import type { LiveFile, Table } from '../../../core/table/table.ts';
import { buildSortOrder, buildSpec, termsOf } from '../../../core/table/terms.ts';
import { CHANGE_KEY } from '../changes/marks.ts';
import { learnersOf, readLearned, writeLearned } from '../columns.ts';
import { MAIN_TABLE_KEY, ROUTES_KEY } from '../side-tables.ts';
import { alterViews, viewsAfterAlter } from '../views/follow-alter.ts';
import { refuseIfView } from '../views/list.ts';
import { ColumnEditor, refusal, type ColumnChanges } from './columns.ts';
import { restFieldOf } from './refill.ts';
import { Rewriter, type RewriteOptions } from './rewriter.ts';

/** The terms name columns as they are after the other changes. */
export interface Alteration extends ColumnChanges {
  partitionBy?: readonly PartitionTerm[];
  sortBy?: readonly SortTerm[];
}

export interface AlterReport {
  table: string;
  /** In words. */
  changes: readonly string[];
  /** In a preview, the most that would be rewritten. */
  filesRewritten: number;
  bytesRewritten: number;
  /** Values that moved from `_rest` to a column. */
  valuesRecovered: number;
}

/** Makes all the changes in one commit, with the files that they need rewritten. Ingest may go on meanwhile. */
export async function alterTable(
  target: SinkTable,
  alteration: Alteration,
  options: RewriteOptions,
): Promise<AlterReport> {
  const { table } = target;
  const rewriter = new Rewriter(target, options);
  const { result } = await table.commit(async (draft) => {
    const { editor, changes, candidates } = await plan(table, draft, alteration);
    for (const name of learnersOf(draft.base)) {
      const learned = await readLearned(table, draft.base, name);
      const edited = editor.applyToInput(learned);
      if (edited !== learned) await writeLearned(draft, table, name, edited);
    }
    const rewritten = await rewriter.rewrite(draft, candidates, editor.refills);
    const inputs = rewritten.map(({ input }) => input);
    if (rewritten.length > 0) {
      // With every file replaced, no delete file applies to anything, and one may name a column that is gone.
      const spent = editor.refills.some(({ replaces }) => replaces) ? inputs.flatMap(({ deletes }) => deletes) : [];
      const removed = [...inputs.map(({ file }) => file), ...spent];
      draft.addSnapshot({
        operation: 'overwrite',
        added: rewritten.flatMap(({ outputs }) => outputs),
        removed: [...new Map(removed.map((file) => [file.location, file])).values()],
        summary: { [CHANGE_KEY]: 'alter', 'varve.altered': changes.join('; ') },
      });
    }
    await alterViews(draft, table);
    const valuesRecovered = rewritten.reduce((sum, { takenCount }) => sum + takenCount, 0);
    return { ...reportOf(target, changes, inputs), valuesRecovered };
  });
  return result;
}

/** What `alterTable` would do. It reads no data file, so it cannot tell whether every value fits a new type. */
export async function previewAlteration(target: SinkTable, alteration: Alteration): Promise<AlterReport> {
  const { table } = target;
  const { changes, candidates } = await plan(table, new Draft(table.state, 0n, table.runtime), alteration);
  return reportOf(target, changes, candidates);
}

async function plan(
  table: Table,
  draft: Draft,
  alteration: Alteration,
): Promise<{ editor: ColumnEditor; changes: string[]; candidates: LiveFile[] }> {
  refuseIfView(table);
  const { rename, drop, partitionBy } = alteration;
  const flag = (rename?.length && '--rename') || (drop?.length && '--drop') || (partitionBy && '--partition-by');
  // Its readers go by the names in files and folders, which would stay as they are.
  if (flag) refuseInFolder(draft.base, `varve alter ${flag}`, 'write to a new path');
  const before = draft.layout();
  const editor = new ColumnEditor(before.fields, draft.state.lastColumnId, alteration);
  const { fields, refills } = editor;
  const files = editor.changes.length > 0 ? await table.liveFiles(draft.base.currentSnapshot) : [];
  refuseLosses(draft, editor, files, alteration);
  const changes = [...editor.changes];
  // By id, so that a renamed or rebuilt column keeps its place in the order.
  const named = refills.flatMap(({ path, replaces }) => (replaces ? [{ ...replaces, name: path.join('.') }] : []));
  const sortBy = alteration.sortBy ?? termsOf({ ...before, fields: [...fields, ...named] }).sortBy;
  draft.setSchema(fields);
  if (alteration.partitionBy) {
    const { spec, isCurrent } = buildSpec(fields, alteration.partitionBy, draft.state);
    draft.setSpec(spec);
    if (!isCurrent) changes.push(`partitioned by [${formatTerms(alteration.partitionBy)}]`);
  }
  const { order, isCurrent } = buildSortOrder(fields, sortBy, draft.state);
  draft.setSortOrder(order);
  if (alteration.sortBy && !isCurrent) changes.push(`sorted by [${formatTerms(sortBy)}]`);
  viewsAfterAlter(draft);
  return { editor, changes, candidates: candidatesOf(files, editor) };
}

function refuseLosses(draft: Draft, editor: ColumnEditor, files: readonly LiveFile[], { sortBy }: Alteration): void {
  const { base } = draft;
  const { fields, order } = base.layout();
  const kept = new Set(allFields(editor.fields).map(({ field }) => field.id));
  const isRebuilt = (id: number | undefined): boolean => editor.refills.some(({ replaces }) => replaces?.id === id);
  const rewritesAll = editor.refills.some(({ replaces }) => replaces);
  if (rewritesAll && (ROUTES_KEY in base.properties || MAIN_TABLE_KEY in base.properties)) {
    const cause = 'this retype needs a rewrite, and a routed table may still be owed files in the old type';
    throw refusal(cause, 'add a column of the new type under another name');
  }
  for (const { path, field } of allFields(fields).filter((place) => !kept.has(place.field.id))) {
    if (base.specs.some((spec) => spec.fields.some(({ sourceId }) => sourceId === field.id))) {
      const cause = `the table is or was partitioned by ${path}, and other engines cannot read it without that column`;
      throw refusal(cause, 'keep the column, and add another if you need one');
    }
    if (!sortBy && !isRebuilt(field.id) && order.keys.some(({ sourceId }) => sourceId === field.id)) {
      throw refusal(`the table is sorted by ${path}`, 'give a new order too, with --sort-by');
    }
    if (!rewritesAll && files.some(({ deletes }) => deletes.some((file) => file.equalityIds?.includes(field.id!)))) {
      throw refusal(`rows are deleted by their ${path}`, 'run `varve compact --full` first');
    }
  }
}

/** Every file if a column is rebuilt, and otherwise those that have something in `_rest`. */
function candidatesOf(files: readonly LiveFile[], { fields, refills }: ColumnEditor): LiveFile[] {
  if (refills.some(({ replaces }) => replaces)) return [...files];
  const rest = restFieldOf(fields);
  if (!rest || refills.length === 0) return [];
  return files.filter(({ file }) => file.metrics.get(rest.id!)?.nullCount !== file.rowCount);
}

function reportOf({ name }: SinkTable, changes: readonly string[], inputs: readonly LiveFile[]): AlterReport {
  const bytesRewritten = inputs.reduce((sum, { file }) => sum + file.sizeBytes, 0);
  return { table: name, changes, filesRewritten: inputs.length, bytesRewritten, valuesRecovered: 0 };
}
