import { layoutOf, type BytesColumn, type Column } from '../columns/batch.ts';
import { formatType, isPrimitive } from '../columns/types.ts';
import type { Scalar } from '../columns/values.ts';
import { BOOLEAN, constantOf, folded, mistake, type Comparison, type Expression, type Scope } from './expression.ts';
import { allValid, overNumbers, overScalars } from './kernels.ts';
import { junction } from './logic.ts';
import { unify } from './unify.ts';

/** For each operator, whether it holds when the left side is less, equal and greater. */
export const OUTCOMES: Record<Comparison, readonly [number, number, number]> = {
  '=': [0, 1, 0],
  '<>': [1, 0, 1],
  '<': [1, 0, 0],
  '<=': [1, 1, 0],
  '>': [0, 0, 1],
  '>=': [0, 1, 1],
};

/** Past this many constants, a set is quicker than comparing with each. */
const SHORT_LIST = 8;

export function isComparison(text: string): text is Comparison {
  return Object.hasOwn(OUTCOMES, text);
}

export function compare(operator: Comparison, a: Expression, b: Expression): Expression {
  const [left, right] = unify([a, b], `the comparison ${operator}`);
  if (!isPrimitive(left.type)) throw mistake(`cannot compare ${formatType(left.type)} values`, 'compare their fields');
  const outcomes = OUTCOMES[operator];
  const result =
    layoutOf(left.type) === 'bytes' && left.type.kind !== 'decimal'
      ? folded({ type: BOOLEAN, evaluate: (scope) => compareBytes(outcomes, left, right, scope) }, [left, right])
      : overNumbers(
          BOOLEAN,
          [left, right],
          (x, y) => outcomes[orderOfNumbers(x, y) + 1],
          (x: Scalar, y: Scalar) => outcomes[orderOf(x, y) + 1] === 1,
        );
  return result.form ? result : { ...result, form: { kind: 'compare', operator, left, right } };
}

export function isIn(operand: Expression, items: readonly Expression[]): Expression {
  const [left, ...choices] = unify([operand, ...items], 'the list after IN');
  const anyEqual = junction(
    'or',
    choices.map((choice) => compare('=', left, choice)),
  );
  const values = choices.map(constantOf);
  if (values.length <= SHORT_LIST || values.some((value) => value === undefined || typeof value === 'object'))
    return anyEqual;
  const set = new Set(values);
  return { ...overScalars(BOOLEAN, [left], (value: Scalar) => set.has(value)), form: anyEqual.form };
}

/** -1, 0 or 1 in SQL's order: text by its bytes, zeros of either sign equal, and NaN above all else. */
export function orderOf(a: Scalar, b: Scalar): number {
  if (typeof a === 'number') return orderOfNumbers(a, b as number);
  if (typeof a === 'string') return Buffer.compare(Buffer.from(a), Buffer.from(b as string));
  if (a instanceof Uint8Array) return Buffer.compare(a, b as Uint8Array);
  return a < b ? -1 : Number(a > b);
}

function orderOfNumbers(a: number, b: number): number {
  if (a < b) return -1;
  if (a > b) return 1;
  return a === b ? 0 : Number(Number.isNaN(a)) - Number(Number.isNaN(b));
}

function compareBytes(outcomes: readonly number[], left: Expression, right: Expression, scope: Scope): Column {
  const a = left.evaluate(scope) as BytesColumn;
  const b = right.evaluate(scope) as BytesColumn;
  const validity = allValid([a, b]);
  const values = new Uint8Array(scope.length);
  for (let row = 0; row < scope.length; row++) {
    if (validity?.[row] !== 0) values[row] = outcomes[orderOfEntries(a, b, row) + 1];
  }
  return { layout: 'boolean', validity, values };
}

function orderOfEntries(a: BytesColumn, b: BytesColumn, row: number): number {
  let atA = a.entries.offsets[a.codes[row]];
  let atB = b.entries.offsets[b.codes[row]];
  const endA = a.entries.offsets[a.codes[row] + 1];
  const endB = b.entries.offsets[b.codes[row] + 1];
  for (; atA < endA && atB < endB; atA++, atB++) {
    const difference = a.entries.bytes[atA] - b.entries.bytes[atB];
    if (difference !== 0) return Math.sign(difference);
  }
  return Math.sign(endA - atA - (endB - atB));
}
