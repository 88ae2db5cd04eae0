import { sumOf } from '../../sum.ts';
import { compareScalars, truncateLower, truncateUpper } from '../../table/bounds.ts';
import {
  BoundaryOrder,
  ColumnIndex,
  Encoding,
  type ColumnMetaData,
  type EncodedChunk,
  type OffsetIndex,
  type Statistics,
} from '../format.ts';
import type { Leaf } from '../schema.ts';
import { statisticOfScalar } from '../statistics.ts';
import { encodeStruct } from '../thrift.ts';
import type { Bounds, DataPage, Page } from './pages.ts';
import type { ValueRange } from './values.ts';

/** Code points of text, or bytes of binary. */
const MAX_BOUND_LENGTH = 64;
const NO_BOUND = new Uint8Array(0);
/** Any offset will do but 0, which reads as "none". */
const FIRST_OFFSET = 1;

export function boundsOf({ min, max }: ValueRange, leaf: Leaf): Bounds | undefined {
  if (min === undefined || max === undefined) return undefined;
  if (leaf.fixedBytes !== undefined) return { min, max, isMinExact: true, isMaxExact: true };
  const lower = truncateLower(min, MAX_BOUND_LENGTH);
  const upper = truncateUpper(max, MAX_BOUND_LENGTH) ?? max;
  return { min: lower, max: upper, isMinExact: compareScalars(lower, min) === 0, isMaxExact: upper === max };
}

/** A finished chunk, with its statistics and both page indexes. */
export function describeChunk(
  leaf: Leaf,
  codec: number,
  dictionary: Page | undefined,
  dataPages: readonly DataPage[],
): EncodedChunk {
  const pages = dictionary ? [dictionary, ...dataPages] : dataPages;
  const dataOffset = FIRST_OFFSET + (dictionary?.bytes.length ?? 0);
  const kinds = Map.groupBy(pages, ({ type, encoding }) => `${type} ${encoding}`);
  const meta: ColumnMetaData = {
    type: leaf.physicalType,
    encodings: [...new Set([...pages.map((page) => page.encoding), Encoding.RLE])],
    path_in_schema: leaf.path,
    codec,
    num_values: sumOf(dataPages, (page) => page.entryCount),
    total_uncompressed_size: sumOf(pages, (page) => page.uncompressedBytes),
    total_compressed_size: sumOf(pages, (page) => page.bytes.length),
    data_page_offset: dataOffset,
    dictionary_page_offset: dictionary && FIRST_OFFSET,
    statistics: statisticsOf(dataPages, leaf),
    encoding_stats: Array.from(kinds.values(), (alike) => {
      return { page_type: alike[0].type, encoding: alike[0].encoding, count: alike.length };
    }),
  };
  const bytes = pages.map((page) => page.bytes);
  return {
    meta,
    bytes,
    columnIndex: columnIndexOf(dataPages, leaf),
    offsetIndex: offsetIndexOf(dataPages, dataOffset),
  };
}

function statisticsOf(pages: readonly DataPage[], leaf: Leaf): Statistics {
  const isFloat = leaf.type.kind === 'float' || leaf.type.kind === 'double';
  const counts = {
    null_count: sumOf(pages, (page) => page.nullCount),
    nan_count: isFloat ? sumOf(pages, (page) => page.nanCount) : undefined,
  };
  const bounds = pages.flatMap((page) => page.bounds ?? []);
  if (bounds.length === 0) return counts;
  const least = bounds.reduce((a, b) => (compareScalars(b.min, a.min) < 0 ? b : a));
  const greatest = bounds.reduce((a, b) => (compareScalars(b.max, a.max) > 0 ? b : a));
  return {
    ...counts,
    min_value: statisticOfScalar(least.min, leaf),
    max_value: statisticOfScalar(greatest.max, leaf),
    is_min_value_exact: least.isMinExact,
    is_max_value_exact: greatest.isMaxExact,
  };
}

function columnIndexOf(pages: readonly DataPage[], leaf: Leaf): Uint8Array | undefined {
  // The index has no NaN count that today's readers know, so they would skip pages that a filter on NaN needs.
  if (pages.some((page) => page.nanCount > 0)) return undefined;
  const bounds = pages.flatMap((page) => page.bounds ?? []);
  const runs = (direction: number): boolean =>
    bounds.slice(1).every(({ min, max }, before) => {
      return (
        compareScalars(min, bounds[before].min) * direction >= 0 &&
        compareScalars(max, bounds[before].max) * direction >= 0
      );
    });
  return encodeStruct(ColumnIndex, {
    null_pages: pages.map((page) => !page.bounds),
    min_values: pages.map((page) => (page.bounds ? statisticOfScalar(page.bounds.min, leaf) : NO_BOUND)),
    max_values: pages.map((page) => (page.bounds ? statisticOfScalar(page.bounds.max, leaf) : NO_BOUND)),
    boundary_order: runs(1) ? BoundaryOrder.ASCENDING : runs(-1) ? BoundaryOrder.DESCENDING : BoundaryOrder.UNORDERED,
    null_counts: pages.map((page) => page.nullCount),
  });
}

function offsetIndexOf(pages: readonly DataPage[], offset: number): OffsetIndex {
  const locations: OffsetIndex['page_locations'] = [];
  let row = 0;
  for (const { bytes, rowCount } of pages) {
    locations.push({ offset, compressed_page_size: bytes.length, first_row_index: row });
    offset += bytes.length;
    row += rowCount;
  }
  return { page_locations: locations };
}
