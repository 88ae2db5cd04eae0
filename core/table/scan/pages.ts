import type { Bounds } from '../../expression/judge.ts';
import { ColumnIndex, type OffsetIndex, type RowGroup } from '../../parquet/format.ts';
import { chunkMetaOf } from '../../parquet/read/footer.ts';
import { dictionaryBytesOf } from '../../parquet/read/membership.ts';
import type { RangeReader } from '../../parquet/read/ranges.ts';
import { rangeOf, readOffsetIndexes, type RowRange } from '../../parquet/read/row-group.ts';
import type { Leaf } from '../../parquet/read/schema.ts';
import { decodeStruct } from '../../parquet/thrift.ts';
import { sumOf } from '../../sum.ts';
import { count, type Amount } from './report.ts';
import { amountOf } from './sizes.ts';
import type { StoredColumn } from './stored-column.ts';

/** Some rows of a row group, and what reading them takes. */
export interface Choice {
  ranges: RowRange[];
  amount: Amount;
}

interface Page extends RowRange {
  bytes: number;
}

/**
 * The rows whose pages may match, judged by the page indexes of `tested`. Undefined where that is all of them, as it is
 * without indexes. `leaves` are the columns that will be read.
 */
export async function choosePages(
  file: RangeReader,
  group: RowGroup,
  tested: readonly StoredColumn[],
  leaves: readonly Leaf[],
  mayMatch: (boundsOf: (column: StoredColumn) => Bounds | undefined) => boolean,
): Promise<Choice | undefined> {
  const indexed = tested.filter(({ leaf, hasOrder }) => hasOrder && group.columns[leaf.index].column_index_offset);
  if (indexed.length === 0) return undefined;
  const chunkOf = ({ index }: Leaf): RowGroup['columns'][number] => group.columns[index];
  const [offsetIndexes, columnIndexes] = await Promise.all([
    readOffsetIndexes(file, leaves.map(chunkOf)),
    file.readAll(
      indexed.map(({ leaf }) => rangeOf(chunkOf(leaf).column_index_offset, chunkOf(leaf).column_index_length)),
    ),
  ]);
  const pagesOf = new Map(leaves.map((leaf, at) => [leaf, pagesIn(offsetIndexes[at], group.num_rows)]));
  const zones = new Map(
    indexed.map((column, at) => [column, zonesOf(column, group, pagesOf.get(column.leaf)!, columnIndexes[at])]),
  );

  // Columns end their pages at different rows, so each stretch between any two ends is judged.
  const starts = [...new Set([0, ...[...zones.values()].flat().map(({ start }) => start)])].sort((a, b) => a - b);
  const matching = starts
    .map((start, at) => ({ start, end: starts[at + 1] ?? group.num_rows }))
    .filter(({ start }) => mayMatch((column) => firstEndingAfter(zones.get(column) ?? [], start)?.bounds));
  const ranges = joinClose(matching, leastGapRows(group, pagesOf));
  if (sumOf(ranges, ({ start, end }) => end - start) === group.num_rows) return undefined;
  return { ranges, amount: amountIn(ranges, group, pagesOf) };
}

/** None unless they cover the rows in order. */
function pagesIn(index: OffsetIndex | undefined, rowCount: number): Page[] {
  const pages = (index?.page_locations ?? []).map((page, at, all) => ({
    start: page.first_row_index,
    end: all[at + 1]?.first_row_index ?? rowCount,
    bytes: page.compressed_page_size,
  }));
  return pages[0]?.start === 0 && pages.every(({ start, end }) => start < end) ? pages : [];
}

function zonesOf(
  column: StoredColumn,
  group: RowGroup,
  pages: readonly Page[],
  encoded: Uint8Array,
): (RowRange & { bounds: Bounds })[] {
  if (encoded.length === 0) return [];
  const index = decodeStruct(ColumnIndex, encoded).value;
  if ([index.null_pages, index.min_values, index.max_values].some(({ length }) => length !== pages.length)) return [];
  return pages.map(({ start, end }, page) => ({ start, end, bounds: column.ofPage(group, index, page, end - start) }));
}

/** Each range fetches every dictionary again, and all of a column that has no index. A shorter gap is cheaper to read. */
function leastGapRows(group: RowGroup, pagesOf: ReadonlyMap<Leaf, Page[]>): number {
  const repeatedBytes = sumOf([...pagesOf], ([leaf, pages]) => {
    const meta = chunkMetaOf(group, leaf);
    return pages.length > 0 ? dictionaryBytesOf(meta) : meta.total_compressed_size;
  });
  const pageBytes = sumOf([...pagesOf.values()].flat(), (page) => page.bytes);
  return (repeatedBytes / Math.max(pageBytes, 1)) * group.num_rows;
}

function joinClose(ranges: readonly RowRange[], gapRows: number): RowRange[] {
  const joined: RowRange[] = [];
  for (const range of ranges) {
    const last = joined.at(-1);
    if (last && range.start - last.end <= gapRows) last.end = range.end;
    else joined.push({ ...range });
  }
  return joined;
}

function amountIn(ranges: readonly RowRange[], group: RowGroup, pagesOf: ReadonlyMap<Leaf, Page[]>): Amount {
  const amount = { files: 0, rowGroups: 1, pages: 0, rows: sumOf(ranges, ({ start, end }) => end - start), bytes: 0 };
  for (const [leaf, pages] of pagesOf) {
    const whole = amountOf(group, [leaf]);
    const skipped = pages.filter((page) => (firstEndingAfter(ranges, page.start)?.start ?? Infinity) >= page.end);
    count(amount, {
      pages: (pages.length || whole.pages) - skipped.length,
      bytes: whole.bytes - sumOf(skipped, (page) => page.bytes),
    });
  }
  return amount;
}

/** The ranges are in order. */
function firstEndingAfter<Range extends RowRange>(ranges: readonly Range[], row: number): Range | undefined {
  let [low, high] = [0, ranges.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (ranges[middle].end > row) high = middle;
    else low = middle + 1;
  }
  return ranges[low];
}
