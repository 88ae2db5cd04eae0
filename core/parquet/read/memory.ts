import { sumOf } from '../../sum.ts';
import { KiB, MiB } from '../../units.ts';
import { chunkStart, PageType, type ColumnMetaData, type RowGroup } from '../format.ts';
import { isDictionaryEncoding } from './pages.ts';
import { MIN_WINDOW_BYTES } from './row-group.ts';

/** Most writers give up on a dictionary at this size, or before. */
const USUAL_DICTIONARY_BYTES = 2 * MiB;
const HIGH_COMPRESSION_RATIO = 16;
/** A chunk that does not count its pages may well be a single one. */
const UNCOUNTED_PAGE_BYTES = 16 * MiB;
/** Most writers end a page here. */
const USUAL_PAGE_ROWS = 20_000;
/** Roughly what one chunk's reader, decoders and metadata take. */
const READER_HEAP_BYTES = 4 * KiB;
/** Callers allow this much for windows. The least windows of very many columns take more, whatever is asked for. */
const USUAL_WINDOWS_BYTES = MiB;

/** About what reading from a row on holds at any time, beside windows and batches. Footers give no page sizes. */
export function heldBytesOf({ columns, num_rows: rowCount }: RowGroup, firstRow = 0): number {
  const metas = columns.flatMap(({ meta_data: meta }) => meta ?? []);
  const decodedBytes = sumOf(metas, (meta) =>
    Math.max(firstRow < codedRowsOf(meta, rowCount) ? dictionaryBytes(meta) : 0, pageBytes(meta)),
  );
  const leastBytes = sumOf(metas, (meta) => Math.min(meta.total_compressed_size, MIN_WINDOW_BYTES) + READER_HEAP_BYTES);
  return decodedBytes + Math.max(leastBytes - USUAL_WINDOWS_BYTES, 0);
}

/** How many of the first rows may need the dictionary. That shows only where the pages are of the usual length. */
function codedRowsOf(meta: ColumnMetaData, rowCount: number): number {
  const pages = dataPagesOf(meta);
  // A writer that gives up its dictionary ends one page early.
  const extraPages = sumOf(pages, ({ count }) => count) - Math.ceil(rowCount / USUAL_PAGE_ROWS);
  if (extraPages < 0 || extraPages > 1) return rowCount;
  return sumOf(pages, ({ encoding, count }) => (isDictionaryEncoding(encoding) ? count : 0)) * USUAL_PAGE_ROWS;
}

function dictionaryBytes(meta: ColumnMetaData): number {
  const { total_compressed_size: stored, total_uncompressed_size: expanded } = meta;
  const storedDictionary = Math.max(meta.data_page_offset - chunkStart(meta), 0);
  const likely = Math.max((storedDictionary * expanded) / Math.max(stored, 1), USUAL_DICTIONARY_BYTES);
  return Math.min(likely, storedDictionary * HIGH_COMPRESSION_RATIO, expanded - stored + storedDictionary);
}

function pageBytes(meta: ColumnMetaData): number {
  const pageCount = sumOf(dataPagesOf(meta), ({ count }) => count);
  const expanded = meta.total_uncompressed_size;
  return pageCount > 0 ? expanded / pageCount : Math.min(expanded, UNCOUNTED_PAGE_BYTES);
}

function dataPagesOf({ encoding_stats: counts = [] }: ColumnMetaData): NonNullable<ColumnMetaData['encoding_stats']> {
  return counts.filter(({ page_type: type }) => type !== PageType.DICTIONARY_PAGE);
}
