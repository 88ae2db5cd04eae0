import type { ColumnBatch } from '../../../core/columns/batch.ts';
import { conformBatch } from '../../../core/columns/conform.ts';
import { takeBatch } from '../../../core/columns/take.ts';
import type { Field } from '../../../core/columns/types.ts';
import { compileCondition, matchingRows } from '../../../core/expression/compile.ts';
import { fieldsFromJson } from '../../../core/table/layout-json.ts';
import type { TableLayout } from '../../../core/table/layout.ts';
import { allFields } from '../../../core/table/schema.ts';
import type { Table, TableState } from '../../../core/table/table.ts';
import { CHANGE_KEY, CHANGED_ROWS_KEY } from '../changes/marks.ts';
import { oldRowsCondition, type Retention } from '../changes/retention.ts';

/** A commit that took rows out of a table, or changed them. */
export interface PastEdit {
  table: string;
  snapshotId: bigint;
  time: string;
  /** As `varve history` calls it. */
  change: string;
  rowCount: number | undefined;
}

/** Those that the table's history still shows, newest first. */
export function editsOf(table: Table): PastEdit[] {
  return [...table.ancestors()]
    .filter(({ summary }) => summary.operation === 'delete' || summary.operation === 'overwrite')
    .filter(({ summary }) => summary[CHANGE_KEY] !== 'alter')
    .map(({ id, timestampMs, summary }) => ({
      table: table.name,
      snapshotId: id,
      time: new Date(timestampMs).toISOString(),
      change: summary[CHANGE_KEY] ?? `${summary.operation} by another tool`,
      rowCount: summary[CHANGED_ROWS_KEY] === undefined ? undefined : Number(summary[CHANGED_ROWS_KEY]),
    }));
}

/** A record from before a rename has the old name, so it no longer gives the value that its row holds. */
export function renameWarnings({ metadata }: TableState, compared: readonly Field[]): string[] {
  const earlier = metadata.schemas.flatMap((schema) => allFields(fieldsFromJson(schema)));
  return compared.flatMap((column) => {
    const names = new Map(allFields([column]).map(({ field }) => [field.id, field.name]));
    const former = earlier.find(({ field }) => (names.get(field.id) ?? field.name) !== field.name);
    return former
      ? `${former.path} was renamed, so older records may differ from their rows: try --ignore ${column.name}`
      : [];
  });
}

/** Chooses the rows that `retain` still keeps. An older one may or may not have been dropped yet. */
export interface Retained {
  columnNames: ReadonlySet<string>;
  filter(batch: ColumnBatch): ColumnBatch;
}

export function retainedRows(retention: Retention, layout: TableLayout, nowMs: number): Retained | undefined {
  if (retention.retain === undefined || layout.fields.length === 0) return undefined;
  const isKept = compileCondition(`coalesce(not (${oldRowsCondition(retention, layout, nowMs)}), true)`, layout.fields);
  const used = layout.fields.filter(({ name }) => isKept.columnNames.has(name));
  return {
    columnNames: isKept.columnNames,
    filter: (batch) => takeBatch(batch, matchingRows(isKept, conformBatch(batch, used), { nowMs })),
  };
}
