import { VarveError } from '../../../core/errors.ts';
import type { Enumerator } from '../../../core/pipeline/source.ts';
import { sumOf } from '../../../core/sum.ts';
import type { FileWithDeletes } from '../../../core/table/deletes.ts';
import { refuseInFolder } from '../../../core/table/folder/folder.ts';
import { rollBackLedger } from '../../../core/table/import/ledger.ts';
import type { DataFile } from '../../../core/table/layout.ts';
import type { Snapshot, TableState } from '../../../core/table/table.ts';
import { snapshotAt } from '../../../core/table/time-travel.ts';
import type { Family } from '../family.ts';
import { raiseGeneration } from '../generation.ts';
import { addDebts, type NewDebt } from '../pending.ts';
import { MAIN_TABLE_KEY } from '../side-tables.ts';
import { positionKey, wasRolledBack, writePosition } from '../stored-position.ts';
import { readViews, refuseIfView } from '../views/list.ts';
import { oweRebuilds } from '../views/region.ts';
import { CHANGE_KEY, KEPT_KEY } from './marks.ts';
import { checkSourceHas, isSamePlace, positionOf, positionsAt, positionsIn, rewoundPosition } from './positions.ts';
import type { Positions } from './positions.ts';
import { refuseRebuiltColumns, Undo } from './undo.ts';

export interface RollbackRequest {
  /** A tag, a snapshot id or a time. */
  to: string;
  /** What becomes of the records whose rows are undone: the pipeline's source gives them again, or they stay lost. */
  position?: { rewindWith: Enumerator } | 'keep';
  /** Undoes only these pipelines' rows. */
  only?: readonly string[];
  undoesEdits?: boolean;
  dryRun?: boolean;
}

export interface RollbackReport {
  table: string;
  snapshotId: bigint;
  /** Of the main table, counting those that another engine's delete files take away. */
  rowsBefore: number | undefined;
  rowsAfter: number | undefined;
  undonePipelines: string[];
  keptPipelines: string[];
  /** Deletes and updates. */
  editsUndone: number;
  /** Routes and rejects that follow. */
  sideTables: string[];
}

interface Plan {
  target: Snapshot;
  kept: DataFile[];
  positions: Positions;
  debts: NewDebt[];
  report: RollbackReport;
}

/**
 * Commits a snapshot whose parent is the target, with the positions that belong to its rows. Side tables and views
 * follow as pending work, and a running pipeline starts again from the table when it sees the new generation.
 */
export async function rollBack(family: Family, request: RollbackRequest): Promise<RollbackReport> {
  const { main, sides, context } = family;
  refuseIfView(main);
  refuseInFolder(main.state, 'varve rollback', 'use `varve delete`, and `varve position` to read records again');
  if (MAIN_TABLE_KEY in main.properties)
    throw refusal(`${main.name} gets its rows through ${main.properties[MAIN_TABLE_KEY]}`, 'roll back that table');
  if (String(request.only) !== context.pipelineName) await sides.refuseUnknownRoutes();
  const planner = new RollbackPlanner(family, request, await positionsIn(main, main.properties));
  if (request.dryRun) return (await planner.plan(main.state)).report;

  const { result } = await main.commit(async (draft) => {
    await sides.settle(draft.base);
    const { target, kept, positions, debts, report } = await planner.plan(draft.base);
    if (target.id === draft.base.currentSnapshot?.id) return report;
    const header: Record<string, string | undefined> = { ...(await rollBackLedger(draft, main, target, kept)) };
    for (const [name, stored] of positions) {
      for (const former of stored.formerNames) header[positionKey(former)] ??= undefined;
      Object.assign(header, await writePosition(draft, main, name, stored));
    }
    const summary = { [CHANGE_KEY]: 'rollback', [KEPT_KEY]: JSON.stringify(report.keptPipelines) };
    draft.addSnapshot({ operation: 'overwrite', parent: target, added: kept, alreadyAccepted: true, header, summary });
    raiseGeneration(draft);
    await sides.owe(draft, []);
    await addDebts(draft, main, debts);
    if (readViews(draft.base).length > 0) {
      const after = [...(await main.liveFiles(target)), ...kept.map((file) => ({ file, deletes: [] }))];
      await oweRebuilds(draft, main, differing(await main.liveFiles(draft.base.currentSnapshot), after));
    }
    return report;
  });
  await sides.settle();
  return result;
}

class RollbackPlanner {
  private readonly family: Family;
  private readonly request: RollbackRequest;
  /** Found once, so that a time or a branch names the same snapshot in every attempt. */
  private readonly targetId: string;
  private readonly undo: Undo;

  constructor(family: Family, request: RollbackRequest, positions: Positions) {
    const { only, undoesEdits = false } = request;
    const unknown = only?.find((name) => !positions.has(name));
    if (unknown !== undefined)
      throw refusal(
        `no pipeline "${unknown}" has written to the table`,
        `name one of: ${[...positions.keys()].join(', ')}`,
      );
    const names = only && new Set(only.flatMap((name) => [name, ...positions.get(name)!.formerNames]));
    this.family = family;
    this.request = request;
    this.targetId = String(snapshotAt(family.main.state, request.to).id);
    this.undo = new Undo({ only: names, undoesEdits });
  }

