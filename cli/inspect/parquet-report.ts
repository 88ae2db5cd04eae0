import { chunkBoundsOf } from '../../connectors/compaction/footers.ts';
import { keySpansOf } from '../../connectors/compaction/plan/key-spans.ts';
import { depthOf, overlapCounts } from '../../connectors/compaction/plan/measures.ts';
import { formatScalar } from '../../core/columns/text.ts';
import { formatType } from '../../core/columns/types.ts';
import { Codec, Encoding, nameOf, PageType, PhysicalType, type RowGroup } from '../../core/parquet/format.ts';
import { ParquetReader } from '../../core/parquet/read/file-reader.ts';
import { chunkMetaOf } from '../../core/parquet/read/footer.ts';
import type { Leaf } from '../../core/parquet/read/schema.ts';
import type { ObjectStore } from '../../core/storage/store.ts';
import { sumOf } from '../../core/sum.ts';
import { adviseOnFile } from './advice.ts';
import { keyOfColumn, noSuchColumn } from './columns.ts';
import { zoneMapOf, type ZoneMap } from './zone-map.ts';

export interface ParquetReport {
  kind: 'parquet';
  location: string;
  createdBy: string | undefined;
  rowCount: number;
  /** Of the row groups, without the footer and the indexes. */
  sizeBytes: number;
  metadata: Record<string, string>;
  columns: ColumnReport[];
  rowGroups: RowGroupReport[];
  /** The one column that the zone map, the depth and the pages are of. */
  column: string | undefined;
  depth: number | undefined;
  zoneMap: ZoneMap | undefined;
  pages: PageReport[];
  advice: string[];
}

interface Stored {
  sizeBytes: number;
  uncompressedBytes: number;
}

interface ColumnReport extends Stored {
  name: string;
  type: string;
  physicalType: string;
  codecs: string[];
  encodings: string[];
  dataPageCount: number;
}

interface RowGroupReport extends Stored {
  rowCount: number;
  sortedBy: string[];
  chunks: ChunkReport[];
}

interface ChunkReport extends Stored {
  column: string;
  codec: string;
  encodings: string[];
  dataPageCount: number;
  nullCount: number | undefined;
  distinctCount: number | undefined;
  lower: string | undefined;
  upper: string | undefined;
  hasPageIndex: boolean;
  bloomFilterBytes: number | undefined;
}

interface PageReport extends Stored {
  rowGroup: number;
  offset: number;
  type: string;
  encoding: string | undefined;
  valueCount: number | undefined;
}

export async function reportOnParquet(store: ObjectStore, location: string, column?: string): Promise<ParquetReport> {
  const reader = await ParquetReader.open(store, location);
  const leaf = chooseLeaf(reader, column);
  const rowGroups: RowGroupReport[] = [];
  const pages: PageReport[] = [];
  for (const index of reader.footer.row_groups.keys()) {
    rowGroups.push(await reportOnGroup(reader, index));
    if (leaf) pages.push(...(await reportOnPages(reader, index, leaf)));
  }
  const facts = {
    kind: 'parquet' as const,
    location,
    createdBy: reader.footer.created_by,
    rowCount: reader.rowCount,
    sizeBytes: storedOf(rowGroups).sizeBytes,
    metadata: reader.keyValues,
    columns: reader.leaves.map((each) => reportOnColumn(each, rowGroups)),
    rowGroups,
    column: leaf && nameOfLeaf(leaf),
    ...(leaf ? mapGroups(reader, leaf, rowGroups) : { depth: undefined, zoneMap: undefined }),
    pages,
  };
  return { ...facts, advice: adviseOnFile(facts) };
}

/** The named column, or else the one that the file is sorted by, or else a time, or else the first. */
function chooseLeaf({ leaves, footer }: ParquetReader, column: string | undefined): Leaf | undefined {
  if (column !== undefined) {
    const named = leaves.find((leaf) => nameOfLeaf(leaf) === column);
    if (!named) throw noSuchColumn(column, leaves.map(nameOfLeaf));
    return named;
  }
  const sorted = leaves[footer.row_groups[0]?.sorting_columns?.[0]?.column_idx ?? -1];
  return sorted ?? leaves.find((leaf) => leaf.type.kind.startsWith('timestamp')) ?? leaves[0];
}

