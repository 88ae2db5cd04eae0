import type { ColumnBatch } from '../../../core/columns/batch.ts';
import { takeBatch } from '../../../core/columns/take.ts';
import type { Field } from '../../../core/columns/types.ts';

export type RowFilter = (batch: ColumnBatch) => ColumnBatch;

/** Keeps the rows that meet a view's condition. One for which it has no answer, as after an overflow, is left out. */
export async function filterOfView(where: string | undefined, fields: readonly Field[]): Promise<RowFilter> {
  if (where === undefined) return (batch) => batch;
  const { compileCondition, matchingRows } = await import('../../../core/expression/compile.ts');
  const condition = compileCondition(where, fields);
  return (batch) => {
    const rows = matchingRows(condition, batch, { nowMs: 0, fail() {} });
    return rows.length === batch.length ? batch : takeBatch(batch, rows);
  };
}
