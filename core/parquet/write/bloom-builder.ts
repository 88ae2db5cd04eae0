import { TWO_TO_32, viewOf, type ByteEntries } from '../../columns/batch.ts';
import { grown } from '../../columns/grow.ts';
import { BLOCK_BYTES, BLOCK_WORDS, BloomFilterHeader, maskOf } from '../bloom-filter.ts';
import { encodeStruct } from '../thrift.ts';
import { Xxh64 } from '../xxhash.ts';
import type { Scratch } from './scratch.ts';

/** With this many for each distinct value, 1% of absent values seem present. */
const BITS_PER_VALUE = 10.5;
/** 64 MiB. Readers refuse far larger filters. */
const MAX_BLOCKS = 2 ** 21;

/** Collects the hashes of a chunk's values, so that its filter can be sized once they are all known. */
export class BloomBuilder {
  /** Lowering it takes back the latest hashes. */
  count = 0;
  /** Pairs of a high and a low word. */
  private hashes: Int32Array = new Int32Array(0);
  private readonly hasher = new Xxh64();

  get heldBytes(): number {
    return this.hashes.byteLength;
  }

  /** Values of one width that lie side by side. */
  addPacked(values: ArrayBufferView, width: number): void {
    const view = new DataView(values.buffer, values.byteOffset, values.byteLength);
    this.reserve(view.byteLength / width);
    for (let at = 0; at < view.byteLength; at += width) this.add(view, at, at + width);
  }

  /** With a `width`, only that many bytes at the end of each entry count. */
  addEntries({ offsets, bytes }: ByteEntries, codes: Int32Array, width?: number): void {
    const view = viewOf(bytes);
    this.reserve(codes.length);
    for (let index = 0; index < codes.length; index++) {
      const code = codes[index];
      if (index > 0 && code === codes[index - 1]) continue;
      this.add(view, width === undefined ? offsets[code] : offsets[code + 1] - width, offsets[code + 1]);
    }
  }

  /** The header and the bits, as stored. */
  finish(scratch: Scratch): Uint8Array {
    // Room for every value to be distinct shows how many are.
    let words = scratch.ints('bloom', blocksFor(this.count) * BLOCK_WORDS).fill(0);
    const distinctCount = insertAll(words, this.hashes, this.count);
    while (words.length > blocksFor(distinctCount) * BLOCK_WORDS) words = halve(words);
    const header = encodeStruct(BloomFilterHeader, {
      numBytes: words.byteLength,
      algorithm: { BLOCK: {} },
      hash: { XXHASH: {} },
      compression: { UNCOMPRESSED: {} },
    });
    return Buffer.concat([header, new Uint8Array(words.buffer, words.byteOffset, words.byteLength)]);
  }

  private reserve(count: number): void {
    const length = (this.count + count) * 2;
    if (length > this.hashes.length) this.hashes = grown(this.hashes, length);
  }

  private add(view: DataView, start: number, end: number): void {
    const { high, low } = this.hasher.hash(view, start, end);
    this.hashes[this.count * 2] = high;
    this.hashes[this.count * 2 + 1] = low;
    this.count++;
  }
}

/** A power of two, as some readers demand. */
function blocksFor(valueCount: number): number {
  const least = Math.max((valueCount * BITS_PER_VALUE) / (BLOCK_BYTES * 8), 1);
  return Math.min(2 ** Math.ceil(Math.log2(least)), MAX_BLOCKS);
}

/** Returns how many hashes set a new bit, which is within 1% of how many are distinct. */
function insertAll(words: Int32Array, hashes: Int32Array, count: number): number {
  const blocksPerHash = words.length / BLOCK_WORDS / TWO_TO_32;
  let newCount = 0;
  for (let index = 0; index < count; index++) {
    const first = (((hashes[index * 2] >>> 0) * blocksPerHash) | 0) * BLOCK_WORDS;
    const low = hashes[index * 2 + 1];
    let newBits = 0;
    for (let word = 0; word < BLOCK_WORDS; word++) {
      const mask = maskOf(low, word);
      newBits |= mask & ~words[first + word];
      words[first + word] |= mask;
    }
    newCount += Number(newBits !== 0);
  }
  return newCount;
}

/** A hash's top bits choose its block, so neighbouring blocks join into the filter of half the size. */
function halve(words: Int32Array): Int32Array {
  for (let word = 0; word < words.length / 2; word++) {
    const from = word * 2 - (word % BLOCK_WORDS);
    words[word] = words[from] | words[from + BLOCK_WORDS];
  }
  return words.subarray(0, words.length / 2);
}
