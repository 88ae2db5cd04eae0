import type { Properties } from '../../core/table/properties.ts';
import type { Table, TableState } from '../../core/table/table.ts';
import { readPosition } from './stored-position.ts';

/**
 * The time by which all that was written to the pipeline's source is in the snapshot, or was set aside or filtered
 * out. Undefined until the pipeline has once caught up. It follows the rows, so a rollback takes it back too.
 */
export async function readWatermark(
  table: Table,
  pipelineName: string,
  state: TableState = table.state,
  snapshot = state.currentSnapshot,
): Promise<number | undefined> {
  // Only another engine's snapshots lack a copy of the position.
  for (const ancestor of snapshot ? state.ancestors(snapshot) : []) {
    const { setBy, watermarkMs } = await readPosition(table, await table.headerOf(ancestor), pipelineName);
    if (setBy) return watermarkMs;
  }
  return undefined;
}

/** The later of two, so that a replica that has seen less, or whose clock is behind, never lowers it. */
export function raiseWatermark(storedMs: number | undefined, seenMs: number | undefined): number | undefined {
  return seenMs === undefined ? storedMs : Math.max(Math.floor(seenMs), storedMs ?? -Infinity);
}

/** For the snapshot's summary, where any engine can read it. */
export function summarizeWatermark(watermarkMs: number | undefined): Properties {
  return watermarkMs === undefined ? {} : { 'varve.watermark': new Date(watermarkMs).toISOString() };
}
