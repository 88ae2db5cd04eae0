import { ByteCursor } from './byte-cursor.ts';
import { unreadable } from './damage.ts';

const WORD_BITS = 32;

/** DELTA_BINARY_PACKED, for 32-bit values and for 64-bit ones as pairs of words. Sums wrap, as the format asks. */
export class DeltaDecoder {
  private readonly cursor: ByteCursor;
  private readonly miniblocksPerBlock: number;
  private readonly miniblockValues: number;
  private valuesLeft: number;
  private isAtFirst = true;
  /** The latest value, then the block's least delta. */
  private readonly state = new BigInt64Array(2);
  private readonly stateWords = new Int32Array(this.state.buffer);
  private widths: Uint8Array = new Uint8Array(0);
  private miniblock = 0;
  private leftInMiniblock = 0;
  private width = 0;
  private bit = 0;

  constructor(bytes: Uint8Array) {
    const cursor = (this.cursor = new ByteCursor(bytes));
    const blockValues = cursor.varint();
    this.miniblocksPerBlock = cursor.varint();
    this.miniblockValues = blockValues / this.miniblocksPerBlock;
    if (!(this.miniblockValues > 0 && this.miniblockValues % 8 === 0)) {
      throw unreadable(`a delta page splits blocks of ${blockValues} values in ${this.miniblocksPerBlock}`);
    }
    this.valuesLeft = cursor.varint();
    this.state[0] = cursor.zigzag();
  }

  /** Fills `out`, which holds one or two words for each value. */
  read(out: Int32Array, wordsPerValue: 1 | 2): void {
    const count = out.length / wordsPerValue;
    if (count > this.valuesLeft) throw unreadable('a delta page has fewer values than its header says');
    this.valuesLeft -= count;
    let at = 0;
    if (this.isAtFirst && count > 0) {
      out.set(this.stateWords.subarray(0, wordsPerValue));
      this.isAtFirst = false;
      at = wordsPerValue;
    }
    while (at < out.length) {
      if (this.leftInMiniblock === 0) this.startMiniblock();
      const taken = Math.min(this.leftInMiniblock, (out.length - at) / wordsPerValue);
      const end = at + taken * wordsPerValue;
      if (wordsPerValue === 1) this.sumWords(out, at, end);
      else this.sumWordPairs(out, at, end);
      this.bit += taken * this.width;
      this.leftInMiniblock -= taken;
      at = end;
    }
  }

  /** Passes every value of a fresh decoder, and returns the bytes that follow them. */
  rest(): Uint8Array {
    for (let left = this.valuesLeft - 1; left > 0; left -= this.miniblockValues) this.startMiniblock();
    return this.cursor.take(this.cursor.remaining);
  }

  private startMiniblock(): void {
    const { cursor } = this;
    if (this.miniblock === this.widths.length) {
      this.state[1] = cursor.zigzag();
      this.widths = cursor.take(this.miniblocksPerBlock);
      this.miniblock = 0;
    }
    this.width = this.widths[this.miniblock++];
    if (this.width > 2 * WORD_BITS) throw unreadable(`a delta page packs its values in ${this.width} bits`);
    this.leftInMiniblock = this.miniblockValues;
    this.bit = cursor.pass(Math.min((this.miniblockValues / 8) * this.width, cursor.remaining)) * 8;
  }

  private sumWords(out: Int32Array, at: number, end: number): void {
    const { cursor, width, stateWords } = this;
    if (width <= WORD_BITS) cursor.unpack(this.bit, width, out, at, end);
    // Writers that subtract in 64 bits need 33 for some deltas. The extra bit wraps away.
    else for (let index = at; index < end; index++) out[index] = cursor.bitsAt(this.bit + (index - at) * width, 32);
    let value = stateWords[0];
    const least = stateWords[2];
    for (; at < end; at++) out[at] = value = (value + least + out[at]) | 0;
    stateWords[0] = value;
  }

  private sumWordPairs(out: Int32Array, at: number, end: number): void {
    const { cursor, width, stateWords } = this;
    const lowWidth = Math.min(width, WORD_BITS);
    let [low, high] = stateWords;
    const leastLow = stateWords[2] >>> 0;
    const leastHigh = stateWords[3];
    for (let bit = this.bit; at < end; at += 2, bit += width) {
      const sum = (low >>> 0) + leastLow + (cursor.bitsAt(bit, lowWidth) >>> 0);
      const carry = (sum / 2 ** WORD_BITS) | 0;
      out[at] = low = sum | 0;
      out[at + 1] = high = (high + leastHigh + cursor.bitsAt(bit + lowWidth, width - lowWidth) + carry) | 0;
    }
    stateWords[0] = low;
    stateWords[1] = high;
  }
}
