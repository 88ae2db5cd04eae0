import type { Column, NumberColumn } from '../../columns/batch.ts';
import type { ByteSink } from '../../columns/byte-sink.ts';
import type { Scalar } from '../../columns/values.ts';
import { Encoding } from '../format.ts';
import type { BloomBuilder } from './bloom-builder.ts';
import { packBits } from './hybrid.ts';
import type { Scratch } from './scratch.ts';

/** Encodes the values of one chunk, a page at a time. */
export interface ValueEncoder {
  /** Undefined for types that are never given one. */
  readonly dictionary: Dictionary | undefined;
  /** The most bytes that a value takes as PLAIN, or undefined where that depends on the value. */
  readonly valueBytes: number | undefined;
  /** Takes up one or more values, none of them null, which the other methods then work on. */
  load(column: Column, slots: Int32Array): void;
  /** Appends them to the scratch page without a dictionary, and returns the encoding. */
  write(isModern: boolean): number;
  /** `indexes` are their places in the dictionary, if it was used. */
  range(indexes: Int32Array | undefined): ValueRange;
  /** Absent for types that get no bloom filter. */
  hashInto?(bloom: BloomBuilder): void;
  /** Lets go of the column, which may be large. */
  unload?(): void;
}

export interface Dictionary {
  readonly count: number;
  /** As PLAIN. */
  readonly sizeBytes: number;
  readonly heldBytes: number;
  /**
   * Finds or adds each loaded value, and returns what they would have taken as PLAIN. It gives up and returns
   * undefined once the dictionary is larger than `maxBytes`.
   */
  index(indexes: Int32Array, maxBytes: number): number | undefined;
  /** Forgets all later entries. */
  truncate(count: number): void;
  /** The entries from `first` on, as PLAIN. */
  write(sink: ByteSink, first: number): void;
  hashInto(bloom: BloomBuilder): void;
}

/** Without bounds if every value is NaN. */
export interface ValueRange {
  min?: Scalar;
  max?: Scalar;
  nanCount?: number;
}

/** Always PLAIN: Spark's Iceberg reader fails on RLE booleans. */
export class BooleanEncoder implements ValueEncoder {
  readonly dictionary = undefined;
  readonly valueBytes = 1 / 8;
  private readonly scratch: Scratch;
  private bits: Int32Array = new Int32Array(0);

  constructor(scratch: Scratch) {
    this.scratch = scratch;
  }

  load({ values }: NumberColumn<'boolean'>, slots: Int32Array): void {
    const bits = (this.bits = this.scratch.ints('values', slots.length));
    for (let index = 0; index < slots.length; index++) bits[index] = values[slots[index]];
  }

  write(): number {
    const { bits } = this;
    packBits(this.scratch.page, bits, 0, bits.length, 1, Math.ceil(bits.length / 8));
    return Encoding.PLAIN;
  }

  range(): ValueRange {
    return { min: !this.bits.includes(0), max: this.bits.includes(1) };
  }
}
