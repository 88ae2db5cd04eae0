import { deserialize, serialize } from 'node:v8';
import { crc32 } from 'node:zlib';
import type { ByteEntries, Column, ColumnBatch, SharedEntries } from '../../../core/columns/batch.ts';
import type { Field } from '../../../core/columns/types.ts';
import { compress, decompress } from '../../../core/parquet/codecs.ts';
import { Codec } from '../../../core/parquet/format.ts';
import { spillDamaged } from './spill-folder.ts';

/** What it takes to read a block back, beside its bytes. */
export interface BlockHeader {
  rowCount: number;
  codec: number;
  plainBytes: number;
  checksum: number;
}

/**
 * Turns batches into bytes and back, much as they lie in memory. That takes more disk than Parquet would, and a
 * fraction of the time. Shared entries stay in memory, so only the coder that wrote a block can read it.
 */
export class BlockCoder {
  private readonly fields: readonly Field[];
  private readonly shared: SharedEntries[] = [];

  constructor(fields: readonly Field[]) {
    this.fields = fields;
  }

  encode({ columns, length }: ColumnBatch, isCompressed: boolean): { header: BlockHeader; bytes: Uint8Array } {
    const plain = serialize(columns.map((column) => mapEntries(column, (entries) => this.leaveOut(entries))));
    const codec = isCompressed ? Codec.ZSTD : Codec.UNCOMPRESSED;
    const bytes = isCompressed ? new Uint8Array(compress(codec, plain)) : plain;
    return { header: { rowCount: length, codec, plainBytes: plain.length, checksum: crc32(bytes) }, bytes };
  }

  decode({ rowCount, codec, plainBytes, checksum }: BlockHeader, bytes: Uint8Array): ColumnBatch {
    if (crc32(bytes) !== checksum) throw spillDamaged();
    const stored = deserialize(decompress(codec, bytes, plainBytes)) as Column[];
    const columns = stored.map((column) => mapEntries(column, (entries) => this.putBack(entries)));
    return { fields: this.fields, columns, length: rowCount };
  }

  private leaveOut(entries: ByteEntries): StoredEntries {
    if (!entries.shared) return entries;
    if (!this.shared.includes(entries.shared)) this.shared.push(entries.shared);
    return { offsets: new Int32Array(0), bytes: new Uint8Array(0), sharedIndex: this.shared.indexOf(entries.shared) };
  }

  private putBack(entries: StoredEntries): ByteEntries {
    return entries.sharedIndex === undefined ? entries : this.shared[entries.sharedIndex].latest;
  }
}

interface StoredEntries extends ByteEntries {
  sharedIndex?: number;
}

function mapEntries(column: Column, change: (entries: ByteEntries) => ByteEntries): Column {
  switch (column.layout) {
    case 'bytes':
      return { ...column, entries: change(column.entries) };
    case 'struct':
      return { ...column, children: column.children.map((child) => mapEntries(child, change)) };
    case 'list':
      return { ...column, elements: mapEntries(column.elements, change) };
    default:
      return column;
  }
}
