import { formatType } from '../../columns/types.ts';
import { divide } from '../arithmetic.ts';
import { floorDivide } from '../../floor-divide.ts';
import { cast, isFloating, isNumeric, rescale, roundAway, scaleOf } from '../cast.ts';
import { compare } from '../compare.ts';
import { BOOLEAN, constant, constantOf, DOUBLE, isUntyped, LONG, mistake, type Expression } from '../expression.ts';
import { Failure, overNumbers, overScalars } from '../kernels.ts';
import { attempt, caseOf, isNull, junction } from '../logic.ts';
import { decimal, expect, precisionOf } from '../unify.ts';
import { simple, type FunctionTable, type SqlFunction } from './signature.ts';

const ceil = toWhole(Math.ceil, (value, unit) => -floorDivide(-value, unit));
const power: SqlFunction = {
  arity: [2, 2],
  build: (args, name) =>
    overNumbers(
      DOUBLE,
      args.map((arg) => expect(arg, DOUBLE, `${name}()`)),
      Math.pow,
    ),
};

export const MATH_FUNCTIONS: FunctionTable = {
  abs: {
    arity: [1, 1],
    build([arg], name) {
      const value = numeric(arg, name);
      return overNumbers(value.type, [value], Math.abs, (exact: bigint) => (exact < 0n ? -exact : exact));
    },
  },
  round: { arity: [1, 2], build: ([value, places = constant(LONG, 0n)], name) => round(numeric(value, name), places) },
  floor: toWhole(Math.floor, floorDivide),
  ceil,
  ceiling: ceil,
  sqrt: simple([DOUBLE], DOUBLE, (value: number) =>
    value < 0 ? new Failure('a negative number has no root') : Math.sqrt(value),
  ),
  ln: simple([DOUBLE], DOUBLE, (value: number) =>
    value <= 0 ? new Failure('ln() needs a number above 0') : Math.log(value),
  ),
  pow: power,
  power,
  divide: {
    arity: [2, 2],
    build: ([a, b], name) => divide(expect(a, LONG, `${name}()`), expect(b, LONG, `${name}()`)),
  },
  isnan: simple([DOUBLE], BOOLEAN, Number.isNaN),
  if: { arity: [3, 3], build: ([when, result, otherwise]) => caseOf([{ when, result }], otherwise) },
  try: { arity: [1, 1], build: ([operand]) => attempt(operand) },
};

/** `greatest` and `least`, which pass over nulls. */
export function extreme(operator: '>=' | '<=', operands: readonly Expression[]): Expression {
  const branches = operands.slice(0, -1).map((result, index) => {
    const wins = operands
      .slice(index + 1)
      .map((other) => junction('or', [isNull(other), compare(operator, result, other)]));
    return { when: junction('and', wins), result };
  });
  return caseOf(branches, operands.at(-1));
}

function numeric(arg: Expression, name: string): Expression {
  if (isUntyped(arg) || arg.type.kind === 'int') return cast(arg, LONG);
  if (isNumeric(arg.type)) return arg;
  throw mistake(`${name}() takes a number, not ${formatType(arg.type)}`, 'write cast(... as double)');
}

function round(value: Expression, placesArg: Expression): Expression {
  const given = constantOf(expect(placesArg, LONG, 'round()'));
  if (typeof given !== 'bigint')
    throw mistake('round() takes a constant number of places', 'write it as in round(price, 2)');
  const places = Number(given);
  const { type } = value;
  if (isFloating(type)) return overNumbers(type, [value], (number) => roundFloating(number, places));
  if (places >= scaleOf(type)) return value;
  const down = rescale(places - scaleOf(type));
  const up = rescale(Math.max(-places, 0));
  const resultType = type.kind === 'decimal' ? decimal(type.precision + 1, Math.max(places, 0)) : type;
  const exact = (number: never): ReturnType<typeof up.exact> => up.exact(down.exact(number) as never);
  return overNumbers(resultType, [value], (number) => up.quick(down.quick(number)), exact);
}

function roundFloating(value: number, places: number): number {
  const factor = 10 ** Math.abs(places);
  const rounded = places < 0 ? roundAway(value / factor) * factor : roundAway(value * factor) / factor;
  return Number.isFinite(rounded) ? rounded : value;
}

function toWhole(floating: (value: number) => number, exact: (unscaled: bigint, unit: bigint) => bigint): SqlFunction {
  return {
    arity: [1, 1],
    build([arg], name) {
      const value = numeric(arg, name);
      if (isFloating(value.type)) return overNumbers(value.type, [value], floating);
      if (scaleOf(value.type) === 0) return value;
      const unit = 10n ** BigInt(scaleOf(value.type));
      return overScalars(decimal(precisionOf(value.type), 0), [value], (unscaled: bigint) => exact(unscaled, unit));
    },
  };
}
