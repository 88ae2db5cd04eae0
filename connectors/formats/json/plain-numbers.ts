import type { Int64Builder, NumberBuilder } from '../../../core/columns/builders.ts';
import { nearestDouble, POWERS_OF_TEN } from '../../../core/columns/parse/double.ts';
import { highWord } from '../../../core/columns/parse/number.ts';
import type { DataType, TimeUnit } from '../../../core/columns/types.ts';

// Nearly all numbers have no exponent and fit their type at a glance. These store such a one and return its end, a third
// faster than `NumberScanner`, whose method they share. For any other, valid or not, they store nothing and return NOT_PLAIN.

const NOT_PLAIN = -1;
const MINUS = 0x2d;
const ZERO = 0x30;
const POINT_DIGIT = 0x2e - ZERO;
const LOWER_E_DIGIT = 0x65 - ZERO;
const UPPER_E_DIGIT = 0x45 - ZERO;
const TWO_TO_32 = 2 ** 32;
const EXACT_BELOW = 2 ** 53;
const RECOVERABLE_BELOW = 1e21;
const DIVISORS = POWERS_OF_TEN;

export function readPlainDouble(
  view: DataView,
  start: number,
  builder: NumberBuilder<'float64'>,
  slot: number,
): number {
  const isNegative = view.getUint8(start) === MINUS;
  let at = isNegative ? start + 1 : start;
  let low = view.getUint8(at) - ZERO;
  if (low >>> 0 > 9) return NOT_PLAIN;
  let near = low;
  let digit = view.getUint8(++at) - ZERO;
  if (low === 0 && digit >>> 0 <= 9) return NOT_PLAIN;
  for (; digit >>> 0 <= 9; digit = view.getUint8(++at) - ZERO) {
    near = near * 10 + digit;
    low = (Math.imul(low, 10) + digit) | 0;
  }
  let places = 0;
  if (digit === POINT_DIGIT) {
    const point = at;
    for (digit = view.getUint8(++at) - ZERO; digit >>> 0 <= 9; digit = view.getUint8(++at) - ZERO) {
      near = near * 10 + digit;
      low = (Math.imul(low, 10) + digit) | 0;
    }
    places = at - point - 1;
    if (places === 0 || places >= DIVISORS.length) return NOT_PLAIN;
  }
  if (digit === LOWER_E_DIGIT || digit === UPPER_E_DIGIT) return NOT_PLAIN;
  let magnitude = near / DIVISORS[places];
  if (near >= EXACT_BELOW) {
    if (places === 0 || near >= RECOVERABLE_BELOW) return NOT_PLAIN;
    magnitude = nearestDouble(near, (low - (near | 0)) | 0, 0 - places);
    if (Number.isNaN(magnitude)) return NOT_PLAIN;
  }
  builder.values[slot] = isNegative ? -magnitude : magnitude;
  builder.validity[slot] = 1;
  return at;
}

/** Any whole number of up to `digits` digits fits the type, and is stored times `factor`. */
export interface PlainInteger {
  digits: number;
  factor: number;
}

const LONG: PlainInteger = { digits: 18, factor: 1 };
const EPOCHS: Record<TimeUnit, PlainInteger | undefined> = {
  s: { digits: 11, factor: 1_000_000 },
  ms: { digits: 14, factor: 1000 },
  us: { digits: 17, factor: 1 },
  ns: undefined,
};

export function plainIntegerOf(type: DataType): PlainInteger | undefined {
  if (type.kind === 'timestamp' || type.kind === 'timestamp_ntz') return type.unit && EPOCHS[type.unit];
  return type.kind === 'long' ? LONG : undefined;
}

export function readPlainInteger(
  view: DataView,
  start: number,
  { digits, factor }: PlainInteger,
  builder: Int64Builder,
  slot: number,
): number {
  let low = view.getUint8(start) - ZERO;
  if (low >>> 0 > 9) return NOT_PLAIN;
  const hasLeadingZero = low === 0;
  let near = low;
  let at = start + 1;
  for (let four = fourDigits(view, at); four >= 0; four = fourDigits(view, (at += 4))) {
    near = near * 10_000 + four;
    low = (Math.imul(low, 10_000) + four) | 0;
  }
  let digit = view.getUint8(at) - ZERO;
  for (; digit >>> 0 <= 9; digit = view.getUint8(++at) - ZERO) {
    near = near * 10 + digit;
    low = (Math.imul(low, 10) + digit) | 0;
  }
  if (at - start > (hasLeadingZero ? 1 : digits)) return NOT_PLAIN;
  if (digit === POINT_DIGIT || digit === LOWER_E_DIGIT || digit === UPPER_E_DIGIT) return NOT_PLAIN;
  low = Math.imul(low, factor);
  near *= factor;
  builder.setWords(slot, low, near < TWO_TO_32 ? 0 : highWord(near, low));
  return at;
}

/** The value of four digits, or -1. */
function fourDigits(view: DataView, at: number): number {
  const digits = view.getInt32(at, true) ^ 0x30303030;
  if ((((digits + 0x06060606) | digits) & 0xf0f0f0f0) !== 0) return -1;
  const pairs = (Math.imul(digits, 10) + (digits >> 8)) & 0x00ff00ff;
  return (pairs & 0xff) * 100 + (pairs >> 16);
}
