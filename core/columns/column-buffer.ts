import {
  layoutOf,
  NUMBER_ARRAYS,
  viewOf,
  type BytesColumn,
  type Column,
  type ListColumn,
  type NumberColumn,
  type NumberLayout,
  type StructColumn,
} from './batch.ts';
import { copyBytes } from './copy.ts';
import { grown } from './grow.ts';
import { takeNumbers, takeOffsets } from './take.ts';
import { elementTypeOf, type DataType } from './types.ts';

const MAX_RECENT_BITS = 14;

export function bufferFor(type: DataType): ColumnBuffer {
  if (type.kind === 'struct') return new StructBuffer(type.fields.map((field) => bufferFor(field.type)));
  if (type.kind === 'list' || type.kind === 'map') return new ListBuffer(bufferFor(elementTypeOf(type)));
  const layout = layoutOf(type);
  return layout === 'bytes' ? new BytesBuffer() : new NumberBuffer(layout as NumberLayout);
}

/** One column of a `BatchBuffer`. */
export abstract class ColumnBuffer {
  peakBytes = 0;
  protected length = 0;
  private validity: Uint8Array = new Uint8Array(0);
  /** Validity is kept only from the first null on. */
  private hasNulls = false;

  append(column: Column, start: number, end: number): void {
    if (start === end) return;
    const length = this.length + end - start;
    this.reserve(length);
    if (column.validity || this.hasNulls) {
      if (length > this.validity.length) this.validity = grown(this.validity, length);
      if (!this.hasNulls) this.validity.fill(1, 0, this.length);
      if (column.validity) this.validity.set(column.validity.subarray(start, end), this.length);
      else this.validity.fill(1, this.length, length);
      this.hasNulls = true;
    }
    this.appendValues(column, start, end);
    this.length = length;
  }

  view(): Column {
    return this.viewValues(this.hasNulls ? this.validity.subarray(0, this.length) : undefined);
  }

  usedBytes(): number {
    return (this.hasNulls ? this.length : 0) + this.valueBytes();
  }

  /** `rows` must rise. */
  keep(rows: Int32Array): void {
    this.peakBytes = Math.max(this.peakBytes, this.usedBytes());
    this.keepValues(rows, this.hasNulls ? this.validity : undefined);
    if (this.hasNulls) takeNumbers(this.validity, rows, this.validity);
    this.length = rows.length;
    this.hasNulls &&= rows.length > 0;
  }

  reserveTimes(factor: number): void {
    this.reserve(Math.ceil(this.length * factor));
  }

  /** Makes room for this many rows in all. */
  abstract reserve(length: number): void;
  protected abstract appendValues(column: Column, start: number, end: number): void;
  protected abstract keepValues(rows: Int32Array, validity: Uint8Array | undefined): void;
  protected abstract viewValues(validity: Uint8Array | undefined): Column;
  protected abstract valueBytes(): number;
}

class NumberBuffer extends ColumnBuffer {
  private readonly layout: NumberLayout;
  /** Stands for any kind of array. */
  private values: Float64Array;

  constructor(layout: NumberLayout) {
    super();
    this.layout = layout;
    this.values = new NUMBER_ARRAYS[layout](0) as Float64Array;
  }

  reserve(length: number): void {
    if (length > this.values.length) this.values = grown(this.values, length);
  }

  protected appendValues({ values }: NumberColumn<'float64'>, start: number, end: number): void {
    this.values.set(values.subarray(start, end), this.length);
  }

  protected keepValues(rows: Int32Array): void {
    takeNumbers(this.values, rows, this.values);
  }

  protected viewValues(validity: Uint8Array | undefined): Column {
    return { layout: this.layout, validity, values: this.values.subarray(0, this.length) } as NumberColumn;
  }

  protected valueBytes(): number {
    return this.length * this.values.BYTES_PER_ELEMENT;
  }
}

class BytesBuffer extends ColumnBuffer {
  private codes: Int32Array = new Int32Array(0);
  private offsets: Int32Array = new Int32Array(1);
  private bytes: Uint8Array = new Uint8Array(0);
  private entryCount = 0;

  override reserveTimes(factor: number): void {
    super.reserveTimes(factor);
    const more = (amount: number): number => Math.ceil(amount * (factor - 1));
    this.reserveEntries(more(this.entryCount), more(this.offsets[this.entryCount]));
  }

  reserve(length: number): void {
    if (length > this.codes.length) this.codes = grown(this.codes, length);
  }

  protected appendValues(column: BytesColumn, start: number, end: number): void {
    // With more entries than rows, some are sure to be unused, as after a filter or in a slice.
    if (column.entries.offsets.length - 1 > end - start) this.appendUsedEntries(column, start, end);
    else this.appendAllEntries(column, start, end);
  }

  private appendAllEntries({ codes, entries }: BytesColumn, start: number, end: number): void {
    const { entryCount, length } = this;
    const added = entries.offsets.length - 1;
    const bytes = entries.bytes.subarray(entries.offsets[0], entries.offsets[added]);
    const firstByte = this.reserveEntries(added, bytes.length);
    this.bytes.set(bytes, firstByte);
    copyShifted(entries.offsets, 1, added + 1, this.offsets, entryCount + 1, firstByte - entries.offsets[0]);
    copyShifted(codes, start, end, this.codes, length, entryCount);
    this.entryCount += added;
  }

