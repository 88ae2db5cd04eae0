import type { Column } from '../columns/batch.ts';
import { repeatValue } from '../columns/repeat.ts';
import type { DataType } from '../columns/types.ts';
import { valueAt, type Scalar, type Value } from '../columns/values.ts';
import { VarveError } from '../errors.ts';

/** A typed expression, evaluated over a whole batch at a time. */
export interface Expression {
  type: DataType;
  evaluate(scope: Scope): Column;
  /** What it is, where that lets statistics decide it without reading rows. */
  form?: Form;
}

export interface Scope {
  length: number;
  nowMs: number;
  column(name: string): Column;
  /** The row has no answer, as after an overflow. Its result is null. The cause never quotes a value. */
  fail(row: number, cause: string): void;
}

export type Comparison = '=' | '<>' | '<' | '<=' | '>' | '>=';

export type Form =
  | { kind: 'column'; path: readonly string[] }
  /** A bare NULL is `untyped`: it takes the type of what it meets. */
  | { kind: 'constant'; value: Value; untyped?: boolean }
  | { kind: 'compare'; operator: Comparison; left: Expression; right: Expression }
  | { kind: 'and' | 'or'; operands: readonly Expression[] }
  | { kind: 'not' | 'isNull'; operand: Expression }
  /** True only where the operand is true, and null only where it is null. */
  | { kind: 'within'; operand: Expression }
  /** A function that never falls as its operand rises, and is null only for null. Undefined where it fails. */
  | { kind: 'rising'; operand: Expression; apply(value: Scalar): Scalar | undefined };

export const BOOLEAN: DataType = { kind: 'boolean' };
export const INT: DataType = { kind: 'int' };
export const LONG: DataType = { kind: 'long' };
export const DOUBLE: DataType = { kind: 'double' };
export const STRING: DataType = { kind: 'string' };
export const DATE: DataType = { kind: 'date' };
export const TIMESTAMP: DataType = { kind: 'timestamp' };

export function constant(type: DataType, value: Value, untyped = false): Expression {
  return {
    type,
    form: { kind: 'constant', value, untyped },
    evaluate: ({ length }) => repeatValue(type, value, length),
  };
}

/** Undefined unless the expression is a constant. */
export function constantOf({ form }: Expression): Value | undefined {
  return form?.kind === 'constant' ? form.value : undefined;
}

export function isUntyped({ form }: Expression): boolean {
  return form?.kind === 'constant' && form.untyped === true;
}

/** Works out at once what depends on constants alone, so that a mistake there shows before any row is read. */
export function folded(expression: Expression, operands: readonly Expression[]): Expression {
  if (operands.some((operand) => constantOf(operand) === undefined)) return expression;
  const fail = (_row: number, cause: string): never => {
    throw mistake(cause, 'correct the constant');
  };
  const column = expression.evaluate({ length: 1, nowMs: 0, column: () => fail(0, 'a constant has no column'), fail });
  return constant(expression.type, valueAt(column, expression.type, 0));
}

/** A scope in which only the rows that `counts` marks can fail, as in a branch that the others do not take. */
export function guarded(scope: Scope, counts: Uint8Array): Scope {
  return { ...scope, fail: (row, cause) => void (counts[row] && scope.fail(row, cause)) };
}

export function mistake(message: string, fix: string): VarveError {
  return new VarveError('config', message, { fix });
}
