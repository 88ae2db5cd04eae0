import { NUMBER_ARRAYS, type Column, type NumberColumn } from './batch.ts';
import { takeColumn } from './take.ts';

/** `takeColumn`, with null wherever `rows` holds -1. */
export function takeOrNull(column: Column, rows: Int32Array): Column {
  if (!rows.includes(-1)) return takeColumn(column, rows);
  return spread(takeColumn(column, withoutGaps(rows)), rows);
}

function withoutGaps(rows: Int32Array): Int32Array {
  const present = new Int32Array(rows.length);
  let count = 0;
  for (let index = 0; index < rows.length; index++) {
    present[count] = rows[index];
    count += Number(rows[index] >= 0);
  }
  return present.subarray(0, count);
}

/** Moves a column's rows, in order, to the places where `rows` is not -1. */
function spread(column: Column, rows: Int32Array): Column {
  const sources = new Int32Array(rows.length);
  const validity = new Uint8Array(rows.length);
  let count = 0;
  for (let row = 0; row < rows.length; row++) {
    if (rows[row] < 0) continue;
    validity[row] = column.validity?.[count] ?? 1;
    sources[row] = count++;
  }
  switch (column.layout) {
    case 'struct':
      return { layout: 'struct', validity, children: column.children.map((child) => spread(child, rows)) };
    case 'list': {
      const offsets = new Int32Array(rows.length + 1);
      for (let row = 0; row < rows.length; row++) {
        offsets[row + 1] = rows[row] < 0 ? offsets[row] : column.offsets[sources[row] + 1];
      }
      return { ...column, validity, offsets };
    }
    case 'bytes':
      return count > 0 ? { ...takeColumn(column, sources), validity } : { ...column, validity, codes: sources };
    default:
      if (count > 0) return { ...takeColumn(column, sources), validity };
      return { layout: column.layout, validity, values: new NUMBER_ARRAYS[column.layout](rows.length) } as NumberColumn;
  }
}
