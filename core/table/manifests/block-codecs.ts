import { crc32, inflateRawSync, zstdDecompressSync } from 'node:zlib';
import { viewOf } from '../../columns/batch.ts';
import { decompress } from '../../parquet/codecs.ts';
import { Codec } from '../../parquet/format.ts';
import { formatBytes } from '../../units.ts';
import { AvroInput } from './avro-bytes.ts';

const CHECKSUM_BYTES = 4;

/** By the name in an Avro container's header. Each throws for a block that is damaged, or larger than `maxBytes`. */
export const BLOCK_CODECS = new Map<string, (block: Uint8Array, maxBytes: number) => Uint8Array>([
  ['null', (block) => block],
  ['deflate', (block, maxBytes) => expandWith(inflateRawSync, block, maxBytes)],
  ['zstandard', (block, maxBytes) => expandWith(zstdDecompressSync, block, maxBytes)],
  ['snappy', expandSnappy],
]);

function expandWith(
  expand: (block: Uint8Array, options: object) => Uint8Array,
  block: Uint8Array,
  maxBytes: number,
): Uint8Array {
  try {
    return expand(block, { maxOutputLength: maxBytes });
  } catch (error) {
    throw (error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE' ? tooLarge(maxBytes) : error;
  }
}

function tooLarge(maxBytes: number): Error {
  return new RangeError(`it holds more than ${formatBytes(maxBytes)} once decompressed`);
}

function expandSnappy(block: Uint8Array, maxBytes: number): Uint8Array {
  const end = block.length - CHECKSUM_BYTES;
  const size = new AvroInput(block).unsigned();
  if (!(size <= maxBytes)) throw tooLarge(maxBytes);
  const bytes = decompress(Codec.SNAPPY, block.subarray(0, end), size);
  if (crc32(bytes) !== viewOf(block).getUint32(end)) throw new Error('its checksum is wrong');
  return bytes;
}
