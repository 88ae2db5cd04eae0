import { VarveError } from '../../../core/errors.ts';
import { findMisfits } from '../../../core/pipeline/misfit.ts';
import type { Position } from '../../../core/pipeline/position.ts';
import type { Enumerator } from '../../../core/pipeline/source.ts';
import { namedAtMs } from '../../../core/table/names.ts';
import { POSITION_PREFIX, type Properties } from '../../../core/table/properties.ts';
import type { Snapshot, Table, TableState } from '../../../core/table/table.ts';
import { readPosition, REJECTS_SPLIT_ID, type StoredPosition } from '../stored-position.ts';
import { PIPELINE_KEY } from './marks.ts';

/** By pipeline name. */
export type Positions = Map<string, StoredPosition>;

/** From a table's properties, or from the header of a manifest list. */
export async function positionsIn(table: Table, pairs: Properties): Promise<Positions> {
  const names = Object.keys(pairs).flatMap((key) =>
    key.startsWith(POSITION_PREFIX) ? key.slice(POSITION_PREFIX.length) : [],
  );
  return new Map(await Promise.all(names.map(async (name) => [name, await readPosition(table, pairs, name)] as const)));
}

/** Where the snapshot's rows end. Undefined if that is lost, behind another engine's commits. */
export async function positionsAt(table: Table, state: TableState, snapshot: Snapshot): Promise<Positions | undefined> {
  const found: Positions = new Map();
  let isComplete = false;
  let wasHandedOn = false;
  for (const ancestor of state.ancestors(snapshot)) {
    // Each of varve's snapshots hands all copies on. Only behind another engine's is there more to find.
    const isOwn = namedAtMs(ancestor.manifestList) !== undefined;
    const header = isOwn && !wasHandedOn ? await table.headerOf(ancestor) : {};
    for (const [name, stored] of await positionsIn(table, header)) if (!found.has(name)) found.set(name, stored);
    isComplete = found.size > 0 || ancestor.parentId === undefined;
    wasHandedOn = isOwn;
  }
  for (const { formerNames } of found.values()) for (const name of formerNames) found.delete(name);
  return isComplete ? found : undefined;
}

/** What earlier positions hold for a pipeline, which may have had another name then. */
export function positionOf(earlier: Positions, name: string, now: StoredPosition): StoredPosition | undefined {
  return [name, ...now.formerNames.toReversed()].map((each) => earlier.get(each)).find(Boolean);
}

/**
 * The position to read again from. A split that was first read after the target goes back to where it started,
 * which under `start_from: latest` is not its beginning.
 */
export async function rewoundPosition(
  table: Table,
  state: TableState,
  names: readonly string[],
  atTarget: Position,
  now: Position,
  target: Snapshot,
): Promise<Position> {
  const position = new Map(atTarget);
  // Those that an earlier rollback undid count too, since the start was committed only once.
  const bySequence = new Map(state.snapshots.map((snapshot) => [snapshot.sequenceNumber, snapshot]));
  for (let number = target.sequenceNumber + 1; bySequence.has(number); number++) {
    const snapshot = bySequence.get(number)!;
    if (now.keys().every((id) => position.has(id))) break;
    if (!names.includes(snapshot.summary[PIPELINE_KEY])) continue;
    const found = await positionsIn(table, await table.headerOf(snapshot));
    for (const [id, start] of names.flatMap((name) => [...(found.get(name)?.position ?? [])]))
      if (!position.has(id)) position.set(id, start);
  }
  // History no longer says where these started, so the source must have all of them.
  for (const [id, { identity }] of now) if (!position.has(id)) position.set(id, { identity, next: 0 });
  return position;
}

/** Throws `position` unless the source still has every record from `rewound` up to `now`. */
export async function checkSourceHas(enumerator: Enumerator, rewound: Position, now: Position): Promise<void> {
  const moved = new Set(now.keys().filter((id) => id !== REJECTS_SPLIT_ID && !isSamePlace(rewound, now, id)));
  const splits = (await enumerator.discover()).filter(({ id }) => moved.has(id));
  const outage = splits.find(({ unreachable }) => unreachable)?.unreachable;
  if (outage) throw new VarveError('unavailable', outage, { fix: 'try again once it can be read' });
  const [cause] = [
    ...moved.values().flatMap((id) => (splits.some((split) => split.id === id) ? [] : [`${id} is gone`])),
    ...findMisfits({ position: rewound, learned: [], columns: [] }, splits, enumerator.replacedCause).map((misfit) =>
      misfit.kind === 'gap'
        ? `${misfit.splitId} no longer has offset ${rewound.get(misfit.splitId!)!.next}`
        : misfit.cause,
    ),
  ];
  if (cause === undefined) return;
  throw new VarveError('position', `the source cannot give the undone records again: ${cause}`, {
    fix: 'roll back to a later snapshot, or accept the loss with --keep-position; nothing was changed',
  });
}

export function isSamePlace(a: Position, b: Position, id: string): boolean {
  return a.get(id)?.identity === b.get(id)?.identity && a.get(id)?.next === b.get(id)?.next;
}
