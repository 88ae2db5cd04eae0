import { VarveError } from '../../errors.ts';
import type { DataFile } from '../layout.ts';
import { namedAtMs } from '../names.ts';
import { allFields } from '../schema.ts';
import type { TableState } from '../state.ts';

/** Throws `fenced` if a sweep of this table may have deleted one of the files. That makes a frozen writer harmless. */
export function checkSweepCutoff(state: TableState, files: readonly Pick<DataFile, 'location'>[]): void {
  const cutoffMs = state.sweepCutoffMs;
  const stale = files.find(({ location }) => (namedAtMs(location) ?? Infinity) < cutoffMs);
  if (!stale) return;
  const cutoff = new Date(cutoffMs).toISOString();
  throw new VarveError('fenced', `${stale.location} dates from before ${cutoff}, so upkeep may have deleted it`, {
    fix: "if this keeps happening, check this machine's clock",
  });
}

/** Throws `fenced` if a file holds a column that the table has dropped since. */
export function checkFieldIds(state: TableState, files: readonly DataFile[]): void {
  if (files.length === 0) return;
  const ids = new Set(allFields(state.layout().fields).map(({ field }) => field.id));
  for (const { location, metrics } of files) {
    const lost = metrics.keys().find((id) => !ids.has(id));
    if (lost !== undefined)
      throw new VarveError('fenced', `${location} has column ${lost}, which the table no longer has`);
  }
}
