import { entryAt, isNullAt, viewOf, type Column, type ColumnBatch, type StructColumn } from './batch.ts';
import {
  builderFor,
  BytesBuilder,
  Int64Builder,
  ListBuilder,
  NumberBuilder,
  StructBuilder,
  type ColumnBuilder,
} from './builders.ts';
import { childrenOf, elementTypeOf, WIDE_DECIMAL_BYTES, type DataType, type Field } from './types.ts';

/**
 * One value as stored, for code that is not hot. int, date, float and double are numbers; long, time, timestamps and
 * unscaled decimals are bigints; string and json are strings; binary, uuid and fixed are bytes.
 */
export type Scalar = boolean | number | bigint | string | Uint8Array;

/** A list is an array, a struct is a `Row`, and a map is an array of `{ key, value }`. */
export type Value = Scalar | null | Value[] | Row;

export interface Row {
  [name: string]: Value;
}

export function valueAt(column: Column, type: DataType, row: number): Value {
  if (isNullAt(column, row)) return null;
  switch (column.layout) {
    case 'boolean':
      return column.values[row] === 1;
    case 'bytes':
      return scalarFromEntry(entryAt(column.entries, column.codes[row]), type);
    case 'struct':
      return rowAt(column.children, childrenOf(type), row);
    case 'list': {
      const elementType = elementTypeOf(type as DataType & { kind: 'list' | 'map' });
      const start = column.offsets[row];
      const length = column.offsets[row + 1] - start;
      return Array.from({ length }, (_, index) => valueAt(column.elements, elementType, start + index));
    }
    default:
      return column.values[row];
  }
}

export function rowsOf({ columns, fields, length }: ColumnBatch): Row[] {
  return Array.from({ length }, (_, row) => rowAt(columns, fields, row));
}

export function batchOf(fields: readonly Field[], rows: readonly Row[]): ColumnBatch {
  return batchMaker(fields)(rows);
}

/** `batchOf` for many batches, which share their working memory. */
export function batchMaker(fields: readonly Field[]): (rows: readonly Row[]) => ColumnBatch {
  const type: DataType = { kind: 'struct', fields };
  const builder = builderFor(type);
  return (rows) => ({ fields, columns: (build(builder, type, rows) as StructColumn).children, length: rows.length });
}

export function columnOf(type: DataType, values: readonly Value[]): Column {
  return build(builderFor(type), type, values);
}

function build(builder: ColumnBuilder, type: DataType, values: readonly Value[]): Column {
  builder.reserve(values.length);
  values.forEach((value, slot) => setValue(builder, type, slot, value));
  return builder.finish(values.length);
}

export function nullColumn(type: DataType, length: number): Column {
  return builderFor(type).finish(length);
}

/** Trusts that the value fits the type. */
export function setValue(builder: ColumnBuilder, type: DataType, slot: number, value: Value | undefined): void {
  if (value === null || value === undefined) return;
  if (builder instanceof NumberBuilder) builder.set(slot, Number(value));
  else if (builder instanceof Int64Builder) builder.setBigInt(slot, value as bigint);
  else if (builder instanceof BytesBuilder && typeof value === 'string') builder.setText(slot, value);
  else if (builder instanceof BytesBuilder) builder.setBytes(slot, entryFromScalar(value as Scalar));
  else if (builder instanceof StructBuilder) setStruct(builder, childrenOf(type), slot, value as Row);
  else if (builder instanceof ListBuilder && (type.kind === 'list' || type.kind === 'map')) {
    const elementType = elementTypeOf(type);
    builder.set(slot);
    for (const element of value as Value[]) setValue(builder.elements, elementType, builder.addElement(), element);
  }
}

function setStruct(builder: StructBuilder, fields: readonly Field[], slot: number, row: Row): void {
  builder.set(slot);
  fields.forEach(({ name, type }, index) => {
    if (Object.hasOwn(row, name)) setValue(builder.children[index], type, slot, row[name]);
  });
}

function rowAt(columns: readonly Column[], fields: readonly Field[], row: number): Row {
  return Object.fromEntries(fields.map(({ name, type }, index) => [name, valueAt(columns[index], type, row)]));
}

function scalarFromEntry(bytes: Uint8Array, type: DataType): Scalar {
  if (type.kind === 'string' || type.kind === 'json') {
    return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString();
  }
  if (type.kind !== 'decimal') return new Uint8Array(bytes);
  const view = viewOf(bytes);
  return (view.getBigInt64(0) << 64n) | view.getBigUint64(8);
}

function entryFromScalar(value: Scalar): Uint8Array {
  if (typeof value !== 'bigint') return value as Uint8Array;
  const bytes = new Uint8Array(WIDE_DECIMAL_BYTES);
  const view = viewOf(bytes);
  view.setBigInt64(0, value >> 64n);
  view.setBigUint64(8, value);
  return bytes;
}
