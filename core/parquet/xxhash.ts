import { TWO_TO_32 } from '../columns/batch.ts';

// XXH64's five primes, as high and low words.
const P1_HIGH = 0x9e3779b1 | 0;
const P1_LOW = 0x85ebca87 | 0;
const P2_HIGH = 0xc2b2ae3d | 0;
const P2_LOW = 0x27d4eb4f;
const P3_HIGH = 0x165667b1;
const P3_LOW = 0x9e3779f9 | 0;
const P4_HIGH = 0x85ebca77 | 0;
const P4_LOW = 0xc2b2ae63 | 0;
const P5_HIGH = 0x27d4eb2f;
const P5_LOW = 0x165667c5;

const WORD_BYTES = 4;
const LANE_BYTES = 8;
const STRIPE_BYTES = 32;
const LANE_ROTATIONS = [1, 7, 12, 18];

/** A 64-bit number that changes in place, which spares a bigint for each step. */
class Word64 {
  high = 0;
  low = 0;

  set(high: number, low: number): this {
    this.high = high;
    this.low = low;
    return this;
  }

  add(high: number, low: number): this {
    const sum = (this.low + low) | 0;
    return this.set((this.high + high + Number(sum >>> 0 < low >>> 0)) | 0, sum);
  }

  multiply(high: number, low: number): this {
    const product = Math.imul(this.low, low);
    // A double holds the low words' product to within 2^11, which rounding takes away.
    const carry = (((this.low >>> 0) * (low >>> 0) - (product >>> 0)) / TWO_TO_32 + 0.5) | 0;
    return this.set((Math.imul(this.high, low) + Math.imul(this.low, high) + carry) | 0, product);
  }

  xor(high: number, low: number): this {
    return this.set(this.high ^ high, this.low ^ low);
  }

  /** By 1 to 31 bits. */
  rotateLeft(bits: number): this {
    const { high, low } = this;
    return this.set((high << bits) | (low >>> (32 - bits)), (low << bits) | (high >>> (32 - bits)));
  }
}

/**
 * XXH64 with seed 0, as Parquet's bloom filters use it. Libraries return a bigint or a buffer for each value, which
 * would cost more than the hashing does.
 */
export class Xxh64 {
  private readonly state = new Word64();
  private readonly input = new Word64();
  private readonly lanes = LANE_ROTATIONS.map(() => new Word64());

  /** The result holds until the next call. */
  hash(view: DataView, start: number, end: number): { readonly high: number; readonly low: number } {
    const { state, input } = this;
    let at = start;
    if (end - start >= STRIPE_BYTES) at = this.absorbStripes(view, start, end);
    else state.set(P5_HIGH, P5_LOW);
    state.add(0, end - start);
    for (; at + LANE_BYTES <= end; at += LANE_BYTES) {
      scramble(input.set(view.getInt32(at + WORD_BYTES, true), view.getInt32(at, true)));
      state.xor(input.high, input.low).rotateLeft(27).multiply(P1_HIGH, P1_LOW).add(P4_HIGH, P4_LOW);
    }
    if (at < end) this.absorbTail(view, at, end);
    state.xor(0, state.high >>> 1).multiply(P2_HIGH, P2_LOW);
    state.xor(state.high >>> 29, (state.low >>> 29) | (state.high << 3)).multiply(P3_HIGH, P3_LOW);
    return state.xor(0, state.high);
  }

  private absorbTail(view: DataView, at: number, end: number): void {
    const { state, input } = this;
    if (at + WORD_BYTES <= end) {
      input.set(0, view.getInt32(at, true)).multiply(P1_HIGH, P1_LOW);
      state.xor(input.high, input.low).rotateLeft(23).multiply(P2_HIGH, P2_LOW).add(P3_HIGH, P3_LOW);
      at += WORD_BYTES;
    }
    for (; at < end; at++) {
      input.set(0, view.getUint8(at)).multiply(P5_HIGH, P5_LOW);
      state.xor(input.high, input.low).rotateLeft(11).multiply(P1_HIGH, P1_LOW);
    }
  }

  /** Returns where the whole stripes end. */
  private absorbStripes(view: DataView, at: number, end: number): number {
    const { state, input, lanes } = this;
    lanes[0].set(P1_HIGH, P1_LOW).add(P2_HIGH, P2_LOW);
    lanes[1].set(P2_HIGH, P2_LOW);
    lanes[2].set(0, 0);
    lanes[3].set(~P1_HIGH, -P1_LOW);
    while (at + STRIPE_BYTES <= end) {
      for (let lane = 0; lane < lanes.length; lane++, at += LANE_BYTES) {
        input.set(view.getInt32(at + WORD_BYTES, true), view.getInt32(at, true)).multiply(P2_HIGH, P2_LOW);
        lanes[lane].add(input.high, input.low).rotateLeft(31).multiply(P1_HIGH, P1_LOW);
      }
    }
    state.set(0, 0);
    for (let lane = 0; lane < lanes.length; lane++) {
      input.set(lanes[lane].high, lanes[lane].low).rotateLeft(LANE_ROTATIONS[lane]);
      state.add(input.high, input.low);
    }
    for (const lane of lanes) {
      scramble(lane);
      state.xor(lane.high, lane.low).multiply(P1_HIGH, P1_LOW).add(P4_HIGH, P4_LOW);
    }
    return at;
  }
}

function scramble(word: Word64): void {
  word.multiply(P2_HIGH, P2_LOW).rotateLeft(31).multiply(P1_HIGH, P1_LOW);
}
