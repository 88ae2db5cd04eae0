import type { ColumnBatch } from '../../columns/batch.ts';
import { rowsUpTo } from '../../columns/sort.ts';
import type { Field } from '../../columns/types.ts';
import type { FileSettings } from '../../table/layout.ts';
import { KiB } from '../../units.ts';
import {
  chunkStart,
  FileMetaData,
  MAGIC,
  OffsetIndex,
  type ColumnChunk,
  type ColumnMetaData,
  type EncodedChunk,
  type EncodedRowGroup,
  type RowGroup,
  type SortingColumn,
  type Statistics,
} from '../format.ts';
import { parquetSchemaOf, type ParquetSchema } from '../schema.ts';
import { encodeStruct } from '../thrift.ts';
import { sumOf } from '../../sum.ts';
import { RowGroupWriter } from './row-group-writer.ts';
import { Scratch } from './scratch.ts';

/** Readers trust or distrust statistics by this, and parquet-java needs it in this form. */
const CREATED_BY = 'varve version 0.1.0';
/** A file is full once less than this share of a row group would still fit. */
const MIN_LAST_GROUP_SHARE = 1 / 8;
/** Smaller pieces of output are joined, as each costs the store a call. */
const MIN_PIECE_BYTES = 16 * KiB;
/** Roughly what a chunk's metadata takes on the heap until the footer is written. */
const CHUNK_HEAP_BYTES = 1500;
/** Small row groups of many columns would otherwise make a footer that fills the heap, and that no reader takes. */
export const MAX_FILE_CHUNKS = 100_000;

interface PlacedChunk {
  chunk: ColumnChunk;
  columnIndex: Uint8Array | undefined;
  offsetIndex: Uint8Array | undefined;
}

/** Encodes one Parquet file, with no I/O: the caller collects its bytes with `takeOutput` as they become ready. */
export class ParquetWriter {
  readonly schema: ParquetSchema;
  /** Every chunk so far, with the bounds that the footer leaves out. */
  readonly chunksByLeaf: ColumnMetaData[][];
  /** What the open row group, and those after it, claim about their order. It must be true. */
  sortingColumns: SortingColumn[] | undefined;
  /** Of the output so far, which leaves out the open row group. */
  sizeBytes = 0;
  private readonly settings: FileSettings;
  private readonly open: RowGroupWriter;
  private readonly rowGroups: RowGroup[] = [];
  private readonly placed: PlacedChunk[] = [];
  private footerHeapBytes = 0;
  private output: Uint8Array[] = [];

  constructor(fields: readonly Field[], settings: FileSettings, scratch = new Scratch()) {
    this.schema = parquetSchemaOf(fields);
    this.chunksByLeaf = this.schema.leaves.map(() => []);
    this.settings = settings;
    this.open = new RowGroupWriter(fields, this.schema.leaves, settings, scratch);
    this.emit(MAGIC);
  }

  get heldBytes(): number {
    return this.open.heldBytes + this.footerHeapBytes;
  }

  get hasOpenRowGroup(): boolean {
    return this.open.rowCount > 0;
  }

  /** It has reached `fileBytes`, near enough, or its footer is full. Writing on is allowed. */
  get isFull(): boolean {
    if (this.placed.length >= MAX_FILE_CHUNKS) return true;
    const { fileBytes, rowGroupBytes } = this.settings;
    const leftBytes = fileBytes - this.sizeBytes;
    return this.rowGroups.length > 0 && leftBytes < Math.min(fileBytes, rowGroupBytes) * MIN_LAST_GROUP_SHARE;
  }

  /** Adds the given rows, in the given order. Every call ends a page, so small batches are best joined first. */
  write(batch: ColumnBatch, rows = rowsUpTo(batch.length)): void {
    for (let done = 0; done < rows.length;) done += this.step(batch, rows.subarray(done));
  }

  /** Adds one or more of the first rows, at most a page's worth, and returns how many. */
  step(batch: ColumnBatch, rows: Int32Array): number {
    const { fileBytes, rowGroupBytes } = this.settings;
    const targetBytes = this.isFull ? rowGroupBytes : Math.min(rowGroupBytes, fileBytes - this.sizeBytes);
    const count = this.open.step(batch, rows, targetBytes);
    if (this.open.isFull(targetBytes)) this.cutRowGroup();
    return count;
  }

  cutRowGroup(): void {
    if (this.hasOpenRowGroup) this.place({ ...this.open.finish(), sortingColumns: this.sortingColumns });
  }

  /** Adds a row group from a file for which `canCopyFrom` holds, without decoding it. Takes ownership of its bytes. */
  copyRowGroup(group: EncodedRowGroup): void {
    this.cutRowGroup();
    this.place(group);
  }

