import { MiB } from '../../units.ts';
import { chunkStart, PageType, type ColumnMetaData, type RowGroup } from '../format.ts';

/** Most writers give up on a dictionary at this size, or before. */
const USUAL_DICTIONARY_BYTES = 2 * MiB;
const HIGH_COMPRESSION_RATIO = 16;
/** A chunk that does not count its pages may well be a single one. */
const UNCOUNTED_PAGE_BYTES = 16 * MiB;

/** About what reading a row group holds at any time beside windows and batches. Footers give no page sizes. */
export function heldBytesOf({ columns }: RowGroup): number {
  return columns.reduce(
    (sum, { meta_data: meta }) => sum + (meta ? Math.max(dictionaryBytes(meta), pageBytes(meta)) : 0),
    0,
  );
}

function dictionaryBytes(meta: ColumnMetaData): number {
  const { total_compressed_size: stored, total_uncompressed_size: expanded } = meta;
  const storedDictionary = Math.max(meta.data_page_offset - chunkStart(meta), 0);
  const likely = Math.max((storedDictionary * expanded) / Math.max(stored, 1), USUAL_DICTIONARY_BYTES);
  return Math.min(likely, storedDictionary * HIGH_COMPRESSION_RATIO, expanded - stored + storedDictionary);
}

function pageBytes({ encoding_stats: counts = [], total_uncompressed_size: expanded }: ColumnMetaData): number {
  const pageCount = counts.reduce(
    (sum, { page_type: type, count }) => sum + (type === PageType.DICTIONARY_PAGE ? 0 : count),
    0,
  );
  return pageCount > 0 ? expanded / pageCount : Math.min(expanded, UNCOUNTED_PAGE_BYTES);
}
