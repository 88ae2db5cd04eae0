import type { DataType } from '../columns/types.ts';
import type { Scalar } from '../columns/values.ts';
import type { ColumnMetaData } from '../parquet/format.ts';
import type { Leaf } from '../parquet/schema.ts';
import { scalarOfStatistic } from '../parquet/statistics.ts';
import { compareScalars, encodeBound, truncateLower, truncateUpper } from './bounds.ts';
import type { ColumnMetrics } from './layout.ts';

/** Iceberg's default, `truncate(16)`. */
const MAX_BOUND_LENGTH = 16;

/** What a manifest says of each column. Whatever one row group leaves unknown is left out. */
export function metricsOf(
  leaves: readonly Leaf[],
  chunksByLeaf: readonly ColumnMetaData[][],
): Map<number, ColumnMetrics> {
  const metrics = new Map<number, ColumnMetrics>();
  leaves.forEach((leaf, index) => {
    const chunks = chunksByLeaf[index];
    const sizeBytes = total(chunks, (chunk) => chunk.total_compressed_size);
    // Inside a list, Parquet counts empty lists as nulls, and no filter could use a bound.
    metrics.set(
      leaf.field.id!,
      leaf.maxRepetition > 0 ? { sizeBytes } : { sizeBytes, ...countsOf(chunks), ...boundsOf(chunks, leaf) },
    );
  });
  return metrics;
}

/** For a column that has one value in every row, and that the file need not store. */
export function constantMetrics(value: Scalar | null, type: DataType, rowCount: number): ColumnMetrics {
  if (value === null) return { valueCount: rowCount, nullCount: rowCount };
  return { valueCount: rowCount, nullCount: 0, ...encodeBounds(value, value, type) };
}

export function encodeBounds(least: Scalar, greatest: Scalar, type: DataType): ColumnMetrics {
  const kept = type.kind === 'fixed' ? type.length : MAX_BOUND_LENGTH;
  const upper = truncateUpper(greatest, kept);
  return {
    lower: encodeBound(truncateLower(least, kept), type),
    upper: upper === undefined ? undefined : encodeBound(upper, type),
  };
}

function countsOf(chunks: readonly ColumnMetaData[]): ColumnMetrics {
  return {
    valueCount: total(chunks, (chunk) => chunk.num_values),
    nullCount: total(chunks, (chunk) => chunk.statistics?.null_count),
    nanCount: total(chunks, (chunk) => chunk.statistics?.nan_count),
  };
}

function boundsOf(chunks: readonly ColumnMetaData[], { type }: Leaf): ColumnMetrics {
  const values: Scalar[] = [];
  for (const { statistics = {}, num_values } of chunks) {
    const { min_value, max_value, null_count = 0, nan_count = 0 } = statistics;
    if (null_count + nan_count === num_values) continue;
    if (!min_value || !max_value) return {};
    values.push(scalarOfStatistic(min_value, type), scalarOfStatistic(max_value, type));
  }
  // A copied row group may come from a writer that let NaN into its bounds.
  if (values.length === 0 || values.some(Number.isNaN)) return {};
  values.sort(compareScalars);
  return encodeBounds(values[0], values.at(-1)!, type);
}

function total(
  chunks: readonly ColumnMetaData[],
  countOf: (chunk: ColumnMetaData) => number | undefined,
): number | undefined {
  const sum = chunks.reduce((soFar, chunk) => soFar + (countOf(chunk) ?? NaN), 0);
  return Number.isNaN(sum) ? undefined : sum;
}
