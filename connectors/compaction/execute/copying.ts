import { CODECS } from '../../../core/parquet/codecs.ts';
import { Encoding, PageType, PhysicalType, type ColumnMetaData, type RowGroup } from '../../../core/parquet/format.ts';
import type { ParquetReader } from '../../../core/parquet/read/file-reader.ts';
import { canCopyFrom } from '../../../core/parquet/schema.ts';
import { bloomFieldsOf } from '../../../core/table/bloom-columns.ts';
import type { FileSettings } from '../../../core/table/layout.ts';
import type { Job } from './job.ts';

/** A row group is well sized from half the target up to twice it. */
const SIZE_TOLERANCE = 2;
const COMPATIBLE_ENCODINGS: ReadonlySet<number> = new Set([
  Encoding.PLAIN,
  Encoding.PLAIN_DICTIONARY,
  Encoding.RLE_DICTIONARY,
]);
const LEVEL_ENCODINGS: ReadonlySet<number> = new Set([Encoding.RLE, Encoding.BIT_PACKED]);

/** Whether encoding a row group again would give much the same bytes. */
export function isWorthCopying(job: Job, parquet: ParquetReader, group: RowGroup, sizeBytes: number): boolean {
  const { settings, layout, partition } = job;
  const fullness = Math.max(sizeBytes / settings.rowGroupBytes, group.num_rows / settings.rowGroupMaxRows);
  return (
    partition !== undefined &&
    fullness >= 1 / SIZE_TOLERANCE &&
    fullness <= SIZE_TOLERANCE &&
    group.num_rows <= settings.rowGroupMaxRows &&
    group.columns.every(({ meta_data: meta }) => meta && fitsSettings(meta, settings)) &&
    canCopyFrom(parquet.footer, layout.fields) &&
    hasBloomFilters(job, parquet, group)
  );
}

/** A row group from before a column was given a filter gains one by being encoded again. */
function hasBloomFilters({ layout, settings }: Job, parquet: ParquetReader, group: RowGroup): boolean {
  const ids = new Set(Array.from(bloomFieldsOf(layout.fields, settings.bloomFilters), (field) => field.id));
  return parquet.leaves.every(
    ({ field, index }) => !ids.has(field.id) || group.columns[index].meta_data?.bloom_filter_length,
  );
}

function fitsSettings(meta: ColumnMetaData, { compression, encodings }: FileSettings): boolean {
  // The new file's bounds in the manifest come from these statistics.
  const { min_value: min, max_value: max, null_count: nullCount } = meta.statistics ?? {};
  const hasStatistics = nullCount === meta.num_values || (nullCount !== undefined && !!min && !!max);
  return meta.codec === CODECS[compression] && hasStatistics && (encodings === 'modern' || isCompatible(meta));
}

function isCompatible({ encodings, encoding_stats: pages, type }: ColumnMetaData): boolean {
  if (pages)
    return pages.every((page) => page.page_type !== PageType.DATA_PAGE_V2 && COMPATIBLE_ENCODINGS.has(page.encoding));
  // This list mixes in the levels' encodings, so it cannot tell whether booleans are in runs.
  return (
    type !== PhysicalType.BOOLEAN &&
    encodings.every((encoding) => COMPATIBLE_ENCODINGS.has(encoding) || LEVEL_ENCODINGS.has(encoding))
  );
}
