// Parquet's split-block bloom filter. A hash's high word chooses a block, and its low word one bit in each of 8 words.
import { i32, optional, struct } from './thrift.ts';

export const BLOCK_WORDS = 8;
export const BLOCK_BYTES = BLOCK_WORDS * Int32Array.BYTES_PER_ELEMENT;

const flag = optional(struct({}));

export const BloomFilterHeader = struct({
  numBytes: [1, i32],
  algorithm: [2, struct({ BLOCK: [1, flag] })],
  hash: [3, struct({ XXHASH: [1, flag] })],
  compression: [4, struct({ UNCOMPRESSED: [1, flag] })],
});

const SALTS = Int32Array.of(
  0x47b6137b,
  0x44974d91,
  0x8824ad5b,
  0xa2b7289d,
  0x705495c7,
  0x2df1424b,
  0x9efc4947,
  0x5c6bfb31,
);

/** The one bit that a hash has in this word of its block. */
export function maskOf(low: number, word: number): number {
  return 1 << (Math.imul(low, SALTS[word]) >>> 27);
}