function mapGroups(
  reader: ParquetReader,
  leaf: Leaf,
  reports: readonly RowGroupReport[],
): Pick<ParquetReport, 'depth' | 'zoneMap'> {
  const bounds = reader.footer.row_groups.map((group) => chunkBoundsOf(reader.footer, group, leaf));
  const { spans } = keySpansOf(bounds, [keyOfColumn(leaf.field)], (own) => own);
  const blocks = overlapCounts(spans).map((overlaps, index) => {
    const { rowCount, sizeBytes } = reports[index];
    return { name: `row group ${index}`, bounds: bounds[index], rowCount, sizeBytes, overlaps };
  });
  const zoneMap = zoneMapOf(blocks, { column: nameOfLeaf(leaf), unit: 'row group', type: leaf.type });
  return { zoneMap, depth: zoneMap && depthOf(spans) };
}

async function reportOnGroup(reader: ParquetReader, index: number): Promise<RowGroupReport> {
  const group = reader.footer.row_groups[index];
  const chunks: ChunkReport[] = [];
  for (const leaf of reader.leaves) {
    const meta = chunkMetaOf(group, leaf);
    const { lower, upper } = chunkBoundsOf(reader.footer, group, leaf);
    chunks.push({
      column: nameOfLeaf(leaf),
      sizeBytes: meta.total_compressed_size,
      uncompressedBytes: meta.total_uncompressed_size,
      codec: nameOf(Codec, meta.codec),
      encodings: meta.encodings.map((encoding) => nameOf(Encoding, encoding)),
      dataPageCount: await countDataPages(reader, index, leaf),
      nullCount: meta.statistics?.null_count,
      distinctCount: meta.statistics?.distinct_count,
      lower: lower === undefined ? undefined : formatScalar(lower, leaf.type),
      upper: upper === undefined ? undefined : formatScalar(upper, leaf.type),
      hasPageIndex: group.columns[leaf.index].column_index_offset !== undefined,
      bloomFilterBytes: meta.bloom_filter_length,
    });
  }
  return { rowCount: group.num_rows, ...storedOf(chunks), sortedBy: sortingOf(group, reader.leaves), chunks };
}

/** Walking the page headers reads the whole chunk, so the footer's own count comes first. */
async function countDataPages(reader: ParquetReader, groupIndex: number, leaf: Leaf): Promise<number> {
  const counts =
    chunkMetaOf(reader.footer.row_groups[groupIndex], leaf).encoding_stats ??
    (await reader.readPageHeaders(groupIndex, leaf.index)).map(({ header }) => ({ page_type: header.type, count: 1 }));
  return sumOf(counts, ({ page_type, count }) => (page_type === PageType.DICTIONARY_PAGE ? 0 : count));
}

async function reportOnPages(reader: ParquetReader, rowGroup: number, leaf: Leaf): Promise<PageReport[]> {
  return (await reader.readPageHeaders(rowGroup, leaf.index)).map(({ offset, header }) => {
    const content = header.data_page_header ?? header.data_page_header_v2 ?? header.dictionary_page_header;
    return {
      rowGroup,
      offset,
      type: nameOf(PageType, header.type),
      encoding: content && nameOf(Encoding, content.encoding),
      valueCount: content?.num_values,
      sizeBytes: header.compressed_page_size,
      uncompressedBytes: header.uncompressed_page_size,
    };
  });
}

function reportOnColumn(leaf: Leaf, groups: readonly RowGroupReport[]): ColumnReport {
  const chunks = groups.map((group) => group.chunks[leaf.index]);
  return {
    name: nameOfLeaf(leaf),
    type: formatType(leaf.type),
    physicalType: nameOf(PhysicalType, leaf.element.type!),
    ...storedOf(chunks),
    codecs: [...new Set(chunks.map((chunk) => chunk.codec))],
    encodings: [...new Set(chunks.flatMap((chunk) => chunk.encodings))],
    dataPageCount: sumOf(chunks, (chunk) => chunk.dataPageCount),
  };
}

function sortingOf({ sorting_columns = [] }: RowGroup, leaves: readonly Leaf[]): string[] {
  return sorting_columns
    .filter(({ column_idx }) => column_idx in leaves)
    .map(({ column_idx, descending }) => nameOfLeaf(leaves[column_idx]) + (descending ? ' desc' : ''));
}

function storedOf(parts: readonly Stored[]): Stored {
  return {
    sizeBytes: sumOf(parts, (part) => part.sizeBytes),
    uncompressedBytes: sumOf(parts, (part) => part.uncompressedBytes),
  };
}

function nameOfLeaf(leaf: Leaf): string {
  return leaf.path.join('.');
}
