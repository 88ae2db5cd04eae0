import { isNullAt, layoutOf, type BytesColumn, type Column } from '../columns/batch.ts';
import { builderFor } from '../columns/builders.ts';
import { takeColumn } from '../columns/take.ts';
import { formatType, type DataType } from '../columns/types.ts';
import { setValue, valueAt, type Scalar, type Value } from '../columns/values.ts';
import { constant, constantOf, folded, type Expression, type Scope } from './expression.ts';
import { fromNumbers, toNumbers } from './numbers.ts';

/** What a function returns for arguments that have no answer. */
export class Failure {
  readonly cause: string;

  constructor(cause: string) {
    this.cause = cause;
  }
}

/** Never given a null. */
export type ScalarFunction = (...values: never[]) => Value | Failure;

/** A function of stored values that is null if any argument is. Over a column of text, it runs once for each entry. */
export function overScalars(type: DataType, args: readonly Expression[], compute: ScalarFunction): Expression {
  if (args.some((arg) => constantOf(arg) === null)) return constant(type, null);
  const evaluate = (scope: Scope): Column => computeScalars(type, args, columnsOf(args, scope), compute, scope);
  return folded({ type, evaluate }, args);
}

/**
 * A function of one or two numbers. `quick` works on doubles, and must give a result at or above 2^53, or NaN, where it
 * is not exact. `exact` then takes the batch over, on stored values.
 */
export function overNumbers(
  type: DataType,
  args: readonly Expression[],
  quick: (a: number, b: number) => number,
  exact: ScalarFunction = quick,
): Expression {
  if (args.some((arg) => constantOf(arg) === null)) return constant(type, null);
  const constants = args.map((arg) =>
    constantOf(arg) === undefined ? undefined : toNumbers(arg.evaluate({ length: 1 } as Scope), 1),
  );
  function evaluate(scope: Scope): Column {
    const columns = columnsOf(args, scope);
    const inputs = columns.map((column, index) => (column ? toNumbers(column, scope.length) : constants[index]));
    if (inputs.every((input) => input !== undefined)) {
      const numbers = computeNumbers(inputs[0], inputs.at(-1)!, quick, scope.length);
      const result = fromNumbers(type, numbers, allValid(columns));
      if (result) return result;
    }
    return computeScalars(type, args, columns, exact, scope);
  }
  return folded({ type, evaluate }, args);
}

/** Marks a function of one operand as never falling, so that the operand's bounds give its own. */
export function rising(result: Expression, operand: Expression, compute: ScalarFunction): Expression {
  if (constantOf(result) !== undefined) return result;
  const apply = (value: Scalar): Scalar | undefined => {
    const answer = checked(result.type, compute(value as never));
    return answer instanceof Failure ? undefined : (answer as Scalar);
  };
  return { ...result, form: { kind: 'rising', operand, apply } };
}

/** 1 where no column is null. */
export function allValid(columns: readonly (Column | undefined)[]): Uint8Array | undefined {
  const [first, ...others] = columns.flatMap((column) => (column?.validity ? [column.validity] : []));
  if (others.length === 0) return first;
  const validity = first.slice();
  for (const other of others) for (let row = 0; row < validity.length; row++) validity[row] &= other[row];
  return validity;
}

/** Undefined for a constant, which needs no column. */
function columnsOf(args: readonly Expression[], scope: Scope): (Column | undefined)[] {
  return args.map((arg) => (constantOf(arg) === undefined ? arg.evaluate(scope) : undefined));
}

function computeNumbers(
  a: Float64Array,
  b: Float64Array,
  quick: (a: number, b: number) => number,
  length: number,
): Float64Array {
  const stepA = a.length < length ? 0 : 1;
  const stepB = b.length < length ? 0 : 1;
  const numbers = new Float64Array(length);
  for (let row = 0; row < length; row++) numbers[row] = quick(a[row * stepA], b[row * stepB]);
  return numbers;
}

function computeScalars(
  type: DataType,
  args: readonly Expression[],
  columns: readonly (Column | undefined)[],
  compute: ScalarFunction,
  scope: Scope,
): Column {
  const values = args.map(constantOf);
  const varying = columns.flatMap((column, index) => (column ? [index] : []));
  const onlyColumn = varying.length === 1 ? columns[varying[0]] : undefined;
  const distinct = onlyColumn?.layout === 'bytes' ? distinctRows(onlyColumn, scope.length) : undefined;
  const count = distinct?.firstRows.length ?? scope.length;
  const validity = allValid(columns);
  const failures = new Map<number, string>();
  const builder = builderFor(type);
  builder.reserve(count);
  for (let slot = 0; slot < count; slot++) {
    const row = distinct ? distinct.firstRows[slot] : slot;
    if (validity?.[row] === 0) continue;
    for (const index of varying) values[index] = valueAt(columns[index]!, args[index].type, row);
    const result = checked(type, compute(...(values as never[])));
    if (result instanceof Failure) failures.set(slot, result.cause);
    else setValue(builder, type, slot, result);
  }
  for (let row = 0; failures.size > 0 && row < scope.length; row++) {
    const cause = failures.get(distinct ? distinct.slots[row] : row);
    if (cause !== undefined) scope.fail(row, cause);
  }
  return distinct ? takeColumn(builder.finish(count), distinct.slots) : builder.finish(count);
}

/** The first row of each entry in use, nulls counting as one more, and each row's place in that list. */
export function distinctRows(column: BytesColumn, length: number): { firstRows: number[]; slots: Int32Array } {
  const nullCode = column.entries.offsets.length - 1;
  const slotOfCode = new Int32Array(nullCode + 1).fill(-1);
  const firstRows: number[] = [];
  const slots = new Int32Array(length);
  for (let row = 0; row < length; row++) {
    const code = isNullAt(column, row) ? nullCode : column.codes[row];
    if (slotOfCode[code] < 0) slotOfCode[code] = firstRows.push(row) - 1;
    slots[row] = slotOfCode[code];
  }
  return { firstRows, slots };
}

/** Exact results come as bigints. One that the type cannot hold is a failure, never a wrapped value. */
function checked(type: DataType, result: Value | Failure): Value | Failure {
  if (typeof result !== 'bigint') return result;
  const isNarrow = layoutOf(type) === 'int32';
  const fits =
    type.kind === 'decimal'
      ? (result < 0n ? -result : result) < 10n ** BigInt(type.precision)
      : BigInt.asIntN(isNarrow ? 32 : 64, result) === result;
  if (!fits) return new Failure(`the result is too large for ${formatType(type)}`);
  return isNarrow ? Number(result) : result;
}
