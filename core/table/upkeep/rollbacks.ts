import { POSITION_PREFIX } from '../properties.ts';
import type { TableState } from '../state.ts';

/**
 * The snapshots that show a pipeline that another tool has rolled the table back behind its position. Once they expired,
 * that would look like mere expiry, and the pipeline would carry on past rows that are gone. Usually there are none.
 */
export function proofOfRollback(state: TableState): bigint[] {
  return Object.entries(state.properties)
    .filter(([key]) => key.startsWith(POSITION_PREFIX))
    .flatMap(([, position]) => {
      const [, id, sequenceNumber] = SET_BY.exec(position) ?? [];
      return id === undefined ? [] : pathPast(state, BigInt(id), Number(sequenceNumber));
    });
}

const SET_BY = /"snapshotId":"(-?\d+)","sequenceNumber":(\d+)/;

/** The lost snapshot and the ancestors down to where it should have been, unless it is among them after all. */
function pathPast(state: TableState, snapshotId: bigint, sequenceNumber: number): bigint[] {
  const path = [snapshotId];
  for (const ancestor of state.ancestors()) {
    if (ancestor.id === snapshotId || ancestor.parentId === snapshotId) break;
    path.push(ancestor.id);
    const replacedIt = ancestor.parentId === undefined && state.snapshot(snapshotId) !== undefined;
    if (ancestor.sequenceNumber < sequenceNumber || replacedIt) return path;
  }
  return [];
}
