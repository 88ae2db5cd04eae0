import { viewOf, type ByteEntries } from './batch.ts';
import { copyBytes } from './copy.ts';
import { grown } from './grow.ts';

const WORD_BYTES = 4;
const LONG_BYTES = 8;
const FIRST_ENTRIES = 64;
const HASH_MULTIPLIER = 0x9e3779b1;
const EMPTY = -1;

/** A growing list of byte strings, which can find an equal one instead of adding it again. */
export class EntryBuilder {
  count = 0;
  offsets: Int32Array = new Int32Array(FIRST_ENTRIES + 1);
  bytes: Uint8Array = new Uint8Array(FIRST_ENTRIES * WORD_BYTES);
  private view = viewOf(this.bytes);
  /** Open addressing, in pairs of hash and code. At most half full. */
  private slots = new Int32Array(FIRST_ENTRIES * 4).fill(EMPTY);
  private internedCount = 0;

  get byteLength(): number {
    return this.offsets[this.count];
  }

  /** Adds an entry and returns its code. `intern` will not find it. */
  append(source: DataView, start: number, end: number): number {
    const at = this.byteLength;
    this.reserve(at + end - start);
    this.offsets[this.count + 1] = copyBytes(source, start, end, this.view, at);
    return this.count++;
  }

  /** The code of an equal entry, which is added if there is none. */
  intern(source: DataView, start: number, end: number): number {
    const hash = hashBytes(source, start, end);
    const { slots } = this;
    const slot = this.probe(hash, source, start, end);
    if (slots[slot + 1] !== EMPTY) return slots[slot + 1];
    const code = this.append(source, start, end);
    slots[slot] = hash;
    slots[slot + 1] = code;
    if (++this.internedCount * 4 > slots.length) this.rehash();
    return code;
  }

  /** The code of an equal entry that was interned, or -1. */
  find(source: DataView, start: number, end: number): number {
    return this.slots[this.probe(hashBytes(source, start, end), source, start, end) + 1];
  }

  /** A copy, so that the builder can be cleared and used again. */
  finish(): ByteEntries {
    return { offsets: this.offsets.slice(0, this.count + 1), bytes: this.bytes.slice(0, this.byteLength) };
  }

  clear(): void {
    if (this.internedCount > 0) this.slots.fill(EMPTY);
    this.count = 0;
    this.internedCount = 0;
  }

  /** The slot that holds an equal entry, or else the empty one where it belongs. */
  private probe(hash: number, source: DataView, start: number, end: number): number {
    const { slots } = this;
    const mask = slots.length - 2;
    let slot = hash & mask;
    while (slots[slot + 1] !== EMPTY && !(slots[slot] === hash && this.equals(slots[slot + 1], source, start, end))) {
      slot = (slot + 2) & mask;
    }
    return slot;
  }

  private equals(code: number, source: DataView, start: number, end: number): boolean {
    const { view } = this;
    const at = this.offsets[code];
    const length = end - start;
    if (this.offsets[code + 1] - at !== length) return false;
    if (length < WORD_BYTES) return shortWord(view, at, length) === shortWord(source, start, length);
    if (length < LONG_BYTES) {
      const last = length - WORD_BYTES;
      return (
        view.getInt32(at, true) === source.getInt32(start, true) &&
        view.getInt32(at + last, true) === source.getInt32(start + last, true)
      );
    }
    const last = length - LONG_BYTES;
    for (let done = 0; done < last; done += LONG_BYTES) {
      if (view.getBigInt64(at + done, true) !== source.getBigInt64(start + done, true)) return false;
    }
    return view.getBigInt64(at + last, true) === source.getBigInt64(start + last, true);
  }

  private reserve(byteLength: number): void {
    if (this.count + 2 > this.offsets.length) this.offsets = grown(this.offsets, this.count + 2);
    if (byteLength <= this.bytes.length) return;
    this.bytes = grown(this.bytes, byteLength);
    this.view = viewOf(this.bytes);
  }

  private rehash(): void {
    const old = this.slots;
    const slots = new Int32Array(old.length * 2).fill(EMPTY);
    const mask = slots.length - 2;
    for (let from = 0; from < old.length; from += 2) {
      if (old[from + 1] === EMPTY) continue;
      let slot = old[from] & mask;
      while (slots[slot + 1] !== EMPTY) slot = (slot + 2) & mask;
      slots[slot] = old[from];
      slots[slot + 1] = old[from + 1];
    }
    this.slots = slots;
  }
}

/** Ends with reads that overlap those before them, which spares a loop over the last bytes. */
function hashBytes(source: DataView, start: number, end: number): number {
  const length = end - start;
  if (length < WORD_BYTES) return mix(mix(shortWord(source, start, length)));
  // Two chains, so that the processor can work on both at once.
  let even = length;
  let odd = 0;
  for (; start + LONG_BYTES < end; start += LONG_BYTES) {
    even = mix(even ^ source.getInt32(start, true));
    odd = mix(odd ^ source.getInt32(start + WORD_BYTES, true));
  }
  even = mix(even ^ source.getInt32(Math.min(start, end - WORD_BYTES), true));
  odd = mix(odd ^ source.getInt32(end - WORD_BYTES, true));
  return mix(mix(even) ^ odd);
}

/** Up to three bytes and their count, as one word. */
function shortWord(source: DataView, start: number, length: number): number {
  if (length === 0) return 0;
  const middle = source.getUint8(start + (length >> 1));
  return (length << 24) | (source.getUint8(start) << 16) | (middle << 8) | source.getUint8(start + length - 1);
}

function mix(word: number): number {
  const product = Math.imul(word, HASH_MULTIPLIER);
  return product ^ (product >>> 15);
}
