import {
  layoutOf,
  NUMBER_ARRAYS,
  TWO_TO_32,
  viewOf,
  wordsOf,
  type BytesColumn,
  type Column,
  type ListColumn,
  type NumberArrays,
  type NumberColumn,
  type NumberLayout,
  type StructColumn,
} from './batch.ts';
import { EntryBuilder } from './entries.ts';
import { grown } from './grow.ts';
import { elementTypeOf, type DataType } from './types.ts';

/**
 * Builders are written by slot, and a slot is null until it is set. So a missing field costs nothing, a repeated one
 * overwrites, and a half-written row is undone with `erase`. Slots are written in rising order, after `reserve`.
 */
export abstract class ColumnBuilder {
  validity: Uint8Array = new Uint8Array(0);

  reserve(slots: number): void {
    if (slots <= this.validity.length) return;
    this.validity = grown(this.validity, slots);
    this.growValues(this.validity.length);
  }

  /** Makes the slots from `start` up to `end` null again. No later slot may be set. */
  erase(start: number, end: number): void {
    this.validity.fill(0, start, end);
  }

  /** Copies out the first `length` slots, and leaves the builder empty for the next batch. */
  finish(length: number): Column {
    this.reserve(length);
    const validity = this.validity.subarray(0, length);
    const column = this.build(length, validity.includes(0) ? validity.slice() : undefined);
    validity.fill(0);
    return column;
  }

  protected abstract growValues(slots: number): void;
  protected abstract build(length: number, validity: Uint8Array | undefined): Column;
}

export function builderFor(type: DataType): ColumnBuilder {
  if (type.kind === 'struct') return new StructBuilder(type.fields.map((field) => builderFor(field.type)));
  if (type.kind === 'list' || type.kind === 'map') return new ListBuilder(builderFor(elementTypeOf(type)));
  const layout = layoutOf(type);
  if (layout === 'bytes') return new BytesBuilder();
  return layout === 'int64' ? new Int64Builder() : new NumberBuilder(layout as Exclude<NumberLayout, 'int64'>);
}

export class NumberBuilder<Layout extends Exclude<NumberLayout, 'int64'>> extends ColumnBuilder {
  readonly layout: Layout;
  /** Hot loops write here and to `validity` themselves: one shared `set` would see every kind of array. */
  values: NumberArrays[Layout];

  constructor(layout: Layout) {
    super();
    this.layout = layout;
    this.values = new NUMBER_ARRAYS[layout](0) as NumberArrays[Layout];
  }

  set(slot: number, value: number): void {
    this.values[slot] = value;
    this.validity[slot] = 1;
  }

  protected growValues(slots: number): void {
    this.values = grown(this.values as Float64Array, slots) as NumberArrays[Layout];
  }

  protected build(length: number, validity: Uint8Array | undefined): Column {
    return { layout: this.layout, validity, values: this.values.slice(0, length) } as NumberColumn;
  }
}

export class Int64Builder extends ColumnBuilder {
  private values: BigInt64Array = new BigInt64Array(0);
  private words = wordsOf(this.values);

  setWords(slot: number, low: number, high: number): void {
    this.words[slot * 2] = low;
    this.words[slot * 2 + 1] = high;
    this.validity[slot] = 1;
  }

  /** For whole numbers that a double holds exactly. */
  setNumber(slot: number, value: number): void {
    const high = Math.floor(value / TWO_TO_32);
    this.setWords(slot, value - high * TWO_TO_32, high);
  }

  setBigInt(slot: number, value: bigint): void {
    this.values[slot] = value;
    this.validity[slot] = 1;
  }

  protected growValues(slots: number): void {
    this.values = grown(this.values, slots);
    this.words = wordsOf(this.values);
  }

  protected build(length: number, validity: Uint8Array | undefined): NumberColumn<'int64'> {
    return { layout: 'int64', validity, values: this.values.slice(0, length) };
  }
}

/** Past this many entries in a batch, a column whose values are mostly new stops looking for repeats. */
const TRIAL_ENTRIES = 512;
const MAX_BYTES_PER_CODE_UNIT = 3;

