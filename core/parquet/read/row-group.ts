import type { ColumnBatch } from '../../columns/batch.ts';
import type { Field } from '../../columns/types.ts';
import type { ByteRange } from '../../storage/store.ts';
import { sumOf } from '../../sum.ts';
import { KiB, MiB } from '../../units.ts';
import { chunkStart, OffsetIndex, type ColumnChunk, type ColumnMetaData, type RowGroup } from '../format.ts';
import { decodeStruct } from '../thrift.ts';
import { assemble, type LeafRows } from './assemble.ts';
import { ChunkReader } from './chunk-reader.ts';
import { placed, unreadable } from './damage.ts';
import type { DictionaryPool } from './dictionary-pool.ts';
import { chunkMetaOf } from './footer.ts';
import { RangeStream, type RangeReader } from './ranges.ts';
import { FRESH_ROOM, ReusedRoom } from '../../columns/room.ts';
import { leavesOf, type Leaf, type SchemaNode } from './schema.ts';
import { widthOf } from './values.ts';

/** Counted from the start of a row group. */
export interface RowRange {
  start: number;
  /** Exclusive. */
  end: number;
}

export interface ReadOptions {
  /** Some of the file's own fields, whose structs may leave members out. All of them by default. */
  fields?: readonly Field[];
  rows?: RowRange;
  /** About how large a batch is, judged by the row group's average row. */
  batchBytes?: number;
  /** About how many stored bytes are fetched at once, over all columns. A page is always fetched whole. */
  fetchBytes?: number;
  /** Lets the rows of many row groups share their string dictionaries. */
  dictionaries?: DictionaryPool;
  /** Each batch then holds only until the next is asked for. */
  reusesMemory?: boolean;
  /** Read in place of the file. */
  copy?: PageCopy;
}

/** Most writers end a page at 20,000 rows, and a batch that stays inside a page needs no joining. */
const BATCH_ROWS = [10_000, 5000, 2500, 1250, 625, 250, 125, 50, 20, 8, 4, 2];
const DEFAULT_BATCH_BYTES = 4 * MiB;
const DEFAULT_FETCH_BYTES = 16 * MiB;
export const MIN_WINDOW_BYTES = 16 * KiB;
const CODE_BYTES = 4;

/** What to fetch of a chunk: its dictionary and pages, and the row at which those pages start. */
export interface ChunkPlan {
  ranges: ByteRange[];
  firstRow: number;
}

/** What `copyPages` wrote for the rows that are read. */
export interface PageCopy {
  file: RangeReader;
  plans: ReadonlyMap<Leaf['index'], ChunkPlan>;
}

export async function* readRowGroup(
  file: RangeReader,
  group: RowGroup,
  nodes: readonly SchemaNode[],
  options: ReadOptions & { fields: readonly Field[] },
): AsyncGenerator<ColumnBatch> {
  const { fields, rows = { start: 0, end: group.num_rows }, batchBytes = DEFAULT_BATCH_BYTES } = options;
  if (rows.start >= rows.end) return;
  const leaves = leavesOf(nodes);
  const metas = leaves.map((leaf) => chunkMetaOf(group, leaf));
  const isWhole = isAllOf(group, rows);
  const { copy, fetchBytes = DEFAULT_FETCH_BYTES } = options;
  const plans = copy ? leaves.map((leaf) => copy.plans.get(leaf.index)!) : await planChunks(file, group, leaves, rows);
  // Pages are small, so bridging the gaps between those of each column could fetch most of the group.
  const streams = await openStreams(copy?.file ?? file, plans, fetchBytes, isWhole && !copy ? undefined : 0);
  const room = options.reusesMemory ? new ReusedRoom() : FRESH_ROOM;
  const memory = { room, scratch: new ReusedRoom(), dictionaries: options.dictionaries };
  const readers = leaves.map((leaf, at) => new ChunkReader(leaf, metas[at], streams[at], memory));
  const onEach = <Result>(action: (reader: ChunkReader, at: number) => Promise<Result>): Promise<Result[]> =>
    Promise.all(readers.map((reader, at) => action(reader, at).catch((error) => inColumn(error, leaves[at]))));

  await onEach((reader, at) => reader.skip(rows.start - plans[at].firstRow));
  const rowBytes = decodedBytesOf(group, leaves) / group.num_rows;
  const batchRows = BATCH_ROWS.find((count) => count * rowBytes <= batchBytes) ?? 1;
  for (let row = rows.start, length = 0; row < rows.end; row += length) {
    length = Math.min(batchRows - (row % batchRows), rows.end - row);
    room.clear();
    const parts = await onEach((reader) => reader.read(length));
    if (isWhole && row + length === rows.end && !readers.every((reader) => reader.isAtEnd)) {
      throw unreadable('a column has more rows than its row group');
    }
    const byLeaf = new Map<Leaf, LeafRows>(leaves.map((leaf, at) => [leaf, parts[at]]));
    yield { fields, length, columns: nodes.map((node) => assemble(node, length, (leaf) => byLeaf.get(leaf)!, room)) };
  }
}

