import type { ColumnBatch } from '../columns/batch.ts';
import { partitionPoint, rowComparator, RowSorter, type SortColumn } from '../columns/sort.ts';
import { formatScalar } from '../columns/text.ts';
import type { DataType } from '../columns/types.ts';
import { valueAt, type Scalar } from '../columns/values.ts';
import type { PartitionField, PartitionValues, TableLayout, Transform } from './layout.ts';
import { findSource, sortColumnsOf } from './sort-keys.ts';
import { resultTypeOf } from './transforms.ts';

export interface PartitionRows {
  partition: PartitionValues;
  /** In the table's sort order. */
  rows: Int32Array;
}

const MAX_PATH_PART_LENGTH = 64;
const EPOCH_YEAR = 1970;

/**
 * A batch of the layout's fields, by partition. Partition values are just the leading keys of one sort, so the cost
 * does not depend on how many partitions there are. The rows are the sorter's scratch, and hold until it sorts again.
 */
export function splitByPartition(
  { spec, order }: Pick<TableLayout, 'spec' | 'order'>,
  batch: ColumnBatch,
  sorter = new RowSorter(),
): PartitionRows[] {
  const keys = spec.fields.filter(hasValues).map((field) => ({ ...field, descending: false, nullsFirst: true }));
  const columns = sortColumnsOf({ keys }, batch);
  const rows = sorter.sort([...columns, ...sortColumnsOf(order, batch)], batch.length);
  const compare = rowComparator(columns, columns);
  const parts: PartitionRows[] = [];
  for (let start = 0, end = 0; start < rows.length; start = end) {
    const first = rows[start];
    end = partitionPoint(start, rows.length, (at) => compare(first, rows[at]) === 0);
    parts.push({ partition: valuesAt(spec.fields, columns, first), rows: rows.subarray(start, end) });
  }
  return parts;
}

/** Such as `ts_day=2026-01-01/shop=7`. Readers take values from manifests, so this may lose detail to stay safe. */
export function partitionPath(
  { spec, fields }: Pick<TableLayout, 'spec' | 'fields'>,
  partition: PartitionValues,
): string {
  const folders = spec.fields.map(({ name, sourceId, transform }, index) => {
    const value = partition[index];
    const text =
      value === null ? 'null' : formatPartitionValue(value, transform, findSource(fields, sourceId).field.type);
    return `${pathSafe(name)}=${pathSafe(text)}`;
  });
  return folders.join('/');
}

/** Equal for equal values of one spec, and for no others. */
export function partitionKey(partition: PartitionValues): string {
  const spell = (value: Scalar): string => {
    if (value instanceof Uint8Array) return Buffer.from(value).toString('hex');
    return Object.is(value, -0) ? '-0' : String(value);
  };
  return JSON.stringify(partition.map((value) => (value === null ? null : spell(value))));
}

/** A void field is always null, and its source column may be gone. */
function hasValues(field: PartitionField): boolean {
  return field.transform.kind !== 'void';
}

function valuesAt(fields: readonly PartitionField[], columns: readonly SortColumn[], row: number): PartitionValues {
  const values = columns.map(({ column, type }) => valueAt(column, type, row) as Scalar | null);
  return fields.map((field) => (hasValues(field) ? values.shift()! : null));
}

export function formatPartitionValue(value: Scalar, transform: Transform, source: DataType): string {
  const count = value as number;
  const twoDigits = (number: number): string => String(number).padStart(2, '0');
  switch (transform.kind) {
    case 'year':
      return String(EPOCH_YEAR + count);
    case 'month':
      return `${EPOCH_YEAR + Math.floor(count / 12)}-${twoDigits((((count % 12) + 12) % 12) + 1)}`;
    case 'hour':
      return `${formatScalar(Math.floor(count / 24), { kind: 'date' })}-${twoDigits(((count % 24) + 24) % 24)}`;
    default:
      return formatScalar(value, resultTypeOf(transform, source));
  }
}

/** Only characters that no store, URL parser or shell treats specially. */
function pathSafe(text: string): string {
  return text.slice(0, MAX_PATH_PART_LENGTH).replaceAll(/[^\w.-]/g, '_');
}
