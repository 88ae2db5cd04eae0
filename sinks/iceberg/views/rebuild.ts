import { compileCondition } from '../../../core/expression/compile.ts';
import { judge } from '../../../core/expression/judge.ts';
import type { DataFile, TableLayout } from '../../../core/table/layout.ts';
import { isLeased } from '../../../core/table/lease.ts';
import { TableBounds } from '../../../core/table/scan/table-bounds.ts';
import { checkSweepCutoff, type Table, type TableState } from '../../../core/table/table.ts';
import { KiB } from '../../../core/units.ts';
import { RowEditor } from '../changes/editor.ts';
import { runFileTask, tableFilesOf, type FillInput } from '../changes/file-tasks.ts';
import type { Family, Work } from '../family.ts';
import { appliedThrough, EVERY_ROW, markApplied, readDebts, type Debt } from '../pending.ts';
import { layoutOfView, readViews, type View } from './list.ts';

/** Well inside what the parser takes. */
const LONGEST_REGION = 32 * KiB;

/** Brings each view that waits for a rebuild up to the main table as it is now. Any number of processes may try. */
export async function rebuildViews(family: Family, work: Work, leavesLeased: boolean): Promise<void> {
  const { main, sides, context } = family;
  const state = await main.refresh();
  const debts = await readDebts(main, state);
  for (const view of readViews(state).filter(({ tableUuid }) => sides.awaitingRebuild.includes(tableUuid))) {
    const table = await sides.openView(view);
    if (leavesLeased && isLeased(table.state, context.runtime.now())) continue;
    const applied = appliedThrough(table.properties, state.uuid);
    const due = debts.filter((debt) => debt.tableUuid === view.tableUuid && debt.sequenceNumber > applied);
    if (due.some(({ rebuild }) => rebuild !== undefined)) await rebuildView(family, { view, table, state, due }, work);
  }
}

interface Rebuild {
  view: View;
  table: Table;
  /** Of the main table. */
  state: TableState;
  due: readonly Debt[];
}

/**
 * One commit takes the view from one version of the main table to another: it adds the files that are due, and swaps
 * all rows in the region for the main table's. So a view may be behind, but is never anything in between.
 */
async function rebuildView(family: Family, rebuild: Rebuild, work: Work): Promise<void> {
  const { view, table, state, due } = rebuild;
  const where = regionOf(due);
  const layout = layoutOfView(view, table, state);
  const owed = new Set(due.flatMap(({ files }) => files));
  const applied = appliedThrough(table.properties, state.uuid);
  const editor = new RowEditor(family, table, { where }, work, { layout, alsoFiles: [...owed] });
  let filled: DataFile[] | undefined;
  await editor.commit({
    async prepare() {
      filled ??= await fill(family, rebuild, layout, where, work);
    },
    apply(draft, { removed, added }) {
      if (appliedThrough(draft.base.properties, state.uuid) !== applied) return;
      const written = [...added, ...filled!];
      checkSweepCutoff(draft.base, written);
      const gone = new Set(removed);
      draft.setSchema(layout.fields);
      markApplied(draft, state.uuid, due.at(-1)!);
      draft.addSnapshot({
        operation: 'overwrite',
        added: [...owed.difference(gone), ...written],
        removed: [...gone.difference(owed)],
        alreadyAccepted: true,
        summary: { 'varve.change': 'rebuild' },
      });
    },
  });
}

function regionOf(debts: readonly Debt[]): string {
  const regions = new Set(debts.flatMap(({ rebuild }) => rebuild ?? []));
  const joined = Array.from(regions, (region) => `(${region})`).join(' or ');
  return regions.has(EVERY_ROW) || joined.length > LONGEST_REGION ? EVERY_ROW : joined;
}

/** Writes the main table's rows in the region as files of the view. */
async function fill(
  family: Family,
  { view, table, state }: Rebuild,
  layout: TableLayout,
  where: string,
  work: Work,
): Promise<DataFile[]> {
  const { fields } = state.layout();
  const settings = family.settingsOf(table);
  const condition = compileCondition(where, fields);
  const bounds = new TableBounds(state);
  const live = state.currentSnapshot ? await family.main.liveFiles(state.currentSnapshot) : [];
  const groups: FillInput['files'][] = [];
  let groupBytes = Infinity;
  for (const { file, deletes } of live.filter((each) => judge(condition, bounds.ofFile(each.file)) !== 'none')) {
    if (groupBytes + file.sizeBytes > settings.fileBytes) groupBytes = 0;
    if (groupBytes === 0) groups.push([]);
    groups.at(-1)!.push({ file, deletes });
    groupBytes += file.sizeBytes;
  }
  const conditions = [where, ...(view.where === undefined ? [] : [view.where])];
  const shared = { ...tableFilesOf(state, family.main), viewS3: table.s3, fields, layout, settings, conditions };
  const inputs = groups.map((files): FillInput => ({ ...shared, files }));
  return (await runFileTask<FillInput, DataFile[]>('fillView', inputs, family.main.runtime, work)).flat();
}
