import type { SnapshotChange, Table, TableState } from '../../core/table/table.ts';
import { CHANGE_KEY, KEPT_KEY, MAIN_SEQUENCE_KEY, PIPELINE_KEY } from './changes/marks.ts';
import { appliedThrough, markApplied, type Debt } from './pending.ts';
import { fieldsOfView, type View } from './views/list.ts';

// In both functions, `debts` are all that one version of the main table lists for the table, so none before them can
// be unpaid.

/** For a route or the rejects. Each debt gets a snapshot of its own, so that a rollback can tell them apart. */
export async function payDebts(table: Table, mainUuid: string, debts: readonly Debt[]): Promise<void> {
  let hasPaid = false;
  for (const debt of debts) {
    const isDue = (state: TableState): boolean => debt.sequenceNumber > appliedThrough(state.properties, mainUuid);
    if (!isDue(table.state)) continue;
    const { changed } = await table.commit(async (draft) => {
      if (!isDue(draft.base)) return;
      const { summary, ...change } = await changeFor(debt, table, draft.base);
      markApplied(draft, mainUuid, debt);
      const mainSequence = { [MAIN_SEQUENCE_KEY]: String(debt.sequenceNumber) };
      draft.addSnapshot({
        ...change,
        alreadyAccepted: true,
        header: mainSequence,
        summary: { ...summary, ...mainSequence },
      });
    });
    hasPaid = changed;
  }
  // The replica that paid may have died before it moved the version hint.
  if (!hasPaid) await table.repair();
}

/** Also gives the view the main table's columns. False, with nothing paid, if it must wait for a rebuild. */
export async function payView(table: Table, view: View, main: TableState, debts: readonly Debt[]): Promise<boolean> {
  const { result, changed } = await table.commit((draft) => {
    const due = debts.filter((debt) => debt.sequenceNumber > appliedThrough(draft.base.properties, main.uuid));
    if (due.some(({ rebuild }) => rebuild !== undefined)) return false;
    if (due.length === 0) return true;
    draft.setSchema(fieldsOfView(view, main.layout().fields));
    markApplied(draft, main.uuid, due.at(-1)!);
    draft.addSnapshot({ operation: 'append', added: due.flatMap(({ files }) => files), alreadyAccepted: true });
    return true;
  });
  if (result && !changed) await table.repair();
  return result;
}

async function changeFor(debt: Debt, table: Table, state: TableState): Promise<SnapshotChange> {
  const { files, pipeline, drops, reset } = debt;
  if (drops) {
    const doomed = new Set(drops);
    const live = (await table.liveFiles(state.currentSnapshot)).map(({ file }) => file);
    const removed = live.filter(({ location }) => doomed.has(location));
    return { operation: 'delete', removed, summary: { [CHANGE_KEY]: 'rollback' } };
  }
  if (!reset) return { operation: 'append', added: files, summary: pipeline ? { [PIPELINE_KEY]: pipeline } : {} };
  // If that snapshot has expired meanwhile, the debt has kept its files, and all of them are added.
  const parent = reset.snapshotId === undefined ? undefined : state.snapshot(BigInt(reset.snapshotId));
  const listed = new Set((parent ? await table.liveFiles(parent) : []).map(({ file }) => file.location));
  const addsOnlyKept = parent !== undefined || reset.snapshotId === undefined;
  return {
    operation: 'overwrite',
    parent: parent ?? 'none',
    added: files.filter(({ location }) => !listed.has(location)),
    summary: { [CHANGE_KEY]: 'rollback', ...(addsOnlyKept && { [KEPT_KEY]: JSON.stringify(reset.keptPipelines) }) },
  };
}
