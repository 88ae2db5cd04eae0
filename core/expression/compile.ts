import { isNullAt, type Column, type ColumnBatch, type NumberColumn } from '../columns/batch.ts';
import { formatType, type DataType, type Field } from '../columns/types.ts';
import { VarveError } from '../errors.ts';
import { cast } from './cast.ts';
import { BOOLEAN, isUntyped, mistake, type Expression } from './expression.ts';
import { parseExpression } from './parse.ts';
import { Translator } from './translate.ts';

export interface CompiledExpression {
  type: DataType;
  /** The top-level columns that a batch must have for it. */
  columnNames: ReadonlySet<string>;
  /** For `judge`, which decides it from statistics. */
  root: Expression;
  evaluate(batch: ColumnBatch, options: EvaluateOptions): Column;
}

export interface EvaluateOptions {
  /** What `now()` is. */
  nowMs: number;
  /** Hears of each row that has no answer, as after an overflow. Without it, such a row throws. */
  fail?(row: number, cause: string): void;
}

/** Compiles one SQL expression, cast to `as` if that is given. Throws `config` for a mistake in it. */
export function compileExpression(text: string, fields: readonly Field[], as?: DataType): CompiledExpression {
  return compile(text, new Translator(fields), (root) => (as ? cast(root, as) : root));
}

/** An expression that is true, false or null. With `nowMs`, `now()` is a constant, so that statistics can decide it. */
export function compileCondition(text: string, fields: readonly Field[], nowMs?: number): CompiledExpression {
  return compile(text, new Translator(fields, { nowMs }), asCondition);
}

/** For a processor, whose rows have no answer where a value that they need went to `_rest`. */
export function compileForIncoming(
  text: string,
  fields: readonly Field[],
  kind: 'value' | 'condition',
): CompiledExpression {
  return compile(
    text,
    new Translator(fields, { isIncoming: true }),
    kind === 'condition' ? asCondition : (root) => root,
  );
}

function asCondition(root: Expression): Expression {
  if (root.type.kind === 'boolean' || isUntyped(root)) return cast(root, BOOLEAN);
  throw mistake(`this is ${formatType(root.type)}, not a condition`, 'compare it with something');
}

/** The rows for which the condition is true: not false, and not null. */
export function matchingRows(condition: CompiledExpression, batch: ColumnBatch, options: EvaluateOptions): Int32Array {
  const column = condition.evaluate(batch, options) as NumberColumn<'boolean'>;
  const rows = new Int32Array(batch.length);
  let count = 0;
  for (let row = 0; row < batch.length; row++)
    if (column.values[row] === 1 && !isNullAt(column, row)) rows[count++] = row;
  return rows.subarray(0, count);
}

const SHOWN_LENGTH = 80;

function compile(text: string, translator: Translator, finish: (root: Expression) => Expression): CompiledExpression {
  const place = `in "${text.length > SHOWN_LENGTH ? `${text.slice(0, SHOWN_LENGTH)}…` : text}"`;
  let root: Expression;
  try {
    root = finish(translator.translate(parseExpression(text)));
  } catch (error) {
    if (!(error instanceof VarveError)) throw error;
    throw new VarveError('config', `${place}: ${error.message}`, { fix: error.fix });
  }
  function evaluate(batch: ColumnBatch, { nowMs, fail = refuse }: EvaluateOptions): Column {
    return root.evaluate({
      length: batch.length,
      nowMs,
      column: (name) => batch.columns[batch.fields.findIndex((field) => field.name === name)],
      fail: (row, cause) => fail(row, `${place}: ${cause}`),
    });
  }
  return { type: root.type, columnNames: translator.columnNames, root, evaluate };
}

function refuse(_row: number, cause: string): never {
  throw new VarveError('badRecord', cause, { fix: 'wrap that part in try() to get null for such rows' });
}
