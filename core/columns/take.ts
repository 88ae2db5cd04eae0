import {
  NUMBER_ARRAYS,
  wordsOf,
  type Column,
  type ColumnBatch,
  type NumberArrays,
  type NumberColumn,
  type NumberLayout,
} from './batch.ts';
import { FRESH_ROOM } from './room.ts';

/** The given rows, in the given order. Byte entries are shared, not copied. */
export function takeBatch(batch: ColumnBatch, rows: Int32Array): ColumnBatch {
  return {
    fields: batch.fields,
    columns: batch.columns.map((column) => takeColumn(column, rows)),
    length: rows.length,
    origins: batch.origins && takeWords(batch.origins, rows, new Int32Array(rows.length)),
  };
}

export function takeColumn(column: Column, rows: Int32Array, room = FRESH_ROOM): Column {
  const { length } = rows;
  const validity = column.validity && takeBytes(column.validity, rows, room.take(Uint8Array, length));
  switch (column.layout) {
    case 'bytes':
      return {
        layout: 'bytes',
        validity,
        codes: takeWords(column.codes, rows, room.take(Int32Array, length)),
        entries: column.entries,
      };
    case 'struct':
      return { layout: 'struct', validity, children: column.children.map((child) => takeColumn(child, rows, room)) };
    case 'list': {
      const { offsets, elementRows } = takeOffsets(column.offsets, rows);
      return { layout: 'list', validity, offsets, elements: takeColumn(column.elements, elementRows, room) };
    }
    default: {
      const values = room.take(NUMBER_ARRAYS[column.layout] as Float64ArrayConstructor, length);
      takeNumbers(column.values as Float64Array, rows, values);
      return { layout: column.layout, validity, values } as NumberColumn;
    }
  }
}

/** The offsets of the given lists, and where their elements are. */
export function takeOffsets(all: Int32Array, rows: Int32Array): { offsets: Int32Array; elementRows: Int32Array } {
  const offsets = new Int32Array(rows.length + 1);
  for (let index = 0; index < rows.length; index++) {
    offsets[index + 1] = offsets[index] + all[rows[index] + 1] - all[rows[index]];
  }
  return { offsets, elementRows: elementRowsOf(all, rows, offsets) };
}

function elementRowsOf(all: Int32Array, rows: Int32Array, offsets: Int32Array): Int32Array {
  const elementRows = new Int32Array(offsets[rows.length]);
  for (let index = 0; index < rows.length; index++) {
    let element = all[rows[index]];
    for (let at = offsets[index]; at < offsets[index + 1]; at++) elementRows[at] = element++;
  }
  return elementRows;
}

/** Between arrays of one kind. With rising rows, they may be the same array. */
export function takeNumbers<Values extends NumberArrays[NumberLayout]>(
  values: Values,
  rows: Int32Array,
  taken: Values,
): void {
  if (values instanceof Uint8Array) takeBytes(values, rows, taken as Uint8Array);
  else if (values instanceof Float64Array) takeDoubles(values, rows, taken as Float64Array);
  else if (values instanceof BigInt64Array) takeWordPairs(wordsOf(values), rows, wordsOf(taken as BigInt64Array));
  else takeWords(wordsOf(values), rows, wordsOf(taken as Int32Array));
}

// One loop for each width, so that each sees a single kind of array and stays fast.

function takeBytes(bytes: Uint8Array, rows: Int32Array, taken: Uint8Array): Uint8Array {
  for (let index = 0; index < rows.length; index++) taken[index] = bytes[rows[index]];
  return taken;
}

function takeWords(words: Int32Array, rows: Int32Array, taken: Int32Array): Int32Array {
  for (let index = 0; index < rows.length; index++) taken[index] = words[rows[index]];
  return taken;
}

/** Unrolled, which measured several times faster: V8 inlines the plain loop into callers that it never fully optimizes. */
function takeDoubles(values: Float64Array, rows: Int32Array, taken: Float64Array): void {
  const oddCount = rows.length % 4;
  for (let index = 0; index < oddCount; index++) taken[index] = values[rows[index]];
  for (let index = oddCount; index < rows.length; index += 4) {
    const first = values[rows[index]];
    const second = values[rows[index + 1]];
    const third = values[rows[index + 2]];
    const fourth = values[rows[index + 3]];
    taken[index] = first;
    taken[index + 1] = second;
    taken[index + 2] = third;
    taken[index + 3] = fourth;
  }
}

function takeWordPairs(words: Int32Array, rows: Int32Array, taken: Int32Array): void {
  for (let index = 0; index < rows.length; index++) {
    const at = rows[index] * 2;
    taken[index * 2] = words[at];
    taken[index * 2 + 1] = words[at + 1];
  }
}
