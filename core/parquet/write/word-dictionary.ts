import { grown } from '../../columns/grow.ts';
import type { ByteSink } from './scratch.ts';
import type { Dictionary } from './values.ts';

const WORD_BYTES = 4;
const FIRST_SLOTS = 64;
const MAX_SPARSE_SLOTS = 1 << 16;
const GROWTH = 4;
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
  private entries: Int32Array = new Int32Array(capacityOf(FIRST_SLOTS) * 2);
  /** Open addressing. Holds an entry's index plus one, or 0. */
  private slots = new Int32Array(FIRST_SLOTS);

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
    for (let next = this.indexFrom(0, indexes); ; next = this.indexFrom(next, indexes)) {
      if (this.sizeBytes > maxBytes) return undefined;
      if (next === indexes.length) return this.loaded.words.byteLength;
      this.rebuild(this.slots.length * GROWTH);
    }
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

  /** Stops when the table is full enough, and returns how far it got. */
  private indexFrom(start: number, indexes: Int32Array): number {
    const { entries, slots } = this;
    const { words, stride } = this.loaded;
    const mask = slots.length - 1;
    const shift = Math.clz32(mask);
    const capacity = capacityOf(slots.length);
    // With one word to a value, it stands for both halves.
    const last = stride - 1;
    for (let value = start; value < indexes.length; value++) {
      const low = words[value << last];
      const high = words[(value << last) | last];
      let slot = hash(low, high) >>> shift;
      let index = slots[slot] - 1;
      while (index >= 0 && (entries[index << last] !== low || entries[(index << last) | last] !== high)) {
        slot = (slot + 1) & mask;
        index = slots[slot] - 1;
      }
      if (index < 0) {
        if (this.count === capacity) return value;
        index = this.count++;
        slots[slot] = this.count;
        entries[index << last] = low;
        entries[(index << last) | last] = high;
      }
      indexes[value] = index;
    }
    return indexes.length;
  }

  private rebuild(slotCount: number): void {
    const wordCount = capacityOf(slotCount) * this.loaded.stride;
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

/** While it is cheap, the table stays nearly empty: a second probe costs a mispredicted branch. */
function capacityOf(slotCount: number): number {
  return slotCount >> (slotCount < MAX_SPARSE_SLOTS ? 3 : 1);
}

/** Its top bits are the well-mixed ones. */
function hash(low: number, high: number): number {
  const mixed = Math.imul(low, LOW_MULTIPLIER) ^ high;
  return Math.imul(mixed ^ (mixed >>> 15), MULTIPLIER);
}