  async plan(state: TableState): Promise<Plan> {
    const { main } = this.family;
    const { only } = this.request;
    const target = snapshotAt(state, this.targetId);
    const line = [...state.ancestors()];
    const undone = line.filter(({ sequenceNumber }) => sequenceNumber > target.sequenceNumber);
    const isAncestor = line.some(({ id }) => id === target.id);
    if (only && !isAncestor) {
      const cause = `the commits since snapshot ${target.id} have expired or were undone, so they cannot be told apart`;
      throw refusal(cause, 'roll back to a later snapshot, or use `varve delete`');
    }
    refuseRebuiltColumns(main.name, state, [target, ...undone]);
    const { positions, undonePipelines } = await this.planPositions(state, target);
    const kept = await this.undo.keptOf(main, undone);
    const wasUndone = !isAncestor && undone.length < line.length;
    const debts = await this.planSides(target, wasUndone, undonePipelines);
    const rowsOf = (snapshot: Snapshot | undefined, more = 0): number | undefined =>
      snapshot?.summary['total-records'] === undefined ? undefined : Number(snapshot.summary['total-records']) + more;
    const report = {
      table: main.name,
      snapshotId: target.id,
      rowsBefore: rowsOf(state.currentSnapshot),
      rowsAfter: rowsOf(
        target,
        sumOf(kept.files, (file) => file.rowCount),
      ),
      undonePipelines,
      keptPipelines: kept.pipelines,
      editsUndone: undone.filter(({ summary }) => ['delete', 'update'].includes(summary[CHANGE_KEY])).length,
      sideTables: debts.map(({ address }) => address),
    };
    return { target, kept: kept.files, positions, debts, report };
  }

  private async planPositions(
    state: TableState,
    target: Snapshot,
  ): Promise<{ positions: Positions; undonePipelines: string[] }> {
    const { main } = this.family;
    const { only, position: choice } = this.request;
    const positions = await positionsIn(main, state.properties);
    const earlier = await positionsAt(main, state, target);
    const undonePipelines: string[] = [];
    for (const [name, now] of positions) {
      if (await wasRolledBack(main, state, name, now))
        throw refusal(
          `another tool has rolled the table back behind "${name}"`,
          'see `varve position FILE show` first',
        );
      if (only && !only.includes(name)) continue;
      const then = earlier && positionOf(earlier, name, now);
      const rewound = await rewoundPosition(
        main,
        state,
        [name, ...now.formerNames],
        then?.position ?? new Map(),
        now.position,
        target,
      );
      const isAhead = [...rewound].some(([id, { identity, next }]) => {
        return now.position.get(id)?.identity === identity && next > now.position.get(id)!.next;
      });
      if (isAhead) {
        const cause = `snapshot ${target.id} holds records that "${name}" is yet to read again, so they would be doubled`;
        throw refusal(cause, 'let the pipeline catch up, or use `varve clone --at`');
      }
      if (now.position.keys().every((id) => isSamePlace(rewound, now.position, id))) continue;
      undonePipelines.push(name);
      const rewinds = typeof choice === 'object';
      positions.set(name, { ...now, position: rewinds ? rewound : now.position, watermarkMs: then?.watermarkMs });
    }
    this.checkChoice(undonePipelines, earlier !== undefined);
    if (typeof choice === 'object' && undonePipelines.length > 0) {
      const [name] = undonePipelines;
      const now = (await positionsIn(main, state.properties)).get(name)!;
      await checkSourceHas(choice.rewindWith, positions.get(name)!.position, now.position);
    }
    return { positions, undonePipelines };
  }

  private checkChoice(undone: readonly string[], isKnown: boolean): void {
    const { only, position } = this.request;
    const { pipelineName } = this.family.context;
    const names = undone.map((name) => `"${name}"`).join(' and ');
    if (undone.length > 1 && !only)
      throw refusal(`${names} have all stored records since`, 'say whose rows to undo, with --only NAME');
    if (undone.length > 0 && !position) {
      const fix = 'add --rewind to read those records again, or --keep-position to go on without them';
      throw refusal(`this undoes records that ${names} has stored`, fix);
    }
    if (position === 'keep' || undone.length === 0) return;
    if (!isKnown)
      throw refusal("the table's history no longer says where that snapshot's rows end", 'choose a later one');
    if (String(undone) !== pipelineName) {
      const fix = "give that pipeline's file, and rewind one pipeline at a time with --only";
      throw refusal(
        `--rewind can check only the source of "${pipelineName}", and this undoes records of ${names}`,
        fix,
      );
    }
  }

  private async planSides(target: Snapshot, wasUndone: boolean, undonePipelines: string[]): Promise<NewDebt[]> {
    // Records that are not read again keep their rejects.
    const rewinds = typeof this.request.position === 'object' && undonePipelines.length > 0;
    const debts: NewDebt[] = [];
    for (const side of await this.family.tables()) {
      if (side.role !== 'route' && !(side.role === 'rejects' && rewinds)) continue;
      if (wasUndone) {
        const cause = `snapshot ${target.id} was undone by an earlier rollback, and ${side.name} cannot return to it`;
        throw refusal(cause, 'use `varve clone --at`');
      }
      const debt = await this.undo.debtFor(side, target);
      if (debt) debts.push(debt);
    }
    return debts;
  }
}

/** The files whose rows are in one list and may not be in the other. */
function differing(a: readonly FileWithDeletes[], b: readonly FileWithDeletes[]): DataFile[] {
  const groups = Map.groupBy([...a, ...b], ({ file, deletes }) => [file, ...deletes].map((own) => own.location).join());
  return [...groups.values()].flatMap((group) => (group.length === 1 ? group[0].file : []));
}

function refusal(cause: string, fix: string): VarveError {
  return new VarveError('config', cause, { fix });
}