  /** Adds the page indexes and the footer. The user's pairs from the settings give way to `metadata`. */
  finish(metadata: Readonly<Record<string, string>> = {}): FileMetaData {
    this.cutRowGroup();
    for (const { chunk, columnIndex } of this.placed) {
      chunk.column_index_offset = columnIndex && this.emit(columnIndex);
      chunk.column_index_length = columnIndex?.length;
    }
    for (const { chunk, offsetIndex } of this.placed) {
      chunk.offset_index_offset = offsetIndex && this.emit(offsetIndex);
      chunk.offset_index_length = offsetIndex?.length;
    }
    const pairs = Object.entries({ ...this.settings.metadata, ...metadata }).map(([key, value]) => ({ key, value }));
    const footer: FileMetaData = {
      version: this.settings.encodings === 'modern' ? 2 : 1,
      schema: this.schema.elements,
      num_rows: sumOf(this.rowGroups, (group) => group.num_rows),
      row_groups: this.rowGroups,
      key_value_metadata: pairs.length > 0 ? pairs : undefined,
      created_by: CREATED_BY,
      column_orders: this.schema.leaves.map(() => ({ TYPE_ORDER: {} })),
    };
    const encoded = encodeStruct(FileMetaData, footer);
    for (const bytes of [encoded, new Uint8Array(Uint32Array.of(encoded.length).buffer), MAGIC]) this.emit(bytes);
    return footer;
  }

  /** The bytes that are ready since the last call, which are now the caller's. */
  takeOutput(): Uint8Array[] {
    const pieces: Uint8Array[] = [];
    let small: Uint8Array[] = [];
    const joinSmall = (): void => {
      if (small.length > 0) pieces.push(Buffer.concat(small));
      small = [];
    };
    for (const piece of this.output) {
      if (piece.length < MIN_PIECE_BYTES) {
        small.push(piece);
      } else {
        joinSmall();
        pieces.push(piece);
      }
    }
    joinSmall();
    this.output = [];
    return pieces;
  }

  private place({ rowCount, sortingColumns, chunks }: EncodedRowGroup): void {
    const start = this.sizeBytes;
    chunks.forEach(({ meta }, leaf) => this.chunksByLeaf[leaf].push(meta));
    const columns = chunks.map((chunk) => this.placeChunk(chunk));
    this.rowGroups.push({
      columns,
      total_byte_size: sumOf(chunks, ({ meta }) => meta.total_uncompressed_size),
      num_rows: rowCount,
      sorting_columns: sortingColumns?.length ? sortingColumns : undefined,
      file_offset: start,
      total_compressed_size: this.sizeBytes - start,
    });
    // Right after their row group, so that a large file's filters need not wait in memory.
    chunks.forEach(({ bloomFilter }, leaf) => {
      columns[leaf].meta_data!.bloom_filter_offset = bloomFilter && this.emit(bloomFilter);
      columns[leaf].meta_data!.bloom_filter_length = bloomFilter?.length;
    });
  }

  private placeChunk({ meta, bytes, columnIndex, offsetIndex }: EncodedChunk): ColumnChunk {
    const shift = this.sizeBytes - chunkStart(meta);
    for (const piece of bytes) this.emit(piece);
    const chunk: ColumnChunk = {
      file_offset: 0,
      meta_data: {
        ...meta,
        statistics: meta.statistics && withoutMisleadingBounds(meta.statistics),
        data_page_offset: meta.data_page_offset + shift,
        dictionary_page_offset: meta.dictionary_page_offset ? meta.dictionary_page_offset + shift : undefined,
      },
    };
    const locations = offsetIndex?.page_locations.map((page) => ({ ...page, offset: page.offset + shift }));
    const moved = locations && encodeStruct(OffsetIndex, { page_locations: locations });
    this.placed.push({ chunk, columnIndex: moved && columnIndex, offsetIndex: moved });
    this.footerHeapBytes += CHUNK_HEAP_BYTES + (columnIndex?.length ?? 0) + (moved?.length ?? 0);
    return chunk;
  }

  /** Returns where the bytes start. */
  private emit(bytes: Uint8Array): number {
    this.output.push(bytes);
    this.sizeBytes += bytes.length;
    return this.sizeBytes - bytes.length;
  }
}

/** Few readers know `nan_count`. DuckDB takes bounds to cover every value, and would skip the NaNs that they leave out. */
function withoutMisleadingBounds(statistics: Statistics): Statistics {
  const { null_count, nan_count } = statistics;
  return nan_count ? { null_count, nan_count } : statistics;
}
