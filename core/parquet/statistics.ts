import { MAX_INT64_DIGITS, type PrimitiveType } from '../columns/types.ts';
import type { Scalar } from '../columns/values.ts';
import { decodeBound, encodeBound } from '../table/bounds.ts';
import { PhysicalType } from './format.ts';
import type { Leaf } from './schema.ts';

// Parquet's statistics and Iceberg's bounds encode everything alike, except for decimals.

/** For a column that is stored as `parquetSchemaOf` lays its type out. */
export function scalarOfStatistic(bytes: Uint8Array, type: PrimitiveType): Scalar {
  const isInteger = type.kind === 'decimal' && type.precision <= MAX_INT64_DIGITS;
  return decodeBound(bytes, isInteger ? { kind: 'long' } : type);
}

export function statisticOfScalar(
  value: Scalar,
  { type, physicalType, fixedBytes }: Pick<Leaf, 'type' | 'physicalType' | 'fixedBytes'>,
): Uint8Array {
  if (type.kind !== 'decimal') return encodeBound(value, type);
  if (physicalType === PhysicalType.INT32) return encodeBound(Number(value), { kind: 'int' });
  if (fixedBytes === undefined) return encodeBound(value, { kind: 'long' });
  const shortest = encodeBound(value, type);
  const padded = new Uint8Array(fixedBytes).fill((value as bigint) < 0n ? 0xff : 0);
  padded.set(shortest, fixedBytes - shortest.length);
  return padded;
}
