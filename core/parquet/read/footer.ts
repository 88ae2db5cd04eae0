import { viewOf } from '../../columns/batch.ts';
import { formatBytes, KiB, MiB } from '../../units.ts';
import { FileMetaData, MAGIC, type ColumnMetaData, type RowGroup } from '../format.ts';
import { decodeStruct } from '../thrift.ts';
import { isCount, unreadable } from './damage.ts';
import type { RangeReader } from './ranges.ts';
import type { Leaf } from './schema.ts';

/** Holds most footers, and the whole of a tiny file. */
const TAIL_BYTES = 64 * KiB;
/** Decoded, a footer takes many times its size. */
const MAX_FOOTER_BYTES = 64 * MiB;
const LENGTH_BYTES = 4;
const TRAILER_BYTES = LENGTH_BYTES + MAGIC.length;
const ENCRYPTED_MAGIC = 'PARE';

export async function readFooter(file: RangeReader): Promise<FileMetaData> {
  const tail = await file.holdTail(TAIL_BYTES);
  const magic = Buffer.from(tail.subarray(-MAGIC.length));
  if (magic.toString() === ENCRYPTED_MAGIC) throw encrypted();
  if (!magic.equals(MAGIC) || file.sizeBytes < MAGIC.length + TRAILER_BYTES) {
    throw unreadable(
      'it does not end as a Parquet file does',
      'check that it is Parquet, and that it was not cut short',
    );
  }
  const length = viewOf(tail).getUint32(tail.length - TRAILER_BYTES, true);
  const end = file.sizeBytes - TRAILER_BYTES;
  if (length > end - MAGIC.length) throw unreadable('its footer is longer than the file');
  if (length > MAX_FOOTER_BYTES) {
    const cause = `its footer takes more than ${formatBytes(MAX_FOOTER_BYTES)}`;
    throw unreadable(cause, 'write it again with fewer, larger row groups');
  }
  return decodeStruct(FileMetaData, await file.read({ start: end - length, end })).value;
}

export function checkRowGroups({ row_groups: groups }: FileMetaData, leaves: readonly Leaf[]): void {
  for (const { num_rows: rowCount, columns } of groups) {
    if (!isCount(rowCount) || columns.length !== leaves.length) throw unreadable('a row group does not fit its schema');
  }
}

/** Checked only for chunks that are read, so that the rest of a file stays readable. */
export function chunkMetaOf(group: RowGroup, leaf: Leaf): ColumnMetaData {
  const { meta_data: meta, crypto_metadata: cipher, file_path: path } = group.columns[leaf.index];
  if (!meta || cipher) throw encrypted();
  if (path) throw unreadable('it keeps its columns in other files', 'read those files instead');
  const sizes = [meta.num_values, meta.total_compressed_size, meta.total_uncompressed_size];
  if (meta.type !== leaf.element.type || !sizes.every((size) => isCount(size))) {
    throw unreadable(`the footer's entry for ${leaf.path.join('.')} is damaged`);
  }
  return meta;
}

function encrypted(): Error {
  return unreadable('it is encrypted', 'write it again without Parquet encryption');
}
