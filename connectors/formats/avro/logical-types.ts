import { Cursor } from '../schemas/cursor.ts';
import { decimal, decimalText } from '../schemas/decimals.ts';
import { mapValues } from '../schemas/map-values.ts';
import { countedTime, DATE, relabelled, spelled } from '../schemas/meanings.ts';
import { scalarShape, type Meaning, type Shape } from '../schemas/shape.ts';
import { readInt, Wire } from './read.ts';

/** Bytes that hold, in Avro's own encoding, an unscaled number and then its scale. */
const BIG_DECIMAL: Meaning = {
  type: { kind: 'string' },
  convert: (stored) =>
    mapValues(stored, { kind: 'string' }, (bytes: Uint8Array) => {
      const cursor = new Cursor(bytes);
      cursor.open(0, bytes.length);
      const length = readInt(cursor);
      const unscaled = bytes.subarray(cursor.at, cursor.at + length);
      cursor.skip(length);
      const scale = readInt(cursor);
      return cursor.fault || cursor.at < cursor.end ? undefined : decimalText(unscaled, scale);
    }),
};

/** By logical type and the type under it. */
const MEANINGS = new Map<string, Meaning>([
  ['date int', DATE],
  ['time-millis int', countedTime('time', 'ms')],
  ['time-micros long', countedTime('time', 'us')],
  ['timestamp-millis long', countedTime('timestamp', 'ms')],
  ['timestamp-micros long', countedTime('timestamp', 'us')],
  ['timestamp-nanos long', countedTime('timestamp', 'ns')],
  ['local-timestamp-millis long', countedTime('timestamp_ntz', 'ms')],
  ['local-timestamp-micros long', countedTime('timestamp_ntz', 'us')],
  ['local-timestamp-nanos long', countedTime('timestamp_ntz', 'ns')],
  ['uuid string', spelled({ kind: 'uuid' })],
  ['uuid fixed(16)', relabelled({ kind: 'uuid' })],
  ['big-decimal binary', BIG_DECIMAL],
]);

const DURATION: Shape = {
  wire: Wire.RECORD,
  holds: { kind: 'struct' },
  members: ['months', 'days', 'milliseconds'].map((name) => ({
    name,
    shape: scalarShape(Wire.UINT32, { kind: 'long' }),
  })),
};

/** As Avro prescribes, a logical type that is unknown or invalid leaves the shape as it is. */
export function withLogicalType(shape: Shape, { logicalType, precision, scale = 0 }: Record<string, unknown>): Shape {
  if (shape.wire === Wire.NULL) return shape;
  if (logicalType === 'decimal' && (shape.wire === Wire.BYTES || shape.wire === Wire.FIXED)) {
    const [digits, places] = [Number(precision), Number(scale)];
    const isValid = Number.isInteger(digits) && Number.isInteger(places) && digits > 0 && places <= digits;
    return isValid ? { ...shape, meaning: decimal(digits, places) } : shape;
  }
  const key = `${logicalType} ${shape.wire === Wire.FIXED ? `fixed(${shape.size})` : shape.holds.kind}`;
  if (key === 'duration fixed(12)') return { ...DURATION };
  const meaning = MEANINGS.get(key);
  return meaning ? { ...shape, meaning } : shape;
}
