import {
  layoutOf,
  NUMBER_ARRAYS,
  type Column,
  type ListColumn,
  type NumberColumn,
  type NumberLayout,
  type StructColumn,
} from './batch.ts';
import { ColumnBuffer, copyShifted } from './buffer-base.ts';
import { BytesBuffer } from './bytes-buffer.ts';
import { grown } from './grow.ts';
import { takeNumbers, takeOffsets } from './take.ts';
import { elementTypeOf, type DataType } from './types.ts';

export function bufferFor(type: DataType): ColumnBuffer {
  if (type.kind === 'struct') return new StructBuffer(type.fields.map((field) => bufferFor(field.type)));
  if (type.kind === 'list' || type.kind === 'map') return new ListBuffer(bufferFor(elementTypeOf(type)));
  const layout = layoutOf(type);
  return layout === 'bytes' ? new BytesBuffer() : new NumberBuffer(layout as NumberLayout);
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
