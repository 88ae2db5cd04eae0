import type { ByteSink } from '../../columns/byte-sink.ts';
import { grown } from '../../columns/grow.ts';
import type { BloomBuilder } from './bloom-builder.ts';
import type { Dictionary } from './values.ts';

const WORD_BYTES = 4;
const FIRST_SLOTS = 64;
const MAX_SPARSE_SLOTS = 1 << 16;
/** Of the size that a dictionary may reach, which is less where there are many columns. */
const SPARSE_SHARE = 1 / 10;
const LOW_MULTIPLIER = 0x85ebca6b | 0;
const MULTIPLIER = 0x9e3779b1 | 0;

/** The loaded values, of one word or two. */
interface Loaded {
  readonly words: Int32Array;
  readonly stride: number;
}

/** Goes by bits, so that -0 and each NaN come back as they went in. */
export class WordDictionary implements Dictionary {
  count = 0;
  private readonly loaded: Loaded;
  private entries: Int32Array = new Int32Array(0);
  /** Open addressing. Holds an entry's index plus one, or 0. */
  private slots = new Int32Array(FIRST_SLOTS);
  /** How many entries the slots are good for. */
  private capacity = 0;
  private maxSparseSlots = 0;

  constructor(loaded: Loaded) {
    this.loaded = loaded;
  }

  get sizeBytes(): number {
    return this.count * this.loaded.stride * WORD_BYTES;
  }

  get heldBytes(): number {
    return this.entries.byteLength + this.slots.byteLength;
  }

  index(indexes: Int32Array, maxBytes: number): number | undefined {
    const { words, stride } = this.loaded;
    // With one word to a value, it stands for both halves.
    const last = stride - 1;
    this.maxSparseSlots = Math.min(Math.floor((maxBytes * SPARSE_SHARE) / WORD_BYTES), MAX_SPARSE_SLOTS);
    for (let value = this.indexEasy(indexes, 0); value < indexes.length; value = this.indexEasy(indexes, value + 1)) {
      indexes[value] = this.findOrAdd(words[value << last], words[(value << last) | last]);
      if (this.sizeBytes > maxBytes) return undefined;
    }
    return words.byteLength;
  }

  truncate(count: number): void {
    if (count === this.count) return;
    this.count = count;
    this.entries = this.entries.slice(0, count * this.loaded.stride);
    this.rebuild(count === 0 ? FIRST_SLOTS : this.slots.length);
  }

  write(sink: ByteSink, first: number): void {
    const { stride } = this.loaded;
    sink.write(this.entries.subarray(first * stride, this.count * stride));
  }

  hashInto(bloom: BloomBuilder): void {
    const { stride } = this.loaded;
    bloom.addPacked(this.entries.subarray(0, this.count * stride), stride * WORD_BYTES);
  }

  /** Goes on while values are in the first slot that it tries. V8 does far better on a loop with no other inside. */
  private indexEasy(indexes: Int32Array, start: number): number {
    const { entries, slots } = this;
    const { words, stride } = this.loaded;
    const shift = Math.clz32(slots.length - 1);
    const last = stride - 1;
    for (let value = start; value < indexes.length; value++) {
      const low = words[value << last];
      const high = words[(value << last) | last];
      const index = slots[hash(low, high) >>> shift] - 1;
      if (index < 0 || entries[index << last] !== low || entries[(index << last) | last] !== high) return value;
      indexes[value] = index;
    }
    return indexes.length;
  }

  private findOrAdd(low: number, high: number): number {
    if (this.count >= this.capacity) this.rebuild(this.slots.length * (this.isSparse(this.slots.length * 2) ? 4 : 2));
    const { entries, slots } = this;
    const mask = slots.length - 1;
    const last = this.loaded.stride - 1;
    let slot = hash(low, high) >>> Math.clz32(mask);
    for (; slots[slot] !== 0; slot = (slot + 1) & mask) {
      const index = slots[slot] - 1;
      if (entries[index << last] === low && entries[(index << last) | last] === high) return index;
    }
    entries[this.count << last] = low;
    entries[(this.count << last) | last] = high;
    slots[slot] = this.count + 1;
    return this.count++;
  }

  /** While it is cheap, the table stays nearly empty: a second probe costs a mispredicted branch. */
  private isSparse(slotCount: number): boolean {
    return slotCount < this.maxSparseSlots;
  }

  private rebuild(slotCount: number): void {
    this.capacity = slotCount >> (this.isSparse(slotCount) ? 3 : 1);
    const wordCount = this.capacity * this.loaded.stride;
    if (this.entries.length < wordCount) this.entries = grown(this.entries, wordCount);
    const { entries } = this;
    const slots = (this.slots = new Int32Array(slotCount));
    const mask = slotCount - 1;
    const last = this.loaded.stride - 1;
    for (let index = 0; index < this.count; index++) {
      let slot = hash(entries[index << last], entries[(index << last) | last]) >>> Math.clz32(mask);
      while (slots[slot] !== 0) slot = (slot + 1) & mask;
      slots[slot] = index + 1;
    }
  }
}

/** Its top bits are the well-mixed ones. */
function hash(low: number, high: number): number {
  const mixed = Math.imul(low, LOW_MULTIPLIER) ^ high;
  return Math.imul(mixed ^ (mixed >>> 15), MULTIPLIER);
}
