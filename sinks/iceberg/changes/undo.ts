import { VarveError } from '../../../core/errors.ts';
import type { DataFile } from '../../../core/table/layout.ts';
import { allFields } from '../../../core/table/schema.ts';
import type { SinkTable } from '../../../core/table/table-sink.ts';
import type { Snapshot, Table, TableState } from '../../../core/table/table.ts';
import { fieldsAt } from '../../../core/table/time-travel.ts';
import type { NewDebt } from '../pending.ts';
import { CHANGE_KEY, CHANGED_ROWS_KEY, changesRows, MAIN_SEQUENCE_KEY, pipelinesOf } from './marks.ts';

export interface UndoScope {
  /** The pipelines whose rows go, under all their names. Undefined for every change. */
  only: ReadonlySet<string> | undefined;
  /** With `only`: deletes, updates and other engines' writes may be undone too. */
  undoesEdits: boolean;
}

/**
 * Works out what stays of the commits that a rollback undoes. A pipeline's rows are kept by listing again the files
 * that it first wrote, which last as long as their snapshots, however compaction has mixed their rows since.
 */
export class Undo {
  private readonly scope: UndoScope;
  /** By manifest list, so that a further attempt reads only what is new. */
  private readonly added = new Map<string, DataFile[]>();

  constructor(scope: UndoScope) {
    this.scope = scope;
  }

  async keptOf(table: Table, undone: readonly Snapshot[]): Promise<{ files: DataFile[]; pipelines: string[] }> {
    const { only, undoesEdits } = this.scope;
    // Retention is left out, as the next upkeep does it again.
    const changes = undone.filter((snapshot) => changesRows(snapshot) && snapshot.summary[CHANGE_KEY] !== 'retention');
    const kept: Snapshot[] = [];
    for (const snapshot of only ? changes : []) {
      const pipelines = pipelinesOf(snapshot);
      const staying = pipelines?.filter((name) => !only!.has(name)) ?? [];
      if (!pipelines && !undoesEdits) {
        const change = snapshot.summary[CHANGE_KEY] ?? `${snapshot.summary.operation} by another tool`;
        const cause = `this would also undo snapshot ${snapshot.id} of ${table.name} (${change})`;
        throw refusal(cause, 'add --undo-edits and make that change again afterwards, or use `varve delete`');
      }
      if (staying.length === 0) continue;
      if (staying.length < pipelines!.length) {
        const cause = `an earlier rollback of ${table.name} kept the rows of ${pipelines!.join(' and ')} together`;
        throw refusal(cause, 'undo all of those pipelines or none, or use `varve delete`');
      }
      kept.push(snapshot);
    }
    const pipelines = [...new Set(kept.flatMap((snapshot) => pipelinesOf(snapshot)!))];
    return { files: await this.filesAddedBy(table, kept), pipelines };
  }

  /** What a route or the rejects table must do to follow the main table back to `target`. It is owed nothing else. */
  async debtFor({ role, table }: SinkTable, target: Snapshot): Promise<NewDebt | undefined> {
    const line = [...table.ancestors()];
    const undone = laterThan(target, line);
    const base = line.at(undone.length);
    const hasLostHistory = base
      ? Number((await table.headerOf(base))[MAIN_SEQUENCE_KEY] ?? 0) > target.sequenceNumber
      : line.at(-1)?.parentId !== undefined;
    if (hasLostHistory)
      throw refusal(`the history of ${table.name} does not reach back that far`, 'roll back to a later snapshot');
    if (undone.length === 0) return undefined;
    const debt = { address: table.name, tableUuid: table.state.uuid };
    if (role === 'rejects') {
      // Rejects keep their commit's sequence number for good, and `replay` counts on the others staying as they are.
      const own = undone.filter((snapshot) =>
        pipelinesOf(snapshot)?.some((name) => this.scope.only?.has(name) ?? true),
      );
      const numbers = new Set(own.map(({ sequenceNumber }) => sequenceNumber));
      const live = await table.liveFiles();
      const drops = live.flatMap(({ file, sequenceNumber }) => (numbers.has(sequenceNumber) ? file.location : []));
      return drops.length > 0 ? { ...debt, files: [], drops } : undefined;
    }
    refuseRebuiltColumns(table.name, table.state, [...undone, ...(base ? [base] : [])]);
    const kept = await this.keptOf(table, undone);
    const before = base ? await table.liveFiles(base) : [];
    if (before.some(({ deletes }) => deletes.length > 0))
      throw refusal(`the route ${table.name} had another engine's delete files then`, 'roll back to a later snapshot');
    const files = [...before.map(({ file }) => file), ...kept.files];
    return { ...debt, files, reset: { snapshotId: base && String(base.id), keptPipelines: kept.pipelines } };
  }

  private async filesAddedBy(table: Table, snapshots: readonly Snapshot[]): Promise<DataFile[]> {
    for (const snapshot of snapshots.filter(({ manifestList }) => !this.added.has(manifestList))) {
      const { manifests } = await table.manifests.listOf(snapshot);
      const own = manifests.filter(({ snapshotId, files }) => snapshotId === snapshot.id && files.added > 0);
      const entries = await table.manifests.readLive(table.state, own);
      this.added.set(
        snapshot.manifestList,
        entries.flatMap(({ status, file }) => (status === 'added' ? file : [])),
      );
    }
    return snapshots.flatMap(({ manifestList }) => this.added.get(manifestList)!);
  }
}

/** A rollback leaves the columns as they are, and one that got a new id would be empty in the files that come back. */
export function refuseRebuiltColumns(name: string, state: TableState, snapshots: readonly Snapshot[]): void {
  const places = allFields(state.layout().fields);
  const ids = new Set(places.map(({ field }) => field.id));
  const paths = new Set(places.map(({ path }) => path));
  for (const [snapshot] of Map.groupBy(snapshots, ({ schemaId }) => schemaId).values()) {
    const lost = allFields(fieldsAt(state, snapshot)).find(({ path, field }) => paths.has(path) && !ids.has(field.id));
    if (!lost) continue;
    const cause = `${lost.path} of ${name} was retyped or added again since, and would be empty in the earlier rows`;
    throw refusal(cause, 'roll back to a later snapshot, or use `varve clone --at`');
  }
}

/** The newest of a side table's ancestors, down to the first that came after the main table's `target`. */
function laterThan(target: Snapshot, line: readonly Snapshot[]): Snapshot[] {
  // Whatever the clocks say of another tool's commit, rows that the target had accepted must not go with it.
  const paid = line.findIndex((snapshot) => isPayment(snapshot) && !isLater(snapshot, target));
  const since = paid < 0 ? line : line.slice(0, paid);
  return since.slice(0, since.findLastIndex((snapshot) => isLater(snapshot, target)) + 1);
}

function isPayment({ summary }: Snapshot): boolean {
  return MAIN_SEQUENCE_KEY in summary && !(CHANGED_ROWS_KEY in summary);
}

function isLater(snapshot: Snapshot, target: Snapshot): boolean {
  const mainSequence = snapshot.summary[MAIN_SEQUENCE_KEY];
  if (mainSequence !== undefined) return Number(mainSequence) > target.sequenceNumber;
  return changesRows(snapshot) && snapshot.timestampMs > target.timestampMs;
}

function refusal(cause: string, fix: string): VarveError {
  return new VarveError('config', cause, { fix });
}
