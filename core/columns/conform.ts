import { VarveError } from '../errors.ts';
import {
  layoutOf,
  viewOf,
  wordsOf,
  type BytesColumn,
  type Column,
  type ColumnBatch,
  type NumberColumn,
} from './batch.ts';
import {
  elementTypeOf,
  formatType,
  isPrimitive,
  WIDE_DECIMAL_BYTES,
  widensTo,
  type DataType,
  type Field,
} from './types.ts';
import { nullColumn } from './values.ts';

/**
 * The batch under other fields, matched by name at any depth. Missing columns are null, extra ones are left out, and
 * narrower types are widened. Columns that already fit are shared.
 */
export function conformBatch(batch: ColumnBatch, fields: readonly Field[]): ColumnBatch {
  if (batch.fields === fields) return batch;
  return { ...batch, fields, columns: conformChildren(batch.columns, batch.fields, fields, batch.length, '') };
}

/** `name` is for the message when the types do not fit. */
export function conformColumn(column: Column, from: DataType, to: DataType, length: number, name: string): Column {
  if (from === to) return column;
  if (column.layout === 'struct' && from.kind === 'struct' && to.kind === 'struct') {
    return { ...column, children: conformChildren(column.children, from.fields, to.fields, length, `${name}.`) };
  }
  if (column.layout === 'list' && (from.kind === 'list' || from.kind === 'map') && to.kind === from.kind) {
    const count = column.offsets[length];
    return { ...column, elements: conformColumn(column.elements, elementTypeOf(from), elementTypeOf(to), count, name) };
  }
  if (isPrimitive(from) && storedAs(from) === storedAs(to)) return column;
  if (widensTo(from, to)) return layoutOf(to) === column.layout ? column : widen(column as NumberColumn);
  throw new VarveError('config', `column ${name} is ${formatType(from)}, and cannot be stored as ${formatType(to)}`, {
    fix: 'make the two types agree, by a cast in a derive processor or with `varve alter`',
  });
}

function conformChildren(
  columns: readonly Column[],
  from: readonly Field[],
  to: readonly Field[],
  length: number,
  prefix: string,
): Column[] {
  let indexes: Map<string, number> | undefined;
  return to.map(({ name, type }, position) => {
    const index =
      from[position]?.name === name
        ? position
        : (indexes ??= new Map(from.map((field, at) => [field.name, at]))).get(name);
    if (index === undefined) return nullColumn(type, length);
    return conformColumn(columns[index], from[index].type, type, length, prefix + name);
  });
}

/** Leaves out what only matters to the input: a timestamp's unit, and that a string is JSON. */
function storedAs(type: DataType): string {
  if (type.kind === 'json') return 'string';
  return type.kind === 'decimal' || type.kind === 'fixed' ? formatType(type) : type.kind;
}

function widen(column: NumberColumn): Column {
  const { validity } = column;
  if (column.layout === 'float32') return { layout: 'float64', validity, values: new Float64Array(column.values) };
  if (column.layout === 'int64') return widenDecimals(column);
  const narrow = column.values as Int32Array;
  const values = new BigInt64Array(narrow.length);
  const words = wordsOf(values);
  for (let row = 0; row < narrow.length; row++) {
    words[row * 2] = narrow[row];
    words[row * 2 + 1] = narrow[row] >> 31;
  }
  return { layout: 'int64', validity, values };
}

function widenDecimals({ validity, values }: NumberColumn<'int64'>): BytesColumn {
  const words = wordsOf(values);
  const codes = new Int32Array(values.length);
  const offsets = new Int32Array(values.length + 1);
  const bytes = new Uint8Array(values.length * WIDE_DECIMAL_BYTES);
  const view = viewOf(bytes);
  for (let row = 0, at = 0; row < values.length; row++, at += WIDE_DECIMAL_BYTES) {
    const high = words[row * 2 + 1];
    view.setInt32(at, high >> 31);
    view.setInt32(at + 4, high >> 31);
    view.setInt32(at + 8, high);
    view.setInt32(at + 12, words[row * 2]);
    codes[row] = row;
    offsets[row + 1] = at + WIDE_DECIMAL_BYTES;
  }
  return { layout: 'bytes', validity, codes, entries: { offsets, bytes } };
}
