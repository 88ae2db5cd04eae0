import type { ColumnBatch } from '../../columns/batch.ts';
import type { Field } from '../../columns/types.ts';
import type { ObjectStore } from '../../storage/store.ts';
import { MiB } from '../../units.ts';
import { ColumnIndex, type EncodedRowGroup, type FileMetaData, type OffsetIndex, type PageHeader } from '../format.ts';
import { decodeStruct } from '../thrift.ts';
import { placed } from './damage.ts';
import { checkRowGroups, chunkMetaOf, readFooter } from './footer.ts';
import { readPageBody, readPageHeader } from './pages.ts';
import { missingFile, RangeReader, RangeStream } from './ranges.ts';
import { chunkRange, rangeOf, readOffsetIndexes, readRowGroup, type ReadOptions } from './row-group.ts';
import { leavesOf, readSchema, selectNodes, type Leaf, type SchemaNode } from './schema.ts';

export interface PageInfo {
  /** Of the header, in the file. */
  offset: number;
  header: PageHeader;
}

const HEADER_WINDOW_BYTES = 4 * MiB;

/** Reads a Parquet file from any writer. It holds nothing open, and any number of reads may run at once. */
export class ParquetReader {
  /** As stored, with bounds as raw bytes. */
  readonly footer: FileMetaData;
  readonly fields: readonly Field[];
  readonly leaves: readonly Leaf[];
  readonly file: RangeReader;
  private readonly nodes: readonly SchemaNode[];

  /** Giving the size saves a request. */
  static async open(store: ObjectStore, location: string, sizeBytes?: number): Promise<ParquetReader> {
    try {
      sizeBytes ??= (await store.stat(location))?.sizeBytes;
      if (sizeBytes === undefined) throw missingFile();
      const file = new RangeReader(store, location, sizeBytes);
      return new ParquetReader(file, await readFooter(file));
    } catch (error) {
      throw placed(error, `cannot read ${location}`);
    }
  }

  private constructor(file: RangeReader, footer: FileMetaData) {
    this.file = file;
    this.footer = footer;
    this.nodes = readSchema(footer.schema);
    this.fields = this.nodes.map((node) => node.field);
    this.leaves = leavesOf(this.nodes);
    checkRowGroups(footer, this.leaves);
  }

  /** Some writers leave the footer's own count at 0. */
  get rowCount(): number {
    return this.footer.row_groups.reduce((sum, group) => sum + group.num_rows, 0);
  }

  get keyValues(): Record<string, string> {
    return Object.fromEntries((this.footer.key_value_metadata ?? []).map(({ key, value = '' }) => [key, value]));
  }

  async *read(options: Omit<ReadOptions, 'rows'> = {}): AsyncGenerator<ColumnBatch> {
    for (const index of this.footer.row_groups.keys()) yield* this.readRowGroup(index, options);
  }

  async *readRowGroup(index: number, options: ReadOptions = {}): AsyncGenerator<ColumnBatch> {
    const { fields = this.fields } = options;
    try {
      yield* readRowGroup(this.file, this.footer.row_groups[index], selectNodes(this.nodes, fields), {
        ...options,
        fields,
      });
    } catch (error) {
      throw this.placed(error, index);
    }
  }

  /** Every page of a chunk, the dictionary included. */
  readPageHeaders(groupIndex: number, leafIndex: number): Promise<PageInfo[]> {
    return this.inGroup(groupIndex, async () => {
      const meta = chunkMetaOf(this.footer.row_groups[groupIndex], this.leaves[leafIndex]);
      const stream = new RangeStream(this.file, chunkRange(meta), HEADER_WINDOW_BYTES);
      const pages: PageInfo[] = [];
      while (stream.remaining > 0) {
        const page = { offset: stream.position, header: await readPageHeader(stream) };
        stream.pass(page.header.compressed_page_size);
        pages.push(page);
      }
      return pages;
    });
  }

  readPageIndex(
    groupIndex: number,
    leafIndex: number,
  ): Promise<{ columnIndex?: ColumnIndex; offsetIndex?: OffsetIndex }> {
    return this.inGroup(groupIndex, async () => {
      const chunk = this.footer.row_groups[groupIndex].columns[leafIndex];
      const [offsetIndex] = await readOffsetIndexes(this.file, [chunk]);
      const bytes = await this.file.read(rangeOf(chunk.column_index_offset, chunk.column_index_length));
      return { offsetIndex, columnIndex: bytes.length > 0 ? decodeStruct(ColumnIndex, bytes).value : undefined };
    });
  }

  /** A whole row group as stored, for copying into another file. Its pages' checksums are verified. */
  readEncoded(groupIndex: number): Promise<EncodedRowGroup> {
    return this.inGroup(groupIndex, async () => {
      const { file } = this;
      const group = this.footer.row_groups[groupIndex];
      const metas = this.leaves.map((leaf) => chunkMetaOf(group, leaf));
      const [bodies, offsetIndexes, columnIndexes, bloomFilters] = await Promise.all([
        file.readAll(metas.map(chunkRange)),
        readOffsetIndexes(file, group.columns),
        file.readAll(group.columns.map((chunk) => rangeOf(chunk.column_index_offset, chunk.column_index_length))),
        file.readAll(metas.map((meta) => rangeOf(meta.bloom_filter_offset, meta.bloom_filter_length))),
      ]);
      for (const [at, meta] of metas.entries()) {
        const stream = new RangeStream(file, chunkRange(meta), 0, bodies[at]);
        while (stream.remaining > 0) await readPageBody(stream, await readPageHeader(stream));
      }
      const chunks = metas.map((meta, at) => {
        const columnIndex = columnIndexes[at].length > 0 ? columnIndexes[at].slice() : undefined;
        const bloomFilter = bloomFilters[at].length > 0 ? bloomFilters[at] : undefined;
        return { meta, bytes: [bodies[at]], columnIndex, offsetIndex: offsetIndexes[at], bloomFilter };
      });
      return { rowCount: group.num_rows, sortingColumns: group.sorting_columns, chunks };
    });
  }

  private inGroup<Result>(index: number, action: () => Promise<Result>): Promise<Result> {
    return action().catch((error: unknown) => Promise.reject(this.placed(error, index)));
  }

  private placed(error: unknown, groupIndex: number): unknown {
    return placed(error, `cannot read ${this.file.location}, row group ${groupIndex}`);
  }
}
