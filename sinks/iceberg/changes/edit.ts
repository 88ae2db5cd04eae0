import type { ColumnBatch } from '../../../core/columns/batch.ts';
import { concatBatches } from '../../../core/columns/concat.ts';
import { takeBatch } from '../../../core/columns/take.ts';
import type { Field } from '../../../core/columns/types.ts';
import { chooseFrom } from '../../../core/config/suggest.ts';
import { VarveError } from '../../../core/errors.ts';
import { compileCondition, compileExpression, matchingRows } from '../../../core/expression/compile.ts';
import type { CompiledExpression } from '../../../core/expression/compile.ts';

/** A delete or, with `set`, an update. */
export interface Edit {
  where: string;
  set?: readonly Assignment[];
}

export interface Assignment {
  column: string;
  /** SQL, over the row as it was. */
  value: string;
}

/** An edit, ready for batches of the given fields. Making one throws `config` for a mistake in it. */
export class CompiledEdit {
  readonly condition: CompiledExpression;
  private readonly values = new Map<string, CompiledExpression>();
  private readonly nowMs: number;

  constructor({ where, set = [] }: Edit, fields: readonly Field[], nowMs: number) {
    this.condition = compileCondition(where, fields, nowMs);
    this.nowMs = nowMs;
    for (const { column, value } of set) {
      const field = fields.find(({ name }) => name === column);
      if (!field) {
        const names = fields.map(({ name }) => name);
        throw new VarveError('config', `cannot set ${column}: there is no such top-level column`, {
          fix: chooseFrom(column, names),
        });
      }
      if (this.values.has(column)) throw new VarveError('config', `${column} is set twice`, { fix: 'set it once' });
      this.values.set(column, compileExpression(value, fields, field.type));
    }
  }

  matches(batch: ColumnBatch): Int32Array {
    return matchingRows(this.condition, batch, { nowMs: this.nowMs });
  }

  /** The rows stay in their order. */
  apply(batch: ColumnBatch): ColumnBatch {
    const matches = this.matches(batch);
    if (matches.length === 0) return batch;
    const rows = Int32Array.from({ length: batch.length }, (_, row) => row);
    matches.forEach((row, index) => (rows[row] = batch.length + index));
    if (this.values.size > 0) return takeBatch(concatBatches([batch, this.updated(takeBatch(batch, matches))]), rows);
    return takeBatch(
      batch,
      rows.filter((row) => row < batch.length),
    );
  }

  private updated(batch: ColumnBatch): ColumnBatch {
    const columns = batch.fields.map(({ name, required }, index) => {
      const column = this.values.get(name)?.evaluate(batch, { nowMs: this.nowMs }) ?? batch.columns[index];
      if (!required || !column.validity?.subarray(0, batch.length).includes(0)) return column;
      throw new VarveError('config', `${name} is "not null", and the update would make it null`, {
        fix: 'give it a value, as with coalesce()',
      });
    });
    return { ...batch, columns };
  }
}