  private appendUsedEntries({ codes, entries, validity }: BytesColumn, start: number, end: number): void {
    const { offsets } = entries;
    const source = viewOf(entries.bytes);
    let target = viewOf(this.bytes);
    // Remembers recent entries by their low bits, so that most repeats are still held once.
    const mask = (1 << Math.min(32 - Math.clz32(end - start), MAX_RECENT_BITS)) - 1;
    const recentRows = new Int32Array(mask + 1).fill(-1);
    const shift = this.length - start;
    for (let row = start; row < end; row++) {
      if (validity && !validity[row]) continue;
      const code = codes[row];
      const recentRow = recentRows[code & mask];
      if (recentRow >= 0 && codes[recentRow] === code) {
        this.codes[row + shift] = this.codes[recentRow + shift];
        continue;
      }
      recentRows[code & mask] = row;
      const before = this.bytes;
      const at = this.reserveEntries(1, offsets[code + 1] - offsets[code]);
      if (this.bytes !== before) target = viewOf(this.bytes);
      this.codes[row + shift] = this.entryCount++;
      this.offsets[this.entryCount] = copyBytes(source, offsets[code], offsets[code + 1], target, at);
    }
  }

  /** Entries that are still used move down, in their order. */
  protected keepValues(rows: Int32Array, validity: Uint8Array | undefined): void {
    const { codes, offsets } = this;
    const newCodes = new Int32Array(rows.length > 0 ? this.entryCount : 0);
    for (let index = 0; index < rows.length; index++) {
      if (!validity || validity[rows[index]]) newCodes[codes[rows[index]]] = 1;
    }
    this.entryCount = moveEntriesDown(offsets, this.bytes, newCodes);
    takeNumbers(codes, rows, codes);
    takeNumbers(newCodes, codes.subarray(0, rows.length), codes);
  }

  /** Returns where the new bytes go. */
  private reserveEntries(count: number, byteCount: number): number {
    const at = this.offsets[this.entryCount];
    if (this.entryCount + count >= this.offsets.length) this.offsets = grown(this.offsets, this.entryCount + count + 1);
    if (at + byteCount > this.bytes.length) this.bytes = grown(this.bytes, at + byteCount);
    return at;
  }

  protected viewValues(validity: Uint8Array | undefined): BytesColumn {
    const offsets = this.offsets.subarray(0, this.entryCount + 1);
    const entries = { offsets, bytes: this.bytes.subarray(0, offsets[this.entryCount]) };
    return { layout: 'bytes', validity, codes: this.codes.subarray(0, this.length), entries };
  }

  protected valueBytes(): number {
    return (this.length + this.entryCount) * Int32Array.BYTES_PER_ELEMENT + this.offsets[this.entryCount];
  }
}

class StructBuffer extends ColumnBuffer {
  private readonly children: readonly ColumnBuffer[];

  constructor(children: readonly ColumnBuffer[]) {
    super();
    this.children = children;
  }

  override reserveTimes(factor: number): void {
    for (const child of this.children) child.reserveTimes(factor);
  }

  protected keepValues(rows: Int32Array): void {
    for (const child of this.children) child.keep(rows);
  }

  reserve(length: number): void {
    for (const child of this.children) child.reserve(length);
  }

  protected appendValues({ children }: StructColumn, start: number, end: number): void {
    this.children.forEach((child, index) => child.append(children[index], start, end));
  }

  protected viewValues(validity: Uint8Array | undefined): StructColumn {
    return { layout: 'struct', validity, children: this.children.map((child) => child.view()) };
  }

  protected valueBytes(): number {
    return this.children.reduce((sum, child) => sum + child.usedBytes(), 0);
  }
}

class ListBuffer extends ColumnBuffer {
  private readonly elements: ColumnBuffer;
  private offsets: Int32Array = new Int32Array(1);

  constructor(elements: ColumnBuffer) {
    super();
    this.elements = elements;
  }

  override reserveTimes(factor: number): void {
    super.reserveTimes(factor);
    this.elements.reserveTimes(factor);
  }

  protected keepValues(rows: Int32Array): void {
    const { offsets, elementRows } = takeOffsets(this.offsets, rows);
    this.offsets.set(offsets);
    this.elements.keep(elementRows);
  }

  reserve(length: number): void {
    if (length >= this.offsets.length) this.offsets = grown(this.offsets, length + 1);
  }

  protected appendValues({ offsets, elements }: ListColumn, start: number, end: number): void {
    copyShifted(offsets, start + 1, end + 1, this.offsets, this.length + 1, this.offsets[this.length] - offsets[start]);
    this.elements.append(elements, offsets[start], offsets[end]);
  }

  protected viewValues(validity: Uint8Array | undefined): ListColumn {
    const offsets = this.offsets.subarray(0, this.length + 1);
    return { layout: 'list', validity, offsets, elements: this.elements.view() };
  }

  protected valueBytes(): number {
    return this.length * Int32Array.BYTES_PER_ELEMENT + this.elements.usedBytes();
  }
}

/** Keeps the entries that are marked, puts each one's new code in place of its mark, and returns their count. */
function moveEntriesDown(offsets: Int32Array, bytes: Uint8Array, marks: Int32Array): number {
  let count = 0;
  for (let code = marks.indexOf(1); code >= 0; code = marks.indexOf(1, code)) {
    const [from, to] = [offsets[code], offsets[count]];
    let end = from;
    for (; code < marks.length && marks[code] === 1; code++) {
      end = offsets[code + 1];
      marks[code] = count;
      offsets[++count] = end - from + to;
    }
    bytes.copyWithin(to, from, end);
  }
  return count;
}

function copyShifted(from: Int32Array, start: number, end: number, to: Int32Array, at: number, shift: number): void {
  for (let index = start; index < end; index++) to[at++] = from[index] + shift;
}