/** About what these leaves of a row group take as columns. */
export function decodedBytesOf(group: RowGroup, leaves: readonly Leaf[]): number {
  return leaves.reduce((sum, leaf) => {
    const { num_values: count, total_uncompressed_size: size } = chunkMetaOf(group, leaf);
    const width = widthOf(leaf.element);
    return sum + (width === undefined ? size + count * CODE_BYTES : count * width);
  }, 0);
}

export function isAllOf(group: RowGroup, rows: RowRange): boolean {
  return rows.start === 0 && rows.end === group.num_rows;
}

export function storedBytesOf({ columns }: RowGroup): number {
  return sumOf(columns, (chunk) => chunk.meta_data?.total_compressed_size ?? 0);
}

export function chunkRange(meta: ColumnMetaData): ByteRange {
  return { start: chunkStart(meta), end: chunkStart(meta) + meta.total_compressed_size };
}

export async function readOffsetIndexes(
  file: RangeReader,
  chunks: readonly ColumnChunk[],
): Promise<(OffsetIndex | undefined)[]> {
  const parts = await file.readAll(
    chunks.map((chunk) => rangeOf(chunk.offset_index_offset, chunk.offset_index_length)),
  );
  return parts.map((bytes) => (bytes.length > 0 ? decodeStruct(OffsetIndex, bytes).value : undefined));
}

/** Empty where the footer gives none. */
export function rangeOf(offset: number | undefined, length: number | undefined): ByteRange {
  return offset && length ? { start: offset, end: offset + length } : { start: 0, end: 0 };
}

async function planChunks(
  file: RangeReader,
  group: RowGroup,
  leaves: readonly Leaf[],
  rows: RowRange,
): Promise<ChunkPlan[]> {
  const chunks = isAllOf(group, rows) ? [] : leaves.map((leaf) => group.columns[leaf.index]);
  const indexes = await readOffsetIndexes(file, chunks);
  return leaves.map((leaf, at) => planChunk(chunkMetaOf(group, leaf), indexes[at], rows));
}

function planChunk(meta: ColumnMetaData, index: OffsetIndex | undefined, rows: RowRange): ChunkPlan {
  const whole = chunkRange(meta);
  const pages = index?.page_locations ?? [];
  const first = pages.findLast((page) => page.first_row_index <= rows.start);
  if (!first) return { ranges: [whole], firstRow: 0 };
  const end = pages.find((page) => page.first_row_index >= rows.end)?.offset ?? whole.end;
  const dictionary = { start: whole.start, end: pages[0].offset };
  return { ranges: [dictionary, { start: first.offset, end }], firstRow: first.first_row_index };
}

/** Each range gets a window in proportion to its size, and the first windows are fetched together. */
async function openStreams(
  file: RangeReader,
  plans: readonly ChunkPlan[],
  fetchBytes: number,
  maxGapBytes: number | undefined,
): Promise<RangeStream[][]> {
  const ranges = plans.flatMap((plan) => plan.ranges);
  const share = fetchBytes / ranges.reduce((sum, { start, end }) => sum + end - start, 1);
  const windows = ranges.map(({ start, end }) => Math.max(Math.ceil((end - start) * share), MIN_WINDOW_BYTES));
  const firsts = await file.readAll(
    ranges.map(({ start, end }, at) => ({ start, end: Math.min(start + windows[at], end) })),
    maxGapBytes,
  );
  const streams = ranges.map((range, at) => new RangeStream(file, range, windows[at], firsts[at]));
  return plans.map((plan) => streams.splice(0, plan.ranges.length));
}

function inColumn(error: unknown, leaf: Leaf): never {
  throw placed(error, `column ${leaf.path.join('.')}`);
}
