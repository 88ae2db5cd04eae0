import { z } from 'zod';
import type { Move, Position } from '../../core/pipeline/position.ts';
import type { SinkState } from '../../core/pipeline/sink.ts';
import type { Properties } from '../../core/table/properties.ts';
import type { Draft, Table, TableState } from '../../core/table/table.ts';
import { readValue, storeValue } from './stored-value.ts';

const PREFIX = 'varve.position.';
/** A summary is for people, and stays in the metadata for as long as its snapshot. */
const RANGES_IN_SUMMARY = 32;

/** The split under which `varve replay` keeps its place among the rejects. */
export const REJECTS_SPLIT_ID = 'rejects';

export interface StoredPosition {
  position: Position;
  hasRows: boolean;
  /** The names that the pipeline had before, oldest first. */
  formerNames: readonly string[];
  /** All that was written to the source by this time lies below the position. */
  watermarkMs?: number;
  /** The snapshot that set it. */
  setBy?: { snapshotId: bigint; sequenceNumber: number };
}

const NO_POSITION: StoredPosition = { position: new Map(), hasRows: false, formerNames: [] };

const shape = z.object({
  snapshotId: z.string().regex(/^-?\d+$/),
  sequenceNumber: z.number(),
  hasRows: z.boolean(),
  formerNames: z.array(z.string()),
  watermarkMs: z.number().optional(),
  splits: z.array(z.tuple([z.string(), z.string(), z.number()])),
});

export function positionKey(pipelineName: string): string {
  return PREFIX + pipelineName;
}

export async function readPosition(
  table: Table,
  properties: Properties,
  pipelineName: string,
): Promise<StoredPosition> {
  const key = positionKey(pipelineName);
  if (!Object.hasOwn(properties, key)) return NO_POSITION;
  const { splits, snapshotId, sequenceNumber, ...rest } = await readValue(table.store, key, properties[key], shape);
  const position = new Map(splits.map(([id, identity, next]) => [id, { identity, next }]));
  return { ...rest, position, setBy: { snapshotId: BigInt(snapshotId), sequenceNumber } };
}

export async function readOtherPositions(
  table: Table,
  { properties }: TableState,
  pipelineName: string,
): Promise<Map<string, Position>> {
  const names = Object.keys(properties)
    .filter((key) => key.startsWith(PREFIX) && key !== positionKey(pipelineName))
    .map((key) => key.slice(PREFIX.length));
  const reading = names.map(async (name) => [name, (await readPosition(table, properties, name)).position] as const);
  return new Map(await Promise.all(reading));
}

/**
 * Sets the property, which outlives snapshot expiry, and returns the same pair for the snapshot's manifest list, which
 * follows the rows through a rollback. The draft must add a snapshot.
 */
export async function writePosition(
  draft: Draft,
  table: Table,
  pipelineName: string,
  stored: StoredPosition,
): Promise<Properties> {
  const text = await storeValue(draft, table.store, 'position', {
    snapshotId: String(draft.snapshotId),
    sequenceNumber: draft.sequenceNumber,
    hasRows: stored.hasRows,
    formerNames: [...stored.formerNames],
    watermarkMs: stored.watermarkMs,
    splits: Array.from(stored.position, ([id, { identity, next }]) => [id, identity, next]),
  } satisfies z.input<typeof shape>);
  const pair = { [positionKey(pipelineName)]: text };
  draft.setProperties(pair);
  return pair;
}

export function summarize(pipelineName: string, moves: readonly Move[], decision: string | undefined): Properties {
  const shown = decision === undefined ? moves.slice(0, RANGES_IN_SUMMARY) : moves;
  const ranges = shown.map(({ splitId, from, to }) => [splitId, [from?.next ?? to.next, to.next]]);
  return {
    'varve.pipeline': pipelineName,
    'varve.ranges': JSON.stringify(Object.fromEntries(ranges)),
    ...(shown.length < moves.length && { 'varve.ranges-left-out': String(moves.length - shown.length) }),
    ...(decision !== undefined && { 'varve.decision': decision }),
  };
}

/** Whether the table's history has lost the commit that set the position. Its mere expiry is not that. */
export async function wasRolledBack(
  table: Table,
  state: TableState,
  pipelineName: string,
  { setBy }: StoredPosition,
): Promise<boolean> {
  if (!setBy) return false;
  const key = positionKey(pipelineName);
  const headCopy = state.currentSnapshot && (await table.headerOf(state.currentSnapshot))[key];
  // Each of varve's snapshots hands the copy on. Only behind another engine's must the history be walked.
  if (headCopy !== undefined) return headCopy !== state.properties[key];
  let reachesFirst = true;
  for (const { id, parentId, sequenceNumber } of state.ancestors()) {
    if (id === setBy.snapshotId || parentId === setBy.snapshotId) return false;
    if (sequenceNumber < setBy.sequenceNumber) return true;
    reachesFirst = parentId === undefined;
  }
  // Some tools forget a parent when they expire it, so a history that begins later proves nothing by itself.
  return reachesFirst && (!state.currentSnapshot || state.snapshot(setBy.snapshotId) !== undefined);
}

export async function doubtAfterRollback(
  table: Table,
  state: TableState,
  pipelineName: string,
): Promise<SinkState['doubt']> {
  const cause = `${table.name} was rolled back or replaced, so it lacks rows that the position counts as stored`;
  let reachesFirst = true;
  for (const snapshot of state.ancestors()) {
    const { position, setBy } = await readPosition(table, await table.headerOf(snapshot), pipelineName);
    if (setBy) return { cause, positionOfRows: position };
    reachesFirst = snapshot.parentId === undefined;
  }
  return { cause, positionOfRows: reachesFirst ? new Map() : undefined };
}
