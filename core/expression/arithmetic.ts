import { formatType } from '../columns/types.ts';
import { cast, isExact, isFloating, isNumeric, isWhole, scaleOf } from './cast.ts';
import { constant, DATE, DOUBLE, INT, isUntyped, LONG, mistake, type Expression } from './expression.ts';
import { overNumbers } from './kernels.ts';
import { decimal, MAX_PRECISION, precisionOf, unify } from './unify.ts';

export type Operator = '+' | '-' | '*' | '/' | '%';

const QUICK: Record<Operator, (a: number, b: number) => number> = {
  '+': (a, b) => a + b,
  '-': (a, b) => a - b,
  '*': (a, b) => a * b,
  '/': (a, b) => a / b,
  '%': (a, b) => a % b,
};

const EXACT: Record<Exclude<Operator, '/'>, (a: bigint, b: bigint) => bigint | null> = {
  '+': (a, b) => BigInt(a) + BigInt(b),
  '-': (a, b) => BigInt(a) - BigInt(b),
  '*': (a, b) => BigInt(a) * BigInt(b),
  '%': (a, b) => (b ? a % b : null),
};

export function isOperator(text: string): text is Operator {
  return Object.hasOwn(QUICK, text);
}

/** Whole numbers give a long, decimals stay exact, and `/` always gives a fraction. */
export function arithmetic(operator: Operator, left: Expression, right: Expression): Expression {
  if (left.type.kind === 'date' || right.type.kind === 'date') return dateArithmetic(operator, left, right);
  if ([left, right].some((operand) => !isNumeric(operand.type) && !isUntyped(operand)))
    throw misuse(operator, left, right);
  const [a, b] = [left, right].map((operand) => (isUntyped(operand) ? constant(INT, null) : operand));
  if (operator === '*' && isExact(a.type) && isExact(b.type) && !(isWhole(a.type) && isWhole(b.type))) {
    return multiplyDecimals(a, b);
  }
  const operands = unify([a, b], operator);
  const { type } = operands[0];
  if (isFloating(type)) return overNumbers(type, operands, QUICK[operator]);
  if (operator === '/') return overNumbers(DOUBLE, [cast(a, DOUBLE), cast(b, DOUBLE)], QUICK[operator]);
  const carry = operator === '%' ? 0 : 1;
  const resultType = type.kind === 'decimal' ? decimal(type.precision + carry, type.scale) : LONG;
  const widened = operands.map((operand) => (type.kind === 'int' ? cast(operand, LONG) : operand));
  return overNumbers(resultType, widened, QUICK[operator], EXACT[operator]);
}

/** Whole-number division, toward zero. Null for a divisor of zero. */
export function divide(left: Expression, right: Expression): Expression {
  const exact = (a: bigint, b: bigint): bigint | null => (b ? a / b : null);
  return overNumbers(LONG, [left, right], (a, b) => (a - (a % b)) / b, exact);
}

export function negate(operand: Expression): Expression {
  if (!isFloating(operand.type)) return arithmetic('-', constant(INT, 0), operand);
  return overNumbers(operand.type, [operand], (value) => -value);
}

function multiplyDecimals(a: Expression, b: Expression): Expression {
  const scale = scaleOf(a.type) + scaleOf(b.type);
  if (scale > MAX_PRECISION) throw mistake(`the product needs ${scale} decimal places`, 'cast one side to double');
  return overNumbers(decimal(precisionOf(a.type) + precisionOf(b.type), scale), [a, b], QUICK['*'], EXACT['*']);
}

function dateArithmetic(operator: Operator, left: Expression, right: Expression): Expression {
  if (operator !== '+' && operator !== '-') throw misuse(operator, left, right);
  const isSpan = operator === '-' && left.type.kind === 'date' && right.type.kind === 'date';
  const isShift = isWhole(right.type) || (operator === '+' && isWhole(left.type));
  if (!isSpan && !isShift) throw misuse(operator, left, right);
  return overNumbers(isSpan ? LONG : DATE, [left, right], QUICK[operator], EXACT[operator]);
}

function misuse(operator: Operator, left: Expression, right: Expression): Error {
  return mistake(
    `cannot work out ${formatType(left.type)} ${operator} ${formatType(right.type)}`,
    "cast text to a number, join text with ||, shift a time by interval '1 hour', or subtract times with epoch_ms()",
  );
}
