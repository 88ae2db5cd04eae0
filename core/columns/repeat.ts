import type { Column } from './batch.ts';
import { takeColumn } from './take.ts';
import type { DataType } from './types.ts';
import { columnOf, type Value } from './values.ts';

/** A column with one value in every row. */
export function repeatValue(type: DataType, value: Value, length: number): Column {
  return takeColumn(columnOf(type, [value]), new Int32Array(length));
}