export class BytesBuilder extends ColumnBuilder {
  private codes: Int32Array = new Int32Array(0);
  private readonly entries = new EntryBuilder();
  private repeatsPay = true;
  private text: { bytes: Buffer; view: DataView } | undefined;

  set(slot: number, source: DataView, start: number, end: number): void {
    const { entries } = this;
    if (this.repeatsPay) {
      this.codes[slot] = entries.intern(source, start, end);
      if (entries.count > TRIAL_ENTRIES && entries.count * 2 > slot) this.repeatsPay = false;
    } else {
      this.codes[slot] = entries.append(source, start, end);
    }
    this.validity[slot] = 1;
  }

  setText(slot: number, text: string): void {
    const mostBytes = text.length * MAX_BYTES_PER_CODE_UNIT;
    if (!this.text || this.text.bytes.length < mostBytes) {
      const bytes = Buffer.allocUnsafe(mostBytes);
      this.text = { bytes, view: viewOf(bytes) };
    }
    this.set(slot, this.text.view, 0, this.text.bytes.write(text));
  }

  setBytes(slot: number, bytes: Uint8Array): void {
    this.set(slot, viewOf(bytes), 0, bytes.length);
  }

  protected growValues(slots: number): void {
    this.codes = grown(this.codes, slots);
  }

  protected build(length: number, validity: Uint8Array | undefined): BytesColumn {
    const entries = this.entries.finish();
    this.entries.clear();
    this.repeatsPay = true;
    return { layout: 'bytes', validity, codes: this.codes.slice(0, length), entries };
  }
}

export class StructBuilder extends ColumnBuilder {
  readonly children: readonly ColumnBuilder[];

  constructor(children: readonly ColumnBuilder[]) {
    super();
    this.children = children;
  }

  set(slot: number): void {
    this.validity[slot] = 1;
  }

  override erase(start: number, end: number): void {
    super.erase(start, end);
    for (const child of this.children) child.erase(start, end);
  }

  protected growValues(slots: number): void {
    for (const child of this.children) child.reserve(slots);
  }

  protected build(length: number, validity: Uint8Array | undefined): StructColumn {
    return { layout: 'struct', validity, children: this.children.map((child) => child.finish(length)) };
  }
}

export class ListBuilder extends ColumnBuilder {
  readonly elements: ColumnBuilder;
  private starts: Int32Array = new Int32Array(0);
  private elementCount = 0;
  /** Kept here because `reserve` sees every kind of builder, which makes it slow. */
  private elementRoom = 0;

  constructor(elements: ColumnBuilder) {
    super();
    this.elements = elements;
  }

  /** Starts an empty list. A slot that already holds one must be erased first. */
  set(slot: number): void {
    this.starts[slot] = this.elementCount;
    this.validity[slot] = 1;
  }

  /** Like `set`, also where the slot holds a list already. */
  restart(slot: number): void {
    if (this.validity[slot] === 1) this.erase(slot, slot + 1);
    this.set(slot);
  }

  /** Adds a null element to the latest list, and returns its slot in `elements`. */
  addElement(): number {
    if (this.elementCount === this.elementRoom) {
      this.elements.reserve(this.elementCount + 1);
      this.elementRoom = this.elements.validity.length;
    }
    return this.elementCount++;
  }

  override erase(start: number, end: number): void {
    const first = this.validity.subarray(start, end).indexOf(1);
    if (first < 0) return;
    this.elements.erase(this.starts[start + first], this.elementCount);
    this.elementCount = this.starts[start + first];
    super.erase(start, end);
  }

  protected growValues(slots: number): void {
    this.starts = grown(this.starts, slots);
  }

  protected build(length: number, validity: Uint8Array | undefined): ListColumn {
    const offsets = new Int32Array(length + 1);
    offsets[length] = this.elementCount;
    for (let slot = length - 1; slot >= 0; slot--) {
      offsets[slot] = this.validity[slot] ? this.starts[slot] : offsets[slot + 1];
    }
    const elements = this.elements.finish(this.elementCount);
    this.elementCount = 0;
    return { layout: 'list', validity, offsets, elements };
  }
}
