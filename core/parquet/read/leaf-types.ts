import type { Column } from '../../columns/batch.ts';
import { MAX_INT64_DIGITS, type PrimitiveType } from '../../columns/types.ts';
import { ConvertedType, nameOf, PhysicalType, type LogicalType, type SchemaElement } from '../format.ts';
import * as convert from './convert.ts';
import { isCount, unreadable } from './damage.ts';

export interface LeafType {
  type: PrimitiveType;
  /** From values in their physical type, none of them null, to a column of `type`. Absent where the two are alike. */
  convert?(stored: Column): Column;
}

const MAX_DECIMAL_DIGITS = 38;
const UINT64_DIGITS = 20;
const UUID_BYTES = 16;
const HALF_BYTES = 2;

/** What the annotations from before logical types mean. */
const LEGACY_ANNOTATIONS: Readonly<Record<number, LogicalType>> = {
  [ConvertedType.UTF8]: { STRING: {} },
  [ConvertedType.ENUM]: { ENUM: {} },
  [ConvertedType.JSON]: { JSON: {} },
  [ConvertedType.DATE]: { DATE: {} },
  [ConvertedType.TIME_MILLIS]: { TIME: { isAdjustedToUTC: true, unit: { MILLIS: {} } } },
  [ConvertedType.TIME_MICROS]: { TIME: { isAdjustedToUTC: true, unit: { MICROS: {} } } },
  [ConvertedType.TIMESTAMP_MILLIS]: { TIMESTAMP: { isAdjustedToUTC: true, unit: { MILLIS: {} } } },
  [ConvertedType.TIMESTAMP_MICROS]: { TIMESTAMP: { isAdjustedToUTC: true, unit: { MICROS: {} } } },
  [ConvertedType.UINT_32]: { INTEGER: { bitWidth: 32, isSigned: false } },
  [ConvertedType.UINT_64]: { INTEGER: { bitWidth: 64, isSigned: false } },
};

/** The narrowest of varve's types that holds every value. An unknown annotation leaves the physical type. */
export function leafTypeOf(element: SchemaElement): LeafType {
  const annotation = annotationOf(element);
  const decimal = annotation.DECIMAL && decimalOf(annotation.DECIMAL, element);
  if (decimal) return decimal;
  switch (element.type) {
    case PhysicalType.BOOLEAN:
      return { type: { kind: 'boolean' } };
    case PhysicalType.INT32:
      return int32TypeOf(annotation);
    case PhysicalType.INT64:
      return int64TypeOf(annotation);
    case PhysicalType.INT96:
      return { type: { kind: 'timestamp' }, convert: convert.int96ToMicros };
    case PhysicalType.FLOAT:
      return { type: { kind: 'float' } };
    case PhysicalType.DOUBLE:
      return { type: { kind: 'double' } };
    case PhysicalType.BYTE_ARRAY:
      if (!(annotation.STRING ?? annotation.ENUM ?? annotation.JSON)) return { type: { kind: 'binary' } };
      return { type: { kind: annotation.JSON ? 'json' : 'string' }, convert: convert.checkedText };
    case PhysicalType.FIXED_LEN_BYTE_ARRAY:
      return fixedTypeOf(annotation, element);
    default:
      throw unreadable(`column ${element.name} has the physical type ${nameOf(PhysicalType, element.type!)}`);
  }
}

function annotationOf({
  logicalType,
  converted_type: converted,
  precision = 0,
  scale = 0,
}: SchemaElement): LogicalType {
  if (logicalType && Object.keys(logicalType).length > 0) return logicalType;
  if (converted === ConvertedType.DECIMAL) return { DECIMAL: { precision, scale } };
  return LEGACY_ANNOTATIONS[converted ?? -1] ?? {};
}

function int32TypeOf({ DATE, TIME, INTEGER }: LogicalType): LeafType {
  if (DATE) return { type: { kind: 'date' } };
  if (TIME) return { type: { kind: 'time' }, convert: (stored) => convert.millisToMicros(convert.intsToLongs(stored)) };
  if (INTEGER?.bitWidth === 32 && !INTEGER.isSigned)
    return { type: { kind: 'long' }, convert: convert.unsignedToLongs };
  return { type: { kind: 'int' } };
}

function int64TypeOf({ TIME, TIMESTAMP, INTEGER }: LogicalType): LeafType {
  if (INTEGER?.isSigned === false) {
    return { type: { kind: 'decimal', precision: UINT64_DIGITS, scale: 0 }, convert: convert.unsignedToWideDecimals };
  }
  const clock = TIME ?? TIMESTAMP;
  if (!clock) return { type: { kind: 'long' } };
  const timestampKind = clock.isAdjustedToUTC ? 'timestamp' : 'timestamp_ntz';
  const type = { kind: TIME ? 'time' : timestampKind } as PrimitiveType;
  if (clock.unit.MILLIS) return { type, convert: convert.millisToMicros };
  if (clock.unit.NANOS) return { type, convert: convert.nanosToMicros };
  return { type: clock.unit.MICROS ? type : { kind: 'long' } };
}

function fixedTypeOf({ UUID, FLOAT16 }: LogicalType, { name, type_length: length }: SchemaElement): LeafType {
  if (!isCount(length) || length === 0) throw unreadable(`column ${name} has a fixed length of ${length}`);
  if (UUID && length === UUID_BYTES) return { type: { kind: 'uuid' } };
  if (FLOAT16 && length === HALF_BYTES) return { type: { kind: 'float' }, convert: convert.halvesToFloats };
  return { type: { kind: 'fixed', length } };
}

function decimalOf(
  { precision, scale }: NonNullable<LogicalType['DECIMAL']>,
  element: SchemaElement,
): LeafType | undefined {
  if (precision < 1 || precision > MAX_DECIMAL_DIGITS) return undefined;
  const type: PrimitiveType = { kind: 'decimal', precision, scale };
  const isNarrow = precision <= MAX_INT64_DIGITS;
  if (element.type === PhysicalType.BYTE_ARRAY || element.type === PhysicalType.FIXED_LEN_BYTE_ARRAY) {
    return { type, convert: isNarrow ? convert.bytesToNarrowDecimals : convert.bytesToWideDecimals };
  }
  if (isNarrow && element.type === PhysicalType.INT32) return { type, convert: convert.intsToLongs };
  if (isNarrow && element.type === PhysicalType.INT64) return { type };
  throw unreadable(
    `column ${element.name} is a decimal of ${precision} digits in ${nameOf(PhysicalType, element.type!)}`,
  );
}
