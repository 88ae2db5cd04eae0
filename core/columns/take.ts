import { NUMBER_ARRAYS, wordsOf, type Column, type ColumnBatch, type ListColumn, type NumberColumn } from './batch.ts';

/** The given rows, in the given order. Byte entries are shared, not copied. */
export function takeBatch(batch: ColumnBatch, rows: Int32Array): ColumnBatch {
  return {
    fields: batch.fields,
    columns: batch.columns.map((column) => takeColumn(column, rows)),
    length: rows.length,
    origins: batch.origins && takeWords(batch.origins, rows),
  };
}

export function takeColumn(column: Column, rows: Int32Array): Column {
  const validity = column.validity && takeBytes(column.validity, rows);
  switch (column.layout) {
    case 'boolean':
      return { layout: 'boolean', validity, values: takeBytes(column.values, rows) };
    case 'bytes':
      return { layout: 'bytes', validity, codes: takeWords(column.codes, rows), entries: column.entries };
    case 'struct':
      return { layout: 'struct', validity, children: column.children.map((child) => takeColumn(child, rows)) };
    case 'list':
      return takeLists(column, rows, validity);
    default: {
      const words = wordsOf(column.values);
      const taken = column.values.BYTES_PER_ELEMENT === 8 ? takeWordPairs(words, rows) : takeWords(words, rows);
      const values = new NUMBER_ARRAYS[column.layout](taken.buffer);
      return { layout: column.layout, validity, values } as NumberColumn;
    }
  }
}

function takeLists({ offsets, elements }: ListColumn, rows: Int32Array, validity: Uint8Array | undefined): ListColumn {
  const takenOffsets = new Int32Array(rows.length + 1);
  for (let index = 0; index < rows.length; index++) {
    takenOffsets[index + 1] = takenOffsets[index] + offsets[rows[index] + 1] - offsets[rows[index]];
  }
  const elementRows = new Int32Array(takenOffsets[rows.length]);
  for (let index = 0; index < rows.length; index++) {
    let element = offsets[rows[index]];
    for (let at = takenOffsets[index]; at < takenOffsets[index + 1]; at++) elementRows[at] = element++;
  }
  return { layout: 'list', validity, offsets: takenOffsets, elements: takeColumn(elements, elementRows) };
}

// One loop for each width, so that each sees a single kind of array and stays fast.

function takeBytes(bytes: Uint8Array, rows: Int32Array): Uint8Array {
  const taken = new Uint8Array(rows.length);
  for (let index = 0; index < rows.length; index++) taken[index] = bytes[rows[index]];
  return taken;
}

function takeWords(words: Int32Array, rows: Int32Array): Int32Array<ArrayBuffer> {
  const taken = new Int32Array(rows.length);
  for (let index = 0; index < rows.length; index++) taken[index] = words[rows[index]];
  return taken;
}

function takeWordPairs(words: Int32Array, rows: Int32Array): Int32Array<ArrayBuffer> {
  const taken = new Int32Array(rows.length * 2);
  for (let index = 0; index < rows.length; index++) {
    taken[index * 2] = words[rows[index] * 2];
    taken[index * 2 + 1] = words[rows[index] * 2 + 1];
  }
  return taken;
}
