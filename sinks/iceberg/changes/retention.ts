import type { TableLayout } from '../../../core/table/layout.ts';
import { allFields } from '../../../core/table/schema.ts';
import type { SinkTable } from '../../../core/table/table-sink.ts';
import { termsOf } from '../../../core/table/terms.ts';
import { DAY_MS, HOUR_MS } from '../../../core/units.ts';
import { findPath } from '../alter/edits.ts';
import type { Family, Work } from '../family.ts';
import type { IcebergOptions } from '../options.ts';
import { refuseIfView } from '../views/list.ts';
import { quoteName } from '../views/region.ts';
import { retentionColumn } from './retention-column.ts';
import { editTable } from './rows.ts';

const SHORTEST_BY_DAYS_MS = 7 * DAY_MS;

/** Deletes the rows that are older than `retain`, and returns their count. Rows with no time stay. */
export async function dropOldRows(family: Family, { table }: SinkTable, work: Work, dryRun = false): Promise<number> {
  const layout = family.main.layout();
  if (layout.fields.length === 0) return 0;
  refuseIfView(table);
  const where = oldRowsCondition(family.options, layout, table.runtime.now());
  return (await editTable(family, table, { where }, work, { change: 'retention', dryRun })).rowCount;
}

export type Retention = Pick<IcebergOptions, 'retain' | 'retain_by'>;

/** SQL that is true of the rows that `retain`, which must be set, drops at this time. */
export function oldRowsCondition({ retain, retain_by }: Retention, layout: TableLayout, nowMs: number): string {
  const { partitionBy, sortBy } = termsOf(layout);
  const path = findPath(layout.fields, retentionColumn(retain_by, layout.fields, [...partitionBy, ...sortBy]))!;
  const isDate = allFields(layout.fields).some(
    (place) => place.path === path.join('.') && place.field.type.kind === 'date',
  );
  // Whole steps let whole partitions go, and spare the files at the edge a rewrite in every round.
  const stepMs = isDate || retain! >= SHORTEST_BY_DAYS_MS ? DAY_MS : HOUR_MS;
  const cutoffMs = Math.floor((nowMs - retain!) / stepMs) * stepMs;
  const cutoff = new Date(cutoffMs).toISOString().slice(0, isDate ? 'yyyy-mm-dd'.length : -'.000Z'.length);
  return `${path.map(quoteName).join('.')} < '${cutoff}'`;
}
