import { TWO_TO_32 } from '../batch.ts';
import { textOf } from './ascii.ts';
import { nearestDouble, POWERS_OF_TEN } from './double.ts';

const NOT_A_NUMBER = -1;

// Hot loops compare with constants of their own module, which the compiler folds. It loads imported ones each time.
const PLUS = 0x2b;
const MINUS = 0x2d;
const POINT = 0x2e;
const ZERO = 0x30;
const LOWER_E = 0x65;
const LOWER_CASE_BIT = 0x20;

const EXACT_BELOW = 2 ** 53;
const MAX_EXACT_POWER = 22;
/** Below this, `near` is off by far less than 2 ** 31, so `low` settles the exact value. */
const RECOVERABLE_BELOW = 1e21;
const EXPONENT_CAP = 100_000_000;
const TWO_TO_31 = 2 ** 31;
const WORD_BYTES = 4;
/** A word times ten to this power is still exact in a double. */
const DIGITS_AT_ONCE = 6;

/**
 * Reads decimal numbers exactly, with no string or bigint. The digits are summed twice: in a double, which gets the
 * high bits right, and in a wrapping 32-bit integer, which gets the low bits right.
 */
export class NumberScanner {
  negative = false;
  /** Written with no point and no exponent. */
  isInteger = true;
  /** The magnitude is the digits times ten to this power. */
  private power = 0;
  /** The digits as one whole number, rounded. After `scale`, the signed result. */
  near = 0.5;
  /** The exact low 32 bits of that number. */
  low = 0;
  private digitsStart = 0;
  private digitsEnd = 0;
  private digitCount = 0;

  /** Returns where the number ends, or `NOT_A_NUMBER`. `strict` is JSON's grammar, which forbids +1, 01, .5 and 5. */
  scan(source: DataView, start: number, end: number, strict: boolean): number {
    if (start >= end) return NOT_A_NUMBER;
    const sign = source.getUint8(start);
    const first = sign === MINUS || (sign === PLUS && !strict) ? start + 1 : start;
    let near = 0;
    let low = 0;
    let point = -1;
    let byte = 0;
    let at = first;
    for (; at < end; at++) {
      byte = source.getUint8(at);
      const digit = byte - ZERO;
      if (digit >>> 0 <= 9) {
        near = near * 10 + digit;
        low = (Math.imul(low, 10) + digit) | 0;
      } else if (byte === POINT && point < 0) point = at;
      else break;
    }
    const wholeDigits = (point < 0 ? at : point) - first;
    const fractionDigits = point < 0 ? 0 : at - point - 1;
    if (wholeDigits === 0 || point === at - 1) {
      if (strict || wholeDigits + fractionDigits === 0) return NOT_A_NUMBER;
    } else if (strict && wholeDigits > 1 && source.getUint8(first) === ZERO) return NOT_A_NUMBER;

    this.negative = sign === MINUS;
    this.isInteger = point < 0;
    this.power = 0 - fractionDigits;
    this.near = near;
    this.low = low;
    this.digitsStart = first;
    this.digitsEnd = at;
    this.digitCount = wholeDigits + fractionDigits;
    return (byte | LOWER_CASE_BIT) === LOWER_E ? this.scanExponent(source, at + 1, end) : at;
  }

  /** The nearest double, ties to even. */
  toDouble(source: DataView): number {
    const { near, power } = this;
    // Two exact doubles and one operation: a single rounding.
    const isSimple = near < EXACT_BELOW && power <= 0 && power >= -MAX_EXACT_POWER;
    const magnitude = isSimple ? near / POWERS_OF_TEN[0 - power] : this.longMagnitude(source);
    return this.negative ? -magnitude : magnitude;
  }

  /** The nearest float. Rounding by way of a double goes wrong only where that double lies midway between two floats. */
  toFloat(source: DataView): number {
    const double = this.toDouble(source);
    const float = Math.fround(double);
    const other = double + (double - float);
    if (float === double || !Number.isFinite(float) || Math.fround(other) !== other) return float;
    const binaryPlaces = 150;
    const midpoint = BigInt(Math.abs(double) * 2 ** binaryPlaces) * 10n ** BigInt(Math.max(-this.power, 0));
    const exact = (BigInt(this.digits(source)) * 10n ** BigInt(Math.max(this.power, 0))) << BigInt(binaryPlaces);
    if (exact === midpoint) return float;
    return exact > midpoint === Math.abs(other) > Math.abs(float) ? other : float;
  }

