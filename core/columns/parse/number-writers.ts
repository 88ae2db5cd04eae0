import { viewOf } from '../batch.ts';
import type { BytesBuilder, ColumnBuilder, Int64Builder, NumberBuilder } from '../builders.ts';
import { formatType, MAX_INT64_DIGITS, WIDE_DECIMAL_BYTES, type DataType, type TimeUnit } from '../types.ts';
import { POWERS_OF_TEN } from './double.ts';
import type { Misfit } from './misfit.ts';
import { highWord, type NumberScanner } from './number.ts';

/** Stores the number that the scanner has just read from `source`. */
export type NumberWriter = (slot: number, source: DataView) => Misfit | undefined;

/** Undefined for a type that takes no numbers. Under `isGuess`, a double takes no integer that it would round. */
export function numberWriter(
  type: DataType,
  builder: ColumnBuilder,
  number: NumberScanner,
  isGuess = false,
): NumberWriter | undefined {
  switch (type.kind) {
    case 'int':
      return intWriter(builder as NumberBuilder<'int32'>, number);
    case 'long':
      return longWriter(builder as Int64Builder, number);
    case 'float':
      return floatWriter(builder as NumberBuilder<'float32'>, number);
    case 'double':
      return doubleWriter(builder as NumberBuilder<'float64'>, number, isGuess);
    case 'decimal':
      return decimalWriter(type, builder, number);
    case 'timestamp':
    case 'timestamp_ntz':
      return type.unit ? epochWriter(type.unit, builder as Int64Builder, number) : () => NO_UNIT;
    default:
      return undefined;
  }
}

const FRACTION: Misfit = {
  cause: 'expected a whole number, found one with a fraction',
  fix: 'mend the record, or declare the field as double or decimal',
};

const NO_UNIT: Misfit = {
  cause: 'the timestamp is a number, and its type names no unit',
  fix: 'declare the unit: timestamp(s), timestamp(ms), timestamp(us) or timestamp(ns)',
};

function tooLarge(type: DataType, wider: string): Misfit {
  return { cause: `the number is too large for ${formatType(type)}`, fix: `declare the field as ${wider}` };
}

function intWriter(builder: NumberBuilder<'int32'>, number: NumberScanner): NumberWriter {
  const outOfRange = tooLarge({ kind: 'int' }, 'long');
  return (slot, source) => {
    if (!number.scale(source, 0)) return FRACTION;
    if (number.near !== number.low) return outOfRange;
    builder.values[slot] = number.low;
    builder.validity[slot] = 1;
    return undefined;
  };
}

function longWriter(builder: Int64Builder, number: NumberScanner): NumberWriter {
  const outOfRange = tooLarge({ kind: 'long' }, 'decimal(38, 0) or string');
  return (slot, source) => {
    if (!number.scale(source, 0)) return FRACTION;
    if (!number.fitsInt64()) return outOfRange;
    builder.setWords(slot, number.low, highWord(number.near, number.low));
    return undefined;
  };
}

function floatWriter(builder: NumberBuilder<'float32'>, number: NumberScanner): NumberWriter {
  const outOfRange = tooLarge({ kind: 'float' }, 'double');
  return (slot, source) => {
    const value = number.toFloat(source);
    if (!Number.isFinite(value)) return outOfRange;
    builder.set(slot, value);
    return undefined;
  };
}

function doubleWriter(builder: NumberBuilder<'float64'>, number: NumberScanner, isGuess: boolean): NumberWriter {
  const outOfRange = tooLarge({ kind: 'double' }, 'string');
  return (slot, source) => {
    const value = number.toDouble(source);
    if (!Number.isFinite(value) || (isGuess && number.isHugeInteger())) return outOfRange;
    builder.values[slot] = value;
    builder.validity[slot] = 1;
    return undefined;
  };
}

/** Up to this many digits, a double holds a whole number exactly. */
const EXACT_DIGITS = 15;

function decimalWriter(
  type: DataType & { kind: 'decimal' },
  builder: ColumnBuilder,
  number: NumberScanner,
): NumberWriter {
  const { precision, scale } = type;
  const outOfRange = tooLarge(type, 'a decimal with more precision, or string');
  const tooFine: Misfit = {
    cause: `the number has more decimal places than ${formatType(type)} holds`,
    fix: 'round it at the producer, or declare the field with a larger scale',
  };
  // Rounding in `near` matters only next to the limit, where the digits are counted instead.
  const surelyFitsBelow = POWERS_OF_TEN[Math.min(precision, MAX_INT64_DIGITS)] * (precision > EXACT_DIGITS ? 0.99 : 1);
  const wide = viewOf(new Uint8Array(WIDE_DECIMAL_BYTES));
  const isWide = precision > MAX_INT64_DIGITS;

  function setWords(slot: number, low: number, high: number): void {
    if (!isWide) return (builder as Int64Builder).setWords(slot, low, high);
    wide.setInt32(0, high >> 31);
    wide.setInt32(4, high >> 31);
    wide.setInt32(8, high);
    wide.setInt32(12, low);
    (builder as BytesBuilder).set(slot, wide, 0, WIDE_DECIMAL_BYTES);
  }

  return (slot, source) => {
    if (!number.scale(source, scale)) return tooFine;
    if (Math.abs(number.near) < surelyFitsBelow) {
      setWords(slot, number.low, highWord(number.near, number.low));
      return undefined;
    }
    if (!number.toWords(source, scale, precision, wide)) return outOfRange;
    if (isWide) (builder as BytesBuilder).set(slot, wide, 0, WIDE_DECIMAL_BYTES);
    else setWords(slot, wide.getInt32(12), wide.getInt32(8));
    return undefined;
  };
}

const PLACES_TO_MICROS: Record<TimeUnit, number> = { s: 6, ms: 3, us: 0, ns: -3 };
const YEAR_1_MICROS = -62_135_596_800e6;
const YEAR_10000_MICROS = 253_402_300_800e6;

function epochWriter(unit: TimeUnit, builder: Int64Builder, number: NumberScanner): NumberWriter {
  const places = PLACES_TO_MICROS[unit];
  const outOfRange: Misfit = {
    cause: `read as ${unit} since 1970, the number is outside the years 1 to 9999`,
    fix: 'declare the unit that the producer uses: timestamp(s), timestamp(ms), timestamp(us) or timestamp(ns)',
  };
  return (slot, source) => {
    number.scale(source, places);
    const { near, low } = number;
    // What rounding took from `near`, so that the limits hold to the microsecond.
    const error = (low - (near | 0)) | 0;
    if (near - YEAR_1_MICROS + error < 0 || near - YEAR_10000_MICROS + error >= 0) return outOfRange;
    builder.setWords(slot, low, highWord(near, low));
    return undefined;
  };
}
