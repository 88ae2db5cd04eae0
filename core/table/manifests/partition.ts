import type { DataType } from '../../columns/types.ts';
import type { Scalar } from '../../columns/values.ts';
import { compareScalars, decodeBound, encodeBound } from '../bounds.ts';
import type { DataFile, PartitionSpec, PartitionValues } from '../layout.ts';
import { partitionKey } from '../partitioning.ts';
import type { AvroOutput } from './avro-bytes.ts';
import { optional, record, type AvroComplex, type AvroType, type Decoder } from './avro-schema.ts';

const UUID_BYTES = 16;

/** A spec with the type of each of its values. */
export interface TypedSpec {
  spec: PartitionSpec;
  types: readonly DataType[];
}

/** The range of one partition field over a manifest's files. */
export interface PartitionSummary {
  containsNull: boolean;
  containsNan?: boolean;
  lower?: Uint8Array;
  upper?: Uint8Array;
}

export function partitionSchema({ spec, types }: TypedSpec): AvroComplex {
  const fields = spec.fields.map(({ id, name }, index) => optional(id, avroName(name), avroType(types[index], id)));
  return record('r102', fields);
}

export function writePartition(output: AvroOutput, values: PartitionValues, types: readonly DataType[]): void {
  types.forEach((type, index) => {
    const value = values[index];
    if (!output.present(value)) return;
    if (type.kind === 'decimal') output.fixed(signExtended(encodeBound(value, type), decimalBytes(type.precision)));
    else if (type.kind === 'binary' || typeof value === 'string') output.bytes(encodeBound(value, type));
    else if (type.kind === 'float' || type.kind === 'double') output.fixed(encodeBound(value, type));
    else if (typeof value === 'boolean') output.boolean(value);
    else if (value instanceof Uint8Array) output.fixed(value);
    else output.long(value);
  });
}

/** Gives values of the spec's present types, which may be wider than those that the manifest was written with. */
export function partitionDecoder(
  { spec, types }: TypedSpec,
  { fields = [] }: AvroComplex,
  compile: (type: AvroType) => Decoder,
): Decoder {
  const decoders = fields.map((field) => compile(field.type));
  const places = spec.fields.map(({ id, name }) => {
    const place = fields.findIndex((field) => field['field-id'] === id);
    if (place < 0) throw new TypeError(`it lacks the partition field ${name}`);
    return place;
  });
  return (input) => {
    const stored = decoders.map((decode) => decode(input));
    return places.map((place, index) => toScalar(stored[place] as Scalar | undefined, types[index]));
  };
}

export function summarize(partitions: readonly PartitionValues[], types: readonly DataType[]): PartitionSummary[] {
  return types.map((type, index) => {
    const all = partitions.map((values) => values[index]);
    const values = all.filter((value) => value !== null && !Number.isNaN(value)) as Scalar[];
    const extreme = (sign: number): Uint8Array | undefined =>
      values.length === 0
        ? undefined
        : encodeBound(
            values.reduce((best, value) => (sign * compareScalars(value, best) > 0 ? value : best)),
            type,
          );
    return { containsNull: all.includes(null), containsNan: all.includes(NaN), lower: extreme(-1), upper: extreme(1) };
  });
}

/** False only when the summaries rule the partition out. */
export function mayHoldPartition(
  summaries: readonly PartitionSummary[] | undefined,
  values: PartitionValues,
  types: readonly DataType[],
): boolean {
  return (summaries ?? []).every(({ containsNull, lower, upper }, index) => {
    const value = values[index];
    if (value === null) return containsNull;
    if (!lower || !upper || Number.isNaN(value)) return true;
    const [least, most] = [decodeBound(lower, types[index]), decodeBound(upper, types[index])];
    return compareScalars(least, value) <= 0 && compareScalars(value, most) <= 0;
  });
}

/** Equal for two files just when they lie in the same partition of the same spec. */
export function partitionKeyOf({ specId, partition }: Pick<DataFile, 'specId' | 'partition'>): string {
  return `${specId} ${partitionKey(partition)}`;
}

function toScalar(stored: Scalar | undefined, type: DataType): Scalar | null {
  if (stored === undefined) return null;
  switch (type.kind) {
    case 'long':
    case 'time':
    case 'timestamp':
    case 'timestamp_ntz':
      return BigInt(stored as number | bigint);
    case 'decimal':
      return decodeBound(stored as Uint8Array, type);
    case 'uuid':
      return new Uint8Array(
        typeof stored === 'string' ? Buffer.from(stored.replaceAll('-', ''), 'hex') : (stored as Uint8Array),
      );
    default:
      return stored instanceof Uint8Array ? new Uint8Array(stored) : stored;
  }
}

function avroType(type: DataType, id: number): AvroType {
  const fixed = (size: number): AvroComplex => ({ type: 'fixed', name: `fixed_${id}`, size });
  switch (type.kind) {
    case 'date':
      return { type: 'int', logicalType: 'date' };
    case 'time':
      return { type: 'long', logicalType: 'time-micros' };
    case 'timestamp':
    case 'timestamp_ntz':
      return { type: 'long', logicalType: 'timestamp-micros', 'adjust-to-utc': type.kind === 'timestamp' };
    case 'decimal':
      return {
        ...fixed(decimalBytes(type.precision)),
        logicalType: 'decimal',
        precision: type.precision,
        scale: type.scale,
      };
    case 'uuid':
      return { ...fixed(UUID_BYTES), logicalType: 'uuid' };
    case 'fixed':
      return fixed(type.length);
    case 'binary':
      return 'bytes';
    case 'json':
      return 'string';
    default:
      return type.kind;
  }
}

function avroName(name: string): string {
  const escape = (character: string): string => `_x${character.codePointAt(0)!.toString(16).toUpperCase()}`;
  return name.replaceAll(/\W/gu, escape).replace(/^\d/, '_$&');
}

function decimalBytes(precision: number): number {
  return Math.ceil((precision * Math.log2(10) + 1) / 8);
}

function signExtended(bytes: Uint8Array, length: number): Uint8Array {
  const extended = new Uint8Array(length).fill(bytes[0] >= 0x80 ? 0xff : 0);
  extended.set(bytes, length - bytes.length);
  return extended;
}
