import type { DataFile } from '../layout.ts';
import type { Properties } from '../properties.ts';
import type { Snapshot } from '../state.ts';
import type { SnapshotChange } from './draft.ts';

const WATERMARK = 'varve.watermark';

/** Each measure's name, the word for its removal, and what one file adds to it. */
const MEASURES: readonly [name: string, removal: string, amount: (file: DataFile) => number][] = [
  ['data-files', 'deleted', (file) => Number(file.content === 'data')],
  ['records', 'deleted', (file) => (file.content === 'data' ? file.rowCount : 0)],
  ['files-size', 'removed', (file) => file.sizeBytes],
  ['delete-files', 'removed', (file) => Number(file.content !== 'data')],
  ['position-deletes', 'removed', (file) => (file.content === 'positionDeletes' ? file.rowCount : 0)],
  ['equality-deletes', 'removed', (file) => (file.content === 'equalityDeletes' ? file.rowCount : 0)],
];

/** Engines plan with the totals, so one that the parent lacks is left out, not guessed. */
export function summaryOf(change: SnapshotChange, parent: Snapshot | undefined): Properties {
  // A pipeline's commit says for itself how complete the table is. Any other commit leaves that as it was.
  const watermark = change.summary?.['varve.pipeline'] === undefined ? parent?.summary[WATERMARK] : undefined;
  const summary: Record<string, string> = {
    ...(watermark && { [WATERMARK]: watermark }),
    ...change.summary,
    operation: change.operation,
  };
  for (const [name, removal, amount] of MEASURES) {
    const sum = (files: readonly DataFile[] = []): number => files.reduce((total, file) => total + amount(file), 0);
    const [added, removed] = [sum(change.added), sum(change.removed)];
    if (added > 0) summary[`added-${name}`] = String(added);
    if (removed > 0) summary[`${removal}-${name}`] = String(removed);
    const total = (parent ? Number(parent.summary[`total-${name}`]) : 0) + added - removed;
    if (total >= 0) summary[`total-${name}`] = String(total);
  }
  return summary;
}
