import { VarveError } from '../../../core/errors.ts';
import { sumOf } from '../../../core/sum.ts';
import type { DataFile } from '../../../core/table/layout.ts';
import type { Draft, SnapshotChange, Table } from '../../../core/table/table.ts';
import type { Family, Work } from '../family.ts';
import { MAIN_TABLE_KEY } from '../side-tables.ts';
import { refuseIfView } from '../views/list.ts';
import { oweRebuilds } from '../views/region.ts';
import { CompiledEdit, type Edit } from './edit.ts';
import { RowEditor, type Match, type Swap } from './editor.ts';
import { CHANGE_KEY, CHANGED_ROWS_KEY, MAIN_SEQUENCE_KEY } from './marks.ts';

export interface EditReport {
  table: string;
  rowCount: number;
  filesRewritten: number;
  bytesRewritten: number;
  /** By metadata alone. */
  filesDropped: number;
}

/** Deletes or updates rows of the main table and of each route, with one commit for each. Views are left pending. */
export async function editRows(family: Family, edit: Edit, work: Work, dryRun = false): Promise<EditReport[]> {
  const { main, sides } = family;
  refuseIfView(main);
  void new CompiledEdit(edit, main.layout().fields, main.runtime.now());
  await sides.refuseUnknownRoutes();
  if (!dryRun) await sides.settle();
  const tables = (await family.tables()).filter(({ role }) => role === 'main' || role === 'route');
  for (const { table } of tables) {
    const lacking = edit.set?.find(({ column }) => !table.layout().fields.some(({ name }) => name === column));
    if (!lacking) continue;
    throw new VarveError('config', `the route ${table.name} has no column ${lacking.column} to set`, {
      fix: 'add it there with `varve alter ROUTE --add`, or update the other routes by their own names',
    });
  }
  const reports: EditReport[] = [];
  const change = edit.set ? 'update' : 'delete';
  const place = tables.length > 1 ? { mainSequence: 0 } : undefined;
  for (const { table } of tables) {
    reports.push(await editTable(family, table, edit, work, { change, dryRun, place }));
    // A route's edit must come after all that it is owed by then, or a rollback could not part the two.
    if (place && table === main && !dryRun) await sides.settle();
  }
  return reports;
}

interface EditOptions {
  change: 'delete' | 'update' | 'retention';
  dryRun: boolean;
  /**
   * Given when routes are edited too. The main table's commit is then made even if nothing there matches, and sets
   * this. The routes' commits stand for that one, so a rollback can tell whether to undo them without any clock.
   */
  place?: { mainSequence: number };
}

export async function editTable(
  family: Family,
  table: Table,
  edit: Edit,
  work: Work,
  { change, dryRun, place }: EditOptions,
): Promise<EditReport> {
  const editor = new RowEditor(family, table, edit, work);
  if (dryRun) return reportOf(table, await editor.findMatches(table.state));
  const swap = await editor.commit({
    async apply(draft, { matches, removed, added, origins }) {
      const isMain = table === family.main;
      if (matches.length === 0 && !(isMain && place)) return;
      // The condition is not kept, since it may name the very person who is being erased.
      const summary = { [CHANGE_KEY]: change, [CHANGED_ROWS_KEY]: String(reportOf(table, matches).rowCount) };
      const dataSequenceNumber = holdsRejects(table) ? await sequenceNumbersOf(table, draft, origins) : undefined;
      const operation = added.length > 0 ? 'overwrite' : removed.length > 0 ? 'delete' : 'append';
      const marks = place && !isMain ? await marksOfRoute(table, draft, place.mainSequence) : undefined;
      draft.addSnapshot({
        operation,
        added,
        removed,
        dataSequenceNumber,
        header: marks?.header,
        summary: { ...summary, ...marks?.summary },
      });
      if (!isMain) return;
      if (place) place.mainSequence = draft.sequenceNumber;
      await family.sides.owe(draft, []);
      await oweRebuilds(draft, table, [...removed, ...added]);
    },
  });
  return reportOf(table, swap.matches);
}

async function marksOfRoute(
  table: Table,
  { base }: Draft,
  mainSequence: number,
): Promise<Pick<SnapshotChange, 'header' | 'summary'>> {
  const { header } = await table.manifests.listOf(base.currentSnapshot);
  const highest = Math.max(mainSequence, Number(header[MAIN_SEQUENCE_KEY] ?? 0));
  return { header: { [MAIN_SEQUENCE_KEY]: String(highest) }, summary: { [MAIN_SEQUENCE_KEY]: String(mainSequence) } };
}

function holdsRejects(table: Table): boolean {
  return MAIN_TABLE_KEY in table.properties && table.layout().fields.some(({ name }) => name === 'split_identity');
}

/** A reject's sequence number is its place in what `replay` reads. With a new one, it would be replayed a second time. */
async function sequenceNumbersOf(
  table: Table,
  { base }: Draft,
  origins: Swap['origins'],
): Promise<(file: DataFile) => number> {
  const live = await table.liveFiles(base.currentSnapshot);
  const numbers = new Map(live.map(({ file, sequenceNumber }) => [file.location, sequenceNumber]));
  return (file) => numbers.get(origins.get(file)!.location)!;
}

function reportOf({ name }: Table, matches: readonly Match[]): EditReport {
  const rewritten = matches.filter(({ isDropped }) => !isDropped);
  return {
    table: name,
    rowCount: sumOf(matches, ({ matchCount }) => matchCount),
    filesRewritten: rewritten.length,
    bytesRewritten: sumOf(rewritten, ({ file }) => file.sizeBytes),
    filesDropped: matches.length - rewritten.length,
  };
}
