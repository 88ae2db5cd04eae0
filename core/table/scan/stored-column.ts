import { isUtf8 } from 'node:buffer';
import { isDeepStrictEqual } from 'node:util';
import { layoutOf } from '../../columns/batch.ts';
import { childrenOf, type DataType, type Field } from '../../columns/types.ts';
import type { Scalar } from '../../columns/values.ts';
import type { Bounds } from '../../expression/judge.ts';
import { PhysicalType, type ColumnIndex, type FileMetaData, type RowGroup } from '../../parquet/format.ts';
import { chunkMetaOf } from '../../parquet/read/footer.ts';
import type { Leaf } from '../../parquet/read/schema.ts';
import { boundOf, chunkBounds } from '../../parquet/read/statistics.ts';
import type { DataFileReader } from '../data-file-reader.ts';
import { fieldsAlong, trustedBounds, type Claims } from './bounds.ts';

/** One of a table's primitive columns as one file stores it, perhaps under an older name and a narrower type. */
export class StoredColumn {
  readonly leaf: Leaf;
  private readonly along: readonly Field[];
  private readonly footer: FileMetaData;

  /** `missing` where the file lacks the column, and undefined for a column that has no statistics. */
  static find(
    { storedFields, parquet }: DataFileReader,
    fields: readonly Field[],
    path: readonly string[],
  ): StoredColumn | 'missing' | undefined {
    const along = fieldsAlong(fields, path);
    if (!along) return undefined;
    const storedPath: string[] = [];
    let members = storedFields;
    for (const { id } of along) {
      const stored = members.find((field) => field.id === id);
      if (!stored) return 'missing';
      storedPath.push(stored.name);
      members = childrenOf(stored.type);
    }
    const leaf = parquet.leaves.find((candidate) => isDeepStrictEqual(candidate.path, storedPath));
    return leaf?.maxRepetition === 0 ? new StoredColumn(leaf, along, parquet.footer) : undefined;
  }

  private constructor(leaf: Leaf, along: readonly Field[], footer: FileMetaData) {
    this.leaf = leaf;
    this.along = along;
    this.footer = footer;
  }

  ofRowGroup(group: RowGroup): Bounds {
    const meta = chunkMetaOf(group, this.leaf);
    const { null_count: nullCount, nan_count: nanCount } = meta.statistics ?? {};
    return this.trusted({
      ...chunkBounds(this.footer, this.leaf, meta),
      rowCount: group.num_rows,
      nullCount,
      nanCount,
    });
  }

  /** A page index's bounds are in the order that the footer declares, and mean nothing without one. */
  get hasOrder(): boolean {
    return (
      this.footer.column_orders?.[this.leaf.index]?.TYPE_ORDER !== undefined &&
      this.leaf.element.type !== PhysicalType.INT96
    );
  }

  ofPage(group: RowGroup, index: ColumnIndex, page: number, rowCount: number): Bounds {
    const nullCount = index.null_counts?.[page];
    // Some writers mark a page as all null when they merely have no bounds for it.
    if (index.null_pages[page]) return { mayBeNull: true, mayHaveValue: nullCount !== rowCount };
    const [lower, upper] = [boundOf(this.leaf, index.min_values[page]), boundOf(this.leaf, index.max_values[page])];
    const nanCount = chunkMetaOf(group, this.leaf).statistics?.nan_count;
    return this.trusted({ lower, upper, rowCount, nullCount, nanCount });
  }

  /** A value of the table's type in the file's. One that does not fit comes out as any value. */
  toStored(value: Scalar): Scalar {
    return converted(value, this.leaf.type) ?? '';
  }

  private trusted(claims: Claims): Bounds {
    const { type } = this.along.at(-1)!;
    const [lower, upper] = [converted(claims.lower, type), converted(claims.upper, type)];
    return trustedBounds({ ...claims, lower, upper }, this.along);
  }
}

/** Between the types that `project` reads as one another. Undefined for bytes that are not text. */
function converted(value: Scalar | undefined, to: DataType): Scalar | undefined {
  const isText = to.kind === 'string' || to.kind === 'json';
  if (value instanceof Uint8Array && isText) return isUtf8(value) ? Buffer.from(value).toString() : undefined;
  if (typeof value === 'string') return isText ? value : Buffer.from(value);
  if (typeof value === 'number' && layoutOf(to) === 'int64') return BigInt(value);
  return typeof value === 'bigint' && layoutOf(to) === 'int32' ? Number(value) : value;
}
