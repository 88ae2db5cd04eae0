import {
  entryAt,
  isNullAt,
  viewOf,
  type BytesColumn,
  type Column,
  type ColumnBatch,
  type StructColumn,
} from './batch.ts';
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
    case 'list':
      return valueReader(column, type, 1)(row);
    default:
      return column.values[row];
  }
}

export type RowReader<T> = (row: number) => T;

/** `valueAt` for many rows of one column: about `readCount` of them. */
export function valueReader(column: Column, type: DataType, readCount: number): RowReader<Value> {
  const read = presentReader(column, type, readCount);
  const { validity } = column;
  return validity ? (row) => (validity[row] === 0 ? null : read(row)) : read;
}

export function rowsOf({ columns, fields, length }: ColumnBatch): Row[] {
  const read = structReader(columns, fields, length);
  return Array.from({ length }, (_, row) => read(row));
}

/** Objects with a member for each field. */
export function objectReader<T>(
  fields: readonly Field[],
  members: readonly RowReader<T>[],
): RowReader<Record<string, T>> {
  // A copy has all its members from the start, which is quick, and makes `__proto__` a name like any other.
  const blank = Object.fromEntries(fields.map(({ name }) => [name, null as T]));
  return (row) => {
    const object = { ...blank };
    for (let index = 0; index < fields.length; index++) object[fields[index].name] = members[index](row);
    return object;
  };
}

export function textReader(column: BytesColumn): RowReader<string> {
  const { offsets, bytes } = column.entries;
  const { codes } = column;
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  return (row) => buffer.toString('utf8', offsets[codes[row]], offsets[codes[row] + 1]);
}

/** Remembers each entry's text, if entries must repeat among that many reads. */
export function oncePerEntry(
  { codes, entries }: BytesColumn,
  read: RowReader<string>,
  readCount: number,
): RowReader<string> {
  const entryCount = entries.offsets.length - 1;
  if (entryCount >= readCount) return read;
  const texts = Array.from<string | undefined>({ length: entryCount });
  return (row) => (texts[codes[row]] ??= read(row));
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

function presentReader(column: Column, type: DataType, readCount: number): RowReader<Value> {
  if (column.layout === 'struct') return structReader(column.children, childrenOf(type), readCount);
  if (column.layout === 'bytes' && decodesAsText(type)) return oncePerEntry(column, textReader(column), readCount);
  if (column.layout !== 'list') return (row) => valueAt(column, type, row);
  const { offsets, elements } = column;
  const readElement = valueReader(elements, elementTypeOf(type as DataType & { kind: 'list' | 'map' }), readCount);
  return (row) => {
    const list: Value[] = [];
    for (let at = offsets[row]; at < offsets[row + 1]; at++) list.push(readElement(at));
    return list;
  };
}

function structReader(columns: readonly Column[], fields: readonly Field[], readCount: number): RowReader<Row> {
  const members = fields.map(({ type }, index) => valueReader(columns[index], type, readCount));
  return objectReader(fields, members);
}

function decodesAsText({ kind }: DataType): boolean {
  return kind === 'string' || kind === 'json';
}

function scalarFromEntry(bytes: Uint8Array, type: DataType): Scalar {
  if (decodesAsText(type)) return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString();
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
