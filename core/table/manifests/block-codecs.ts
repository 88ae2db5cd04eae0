import { crc32, inflateRawSync, zstdDecompressSync } from 'node:zlib';
import { viewOf } from '../../columns/batch.ts';
import { decompress } from '../../parquet/codecs.ts';
import { Codec } from '../../parquet/format.ts';
import { AvroInput } from './avro-bytes.ts';

const CHECKSUM_BYTES = 4;

/** By the name in an Avro container's header. Each throws for a block that is damaged, or larger than `maxBytes`. */
export const BLOCK_CODECS = new Map<string, (block: Uint8Array, maxBytes: number) => Uint8Array>([
  ['null', (block) => block],
  ['deflate', (block, maxBytes) => inflateRawSync(block, { maxOutputLength: maxBytes })],
  ['zstandard', (block, maxBytes) => zstdDecompressSync(block, { maxOutputLength: maxBytes })],
  ['snappy', expandSnappy],
]);

function expandSnappy(block: Uint8Array, maxBytes: number): Uint8Array {
  const end = block.length - CHECKSUM_BYTES;
  const size = new AvroInput(block).unsigned();
  if (!(size <= maxBytes)) throw new RangeError(`it claims ${size} bytes`);
  const bytes = decompress(Codec.SNAPPY, block.subarray(0, end), size);
  if (crc32(bytes) !== viewOf(block).getUint32(end)) throw new Error('its checksum is wrong');
  return bytes;
}
