import { viewOf, type BytesColumn, type Column } from '../columns/batch.ts';
import { builderFor } from '../columns/builders.ts';
import { parseScalar, textWriter } from '../columns/parse/text-writers.ts';
import { formatScalar } from '../columns/text.ts';
import { formatType, isPrimitive, type DataType } from '../columns/types.ts';
import type { Scalar } from '../columns/values.ts';
import { DAY_MS } from '../units.ts';
import { floorDivide } from '../floor-divide.ts';
import { constant, constantOf, folded, isUntyped, mistake, type Expression, type Scope } from './expression.ts';
import { Failure, overNumbers, overScalars, rising, type ScalarFunction } from './kernels.ts';

export const DAY_MICROS = DAY_MS * 1000;

export const isText = ({ kind }: DataType): boolean => kind === 'string' || kind === 'json';
export const isWhole = ({ kind }: DataType): boolean => kind === 'int' || kind === 'long';
export const isExact = (type: DataType): boolean => isWhole(type) || type.kind === 'decimal';
export const isFloating = ({ kind }: DataType): boolean => kind === 'float' || kind === 'double';
export const isNumeric = (type: DataType): boolean => isExact(type) || isFloating(type);
export const isTimestamp = ({ kind }: DataType): boolean => kind === 'timestamp' || kind === 'timestamp_ntz';
export const scaleOf = (type: DataType): number => (type.kind === 'decimal' ? type.scale : 0);

export function cast(operand: Expression, to: DataType): Expression {
  const from = operand.type;
  if (isUntyped(operand)) return constant(to, null);
  const sameValues = formatType(from) === formatType(to) || (isTimestamp(from) && isTimestamp(to));
  if (sameValues || (isText(from) && to.kind === 'string')) {
    return { ...operand, type: to };
  }
  if (isText(from) && to.kind === 'binary') return overScalars(to, [operand], (text: string) => Buffer.from(text));
  if (isText(from) && isPrimitive(to) && to.kind !== 'json') return fromText(operand, to);
  if (to.kind === 'string' && isPrimitive(from))
    return overScalars(to, [operand], (value: Scalar) => sqlText(value, from));
  const conversion = conversionOf(from, to);
  if (!conversion) throw mistake(`cannot cast ${formatType(from)} to ${formatType(to)}`, conversionHint(from, to));
  const result = overNumbers(to, [operand], conversion.quick, conversion.exact);
  return to.kind === 'boolean' || to.kind === 'time' ? result : rising(result, operand, conversion.exact);
}

function conversionHint(from: DataType, to: DataType): string {
  const crossesTime = (isNumeric(from) && isTimestamp(to)) || (isTimestamp(from) && isNumeric(to));
  return crossesTime ? 'use epoch_ms(), which names the unit' : 'cast to string first, or leave the cast out';
}

interface Conversion {
  quick(value: number): number;
  exact: ScalarFunction;
}

function conversionOf(from: DataType, to: DataType): Conversion | undefined {
  const fromExact = isExact(from) || from.kind === 'boolean';
  if (fromExact && isExact(to)) return rescale(scaleOf(to) - scaleOf(from));
  if (isNumeric(from) && to.kind === 'boolean') {
    return { quick: (value) => Number(value !== 0), exact: (value: Scalar) => Number(value) !== 0 };
  }
  if ((fromExact || isFloating(from)) && isFloating(to)) return toFloating(from, to);
  if (isFloating(from) && isExact(to)) return fromFloating(to);
  if (from.kind === 'date' && isTimestamp(to)) {
    return { quick: (days) => days * DAY_MICROS, exact: (days: number) => BigInt(days) * BigInt(DAY_MICROS) };
  }
  if (isTimestamp(from) && to.kind === 'date') {
    return { quick: dayOf, exact: (micros: bigint) => floorDivide(micros, BigInt(DAY_MICROS)) };
  }
  if (isTimestamp(from) && to.kind === 'time') {
    const exact = (micros: bigint): bigint => micros - floorDivide(micros, BigInt(DAY_MICROS)) * BigInt(DAY_MICROS);
    return { quick: (micros) => floorRemainder(micros, DAY_MICROS), exact };
  }
  return undefined;
}

