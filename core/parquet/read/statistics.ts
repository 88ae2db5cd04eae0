import { layoutOf } from '../../columns/batch.ts';
import { valueAt, type Scalar } from '../../columns/values.ts';
import { PhysicalType, type ColumnMetaData, type FileMetaData } from '../format.ts';
import { columnOfEntries } from './byte-arrays.ts';
import type { Leaf } from './schema.ts';
import { plainValues, widthOf } from './values.ts';

export interface ChunkBounds {
  lower?: Scalar;
  upper?: Scalar;
}

/**
 * Bounds in the order of the leaf's type, where the file has any that can be trusted. They may be cut short, and they
 * say nothing of nulls and NaNs.
 */
export function chunkBounds(footer: FileMetaData, leaf: Leaf, { statistics = {} }: ColumnMetaData): ChunkBounds {
  if (leaf.element.type === PhysicalType.INT96) return {};
  // The older pair of bounds, like any pair without a declared order, may be in signed order whatever the type.
  const isSigned = layoutOf(leaf.type) !== 'bytes' && !leaf.convert;
  if (!isSigned && !footer.column_orders?.[leaf.index]?.TYPE_ORDER) return {};
  const { min_value: lower = isSigned ? statistics.min : undefined } = statistics;
  const { max_value: upper = isSigned ? statistics.max : undefined } = statistics;
  const bounds = { lower: lower && boundOf(leaf, lower), upper: upper && boundOf(leaf, upper) };
  return Number.isNaN(bounds.lower) || Number.isNaN(bounds.upper) ? {} : bounds;
}

/** One bound of a chunk or a page, in the leaf's type. Undefined if it is no such value, as when it was cut short. */
export function boundOf(leaf: Leaf, bytes: Uint8Array): Scalar | undefined {
  try {
    if (leaf.element.type !== PhysicalType.BYTE_ARRAY) {
      if (bytes.length !== (widthOf(leaf.element) ?? 1)) return undefined;
      return valueAt(plainValues(leaf, bytes, 1), leaf.type, 0) as Scalar;
    }
    const stored = columnOfEntries({ offsets: Int32Array.of(0, bytes.length), bytes });
    return valueAt(leaf.convert?.(stored) ?? stored, leaf.type, 0) as Scalar;
  } catch {
    return undefined;
  }
}
