import zlib from 'node:zlib';
import { viewOf } from '../../../core/columns/batch.ts';
import { decompress } from '../../../core/parquet/codecs.ts';
import { Codec } from '../../../core/parquet/format.ts';
import { MAX_FILE_RECORD_BYTES } from '../../../core/pipeline/file-layout.ts';
import { Cursor } from '../schemas/cursor.ts';

const BOUNDED = { maxOutputLength: MAX_FILE_RECORD_BYTES };
const CHECKSUM_BYTES = 4;

/** By the name in a container's header. Each throws for a block that is damaged or too large. */
export const BLOCK_CODECS = new Map<string, (block: Uint8Array) => Uint8Array>([
  ['null', (block) => block],
  ['deflate', (block) => zlib.inflateRawSync(block, BOUNDED)],
  ['zstandard', (block) => zlib.zstdDecompressSync(block, BOUNDED)],
  ['snappy', expandSnappy],
]);

function expandSnappy(block: Uint8Array): Uint8Array {
  const end = block.length - CHECKSUM_BYTES;
  const cursor = new Cursor(block);
  cursor.open(0, end);
  const size = cursor.varint() >>> 0;
  if (size > MAX_FILE_RECORD_BYTES) throw new RangeError(`it claims ${size} bytes`);
  const bytes = decompress(Codec.SNAPPY, block.subarray(0, end), size);
  if (zlib.crc32(bytes) !== viewOf(block).getUint32(end)) throw new Error('its checksum is wrong');
  return bytes;
}
