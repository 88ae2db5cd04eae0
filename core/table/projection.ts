import { layoutOf, type Column, type ColumnBatch, type ListColumn, type StructColumn } from '../columns/batch.ts';
import { conformColumn } from '../columns/conform.ts';
import { takeColumn } from '../columns/take.ts';
import {
  childrenOf,
  formatType,
  isPrimitive,
  widensTo,
  withChildren,
  type DataType,
  type Field,
} from '../columns/types.ts';
import { columnOf, nullColumn, type Scalar } from '../columns/values.ts';
import { checkedText } from '../parquet/read/convert.ts';
import { unreadable } from '../parquet/read/damage.ts';

/** How a file's columns become a table's. */
export interface Projection {
  /** What to read of the file. */
  storedFields: readonly Field[];
  apply(batch: ColumnBatch): ColumnBatch;
}

/** Values by field id, for columns that the file lacks. */
export type Constants = ReadonlyMap<number, Scalar>;

/** `parent` is the validity of the struct around. */
type Members = (columns: readonly Column[], length: number, parent: Uint8Array | undefined) => Column[];
type Convert = (column: Column, length: number) => Column;

const UUID_BYTES = 16;

/** Matches fields by id at any depth, so that renamed, moved, dropped and added columns all come out right. */
export function project(stored: readonly Field[], wanted: readonly Field[], constants: Constants): Projection {
  const { storedFields, members } = projectMembers(stored, wanted, constants);
  return {
    storedFields,
    apply: ({ columns, length }) => ({ fields: wanted, length, columns: members(columns, length, undefined) }),
  };
}

function projectMembers(
  stored: readonly Field[],
  wanted: readonly Field[],
  constants: Constants,
  byPosition = false,
): { storedFields: Field[]; members: Members } {
  const byId = new Map(stored.map((field) => [field.id, field]));
  const storedFields: Field[] = [];
  const makers = wanted.map((field, position) => {
    const source = byPosition ? stored[position] : byId.get(field.id);
    if (!source) return (_: readonly Column[], length: number) => absentColumn(field, length, constants);
    const { type, convert } = projectType(source.type, field, constants);
    const index = storedFields.push({ ...source, type }) - 1;
    return (columns: readonly Column[], length: number) => convert(columns[index], length);
  });
  const members: Members = (columns, length, parent) =>
    makers.map((make, index) => fitToParent(make(columns, length), wanted[index], parent));
  return { storedFields, members };
}

function projectType(from: DataType, field: Field, constants: Constants): { type: DataType; convert: Convert } {
  const to = field.type;
  if (isPrimitive(from) || from.kind !== to.kind) return { type: from, convert: primitiveConverter(from, field) };
  // A list or a map cannot change its children, so they need no ids.
  const { storedFields, members } = projectMembers(childrenOf(from), childrenOf(to), constants, from.kind !== 'struct');
  // Even with none of its members left, only the file can tell where a struct is null.
  const type = withChildren(from, storedFields.length > 0 ? storedFields : childrenOf(from).slice(0, 1));
  const convertStruct: Convert = (column, length) => {
    const { children, validity } = column as StructColumn;
    return { layout: 'struct', validity, children: members(children, length, validity) };
  };
  if (from.kind === 'struct') return { type, convert: convertStruct };
  const convertList: Convert = (column, length) => {
    const list = column as ListColumn;
    const count = list.offsets[length];
    const elements =
      from.kind === 'map' ? convertStruct(list.elements, count) : members([list.elements], count, undefined)[0];
    return { ...list, elements };
  };
  return { type, convert: convertList };
}

function primitiveConverter(from: DataType, { name, type: to }: Field): Convert {
  if (widensTo(from, to)) return (column, length) => conformColumn(column, from, to, length, name);
  // Older writers store text without saying so.
  if (from.kind === 'binary' && (to.kind === 'string' || to.kind === 'json')) return checkedText;
  if (familyOf(from) === familyOf(to)) return (column) => column;
  throw unreadable(
    `its column ${name} is ${formatType(from)}, and the table's is ${formatType(to)}`,
    'write the file again with the types of the table',
  );
}

/** Types of one family hold the same values alike, and writers differ in which of them they declare. */
function familyOf(type: DataType): string {
  if (type.kind === 'string' || type.kind === 'json') return 'binary';
  if (type.kind === 'timestamp' || type.kind === 'timestamp_ntz') return 'timestamp';
  return formatType(type.kind === 'uuid' ? { kind: 'fixed', length: UUID_BYTES } : type);
}

function absentColumn({ id, type }: Field, length: number, constants: Constants): Column {
  const value = constants.get(id!);
  if (value !== undefined) {
    const widened = layoutOf(type) === 'int64' ? BigInt(value as number | bigint) : value;
    return takeColumn(columnOf(type, [widened]), new Int32Array(length));
  }
  if (type.kind !== 'struct' || !holdsConstant(type, constants)) return nullColumn(type, length);
  return {
    layout: 'struct',
    validity: undefined,
    children: type.fields.map((field) => absentColumn(field, length, constants)),
  };
}

function holdsConstant(type: DataType, constants: Constants): boolean {
  return childrenOf(type).some((field) => constants.has(field.id!) || holdsConstant(field.type, constants));
}

/** A member is null wherever its struct is, and a required one nowhere else. */
function fitToParent(column: Column, field: Field, parent: Uint8Array | undefined): Column {
  const { validity } = column;
  if (!validity) return parent ? underNulls(column, parent) : column;
  if (field.required && validity.some((isValid, row) => !isValid && parent?.[row] !== 0)) {
    throw unreadable(`its column ${field.name} has nulls, and the table requires a value`, 'make the column optional');
  }
  return column;
}

function underNulls(column: Column, validity: Uint8Array): Column {
  if (column.validity) return column;
  if (column.layout !== 'struct') return { ...column, validity };
  return { ...column, validity, children: column.children.map((child) => underNulls(child, validity)) };
}