  /**
   * Leaves the number times `10 ** places`, rounded down, in `near` and `low`, and returns whether nothing was cut off.
   * Once for each `scan`.
   */
  scale(source: DataView, places: number): boolean {
    const shift = this.power + places;
    let isExact = true;
    if (shift < 0) isExact = this.keepDigits(source, this.digitCount + shift);
    else if (shift > 0) this.appendZeros(shift);
    if (this.negative) {
      const borrow = isExact ? 0 : 1;
      this.near = 0 - this.near - borrow;
      this.low = (0 - this.low - borrow) | 0;
    }
    return isExact;
  }

  /** After `scale`: whether the result is a 64-bit integer. */
  fitsInt64(): boolean {
    const high = highWord(this.near, this.low);
    return high >= -TWO_TO_31 && high < TWO_TO_31;
  }

  /** After an exact `scale`: fills `words` with the result, big-endian. False if it has more than `maxDigits` digits. */
  toWords(source: DataView, places: number, maxDigits: number, words: DataView): boolean {
    const { digitsEnd } = this;
    const sign = this.negative ? -1 : 1;
    let at = this.digitsStart;
    let count = this.digitCount + this.power + places;
    for (; at < digitsEnd && source.getUint8(at) <= ZERO; at++) if (source.getUint8(at) === ZERO) count--;
    if (at === digitsEnd) count = 0;
    if (count > maxDigits) return false;
    for (let word = 0; word < words.byteLength; word += WORD_BYTES) words.setInt32(word, 0);
    for (; count > 0; count -= DIGITS_AT_ONCE) {
      const length = Math.min(count, DIGITS_AT_ONCE);
      let group = 0;
      for (let done = 0; done < length; done++) {
        if (at < digitsEnd && source.getUint8(at) === POINT) at++;
        group = group * 10 + (at < digitsEnd ? source.getUint8(at++) - ZERO : 0);
      }
      multiplyAndAdd(words, POWERS_OF_TEN[length], sign * group);
    }
    return true;
  }

  /** Whether it is an integer past those that doubles tell apart, such as a 64-bit id. */
  isHugeInteger(): boolean {
    return this.near >= EXACT_BELOW && this.isInteger;
  }

  private scanExponent(source: DataView, start: number, end: number): number {
    const sign = start < end ? source.getUint8(start) : 0;
    const first = sign === MINUS || sign === PLUS ? start + 1 : start;
    let exponent = 0;
    let at = first;
    for (; at < end; at++) {
      const digit = source.getUint8(at) - ZERO;
      if (digit >>> 0 > 9) break;
      exponent = Math.min(exponent * 10 + digit, EXPONENT_CAP);
    }
    this.isInteger = false;
    this.power = sign === MINUS ? this.power - exponent : this.power + exponent;
    return at === first ? NOT_A_NUMBER : at;
  }

  private longMagnitude(source: DataView): number {
    const { near, low, power } = this;
    const magnitude = near < RECOVERABLE_BELOW ? nearestDouble(near, (low - (near | 0)) | 0, power) : NaN;
    return Number.isNaN(magnitude) ? Number(`${this.digits(source)}e${power}`) : magnitude;
  }

  private appendZeros(count: number): void {
    // More zeros than this put any number but 0 out of every range already.
    const factor = POWERS_OF_TEN[Math.min(count, MAX_EXACT_POWER)];
    this.near *= factor;
    this.low = Math.imul(this.low, factor);
  }

  /** Sums only the first `count` digits, and returns whether the others are all zero. */
  private keepDigits(source: DataView, count: number): boolean {
    let near = 0;
    let low = 0;
    let dropped = 0;
    for (let at = this.digitsStart; at < this.digitsEnd; at++) {
      const digit = source.getUint8(at) - ZERO;
      if (digit === POINT - ZERO) continue;
      if (count-- > 0) {
        near = near * 10 + digit;
        low = (Math.imul(low, 10) + digit) | 0;
      } else dropped |= digit;
    }
    this.near = near;
    this.low = low;
    return dropped === 0;
  }

  private digits(source: DataView): string {
    return textOf(source, this.digitsStart, this.digitsEnd).replace('.', '');
  }
}

/** The high word of the integer that is close to `near` and whose low word is exactly `low`. */
export function highWord(near: number, low: number): number {
  return Math.floor((near - (low >>> 0)) / TWO_TO_32 + 0.5);
}

/** In two's complement, so that the addend may be negative. */
function multiplyAndAdd(words: DataView, factor: number, addend: number): void {
  let carry = addend;
  for (let at = words.byteLength - WORD_BYTES; at >= 0; at -= WORD_BYTES) {
    const sum = words.getUint32(at) * factor + carry;
    words.setInt32(at, sum);
    carry = Math.floor(sum / TWO_TO_32);
  }
}
