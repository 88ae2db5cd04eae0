import type { Snapshot } from '../../../core/table/table.ts';

// What varve notes in a snapshot's summary, so that its history can be told and undone.

/** The pipeline whose rows the snapshot added. */
export const PIPELINE_KEY = 'varve.pipeline';
/** `delete`, `update`, `retention`, `alter`, `rollback`, `clone` or `rebuild`. */
export const CHANGE_KEY = 'varve.change';
/** On a delete, an update or a retention: how many rows matched. */
export const CHANGED_ROWS_KEY = 'varve.changed-rows';
/** On a rollback: a JSON list of the pipelines whose later rows it carried over. */
export const KEPT_KEY = 'varve.kept-pipelines';
/**
 * On a side table: the main table's commit that the snapshot stands for. The manifest list's header has the highest so
 * far, which later snapshots hand on, so it outlasts expiry.
 */
export const MAIN_SEQUENCE_KEY = 'varve.main-sequence';

/** Whose rows the snapshot added. Undefined if it is not known. */
export function pipelinesOf({ summary }: Snapshot): string[] | undefined {
  if (summary[PIPELINE_KEY] !== undefined) return [summary[PIPELINE_KEY]];
  return summary[KEPT_KEY] === undefined ? undefined : JSON.parse(summary[KEPT_KEY]);
}

/** Whether it changed which rows there are, and not only how they are stored. */
export function changesRows({ summary }: Snapshot): boolean {
  if (summary.operation === 'replace') return false;
  return summary.operation !== 'append' || Number(summary['added-data-files'] ?? 0) > 0;
}