/** Multiplies by a power of ten. Halves round away from zero. */
export function rescale(power: number): Conversion {
  const factor = 10 ** Math.abs(power);
  const bigFactor = 10n ** BigInt(Math.abs(power));
  if (power >= 0) return { quick: (value) => value * factor, exact: (value: bigint) => BigInt(value) * bigFactor };
  return {
    quick(value) {
      const remainder = value % factor;
      return (value - remainder) / factor + (Math.abs(remainder) * 2 >= factor ? Math.sign(value) : 0);
    },
    exact: (value: bigint) => (BigInt(value) + (value < 0 ? -bigFactor : bigFactor) / 2n) / bigFactor,
  };
}

function toFloating(from: DataType, to: DataType): Conversion {
  const scale = scaleOf(from);
  const factor = 10 ** scale;
  const narrow = to.kind === 'float' ? Math.fround : Number;
  const exact = (value: Scalar): number => narrow(scale === 0 ? Number(value) : Number(`${value}e-${scale}`));
  return { quick: (value) => value / factor, exact };
}

function fromFloating(to: DataType): Conversion {
  const factor = 10 ** scaleOf(to);
  const quick = (value: number): number => (to.kind === 'decimal' ? roundAway(value * factor) : roundToEven(value));
  const notFinite = new Failure(`NaN and infinity are not ${formatType(to)} values`);
  return { quick, exact: (value: number) => (Number.isFinite(quick(value)) ? BigInt(quick(value)) : notFinite) };
}

export function roundAway(value: number): number {
  return value < 0 ? -Math.round(-value) : Math.round(value);
}

function roundToEven(value: number): number {
  const rounded = Math.round(value);
  return rounded - value === 0.5 && rounded % 2 !== 0 ? rounded - 1 : rounded;
}

export function floorRemainder(value: number, divisor: number): number {
  const remainder = value % divisor;
  return remainder < 0 ? remainder + divisor : remainder;
}

/** Dividing first could round the last microsecond of a day up into the next. */
export function dayOf(micros: number): number {
  return (micros - floorRemainder(micros, DAY_MICROS)) / DAY_MICROS;
}

/** Reads text as the formats do. */
function fromText(operand: Expression, to: DataType): Expression {
  const text = constantOf(operand);
  if (typeof text === 'string') {
    const parsed = parseScalar(text, to);
    if ('value' in parsed) return constant(to, parsed.value);
    throw mistake(`'${text}' is not a ${formatType(to)}: ${parsed.misfit.cause}`, 'correct the constant');
  }
  const builder = builderFor(to);
  const write = textWriter(to, builder);
  function evaluate(scope: Scope): Column {
    const { codes, entries, validity } = operand.evaluate(scope) as BytesColumn;
    const view = viewOf(entries.bytes);
    builder.reserve(scope.length);
    for (let row = 0; row < scope.length; row++) {
      if (validity?.[row] === 0) continue;
      const misfit = write(row, view, entries.offsets[codes[row]], entries.offsets[codes[row] + 1]);
      if (misfit) scope.fail(row, `cannot cast to ${formatType(to)}: ${misfit.cause}`);
    }
    return builder.finish(scope.length);
  }
  return folded({ type: to, evaluate }, [operand]);
}

/** SQL engines spell times and fractions otherwise than JSON does. */
function sqlText(value: Scalar, type: DataType): string {
  const text = formatScalar(value, type);
  if (isFloating(type)) return floatingText(Number(text));
  if (!isTimestamp(type) && type.kind !== 'time') return text;
  return text
    .replace('T', ' ')
    .replace(/(\.\d*?)0+(Z?)$/, '$1$2')
    .replace('Z', '+00');
}

const SMALLEST_PLAIN = 1e-4;
const LARGEST_PLAIN = 1e16;

function floatingText(value: number): string {
  if (!Number.isFinite(value)) return Number.isNaN(value) ? 'nan' : value < 0 ? '-inf' : 'inf';
  const size = Math.abs(value);
  if (size !== 0 && (size < SMALLEST_PLAIN || size >= LARGEST_PLAIN)) {
    return value.toExponential().replace(/e([+-])(\d)$/, 'e$10$2');
  }
  return (Object.is(value, -0) ? '-0' : String(value)) + (Number.isInteger(value) ? '.0' : '');
}
