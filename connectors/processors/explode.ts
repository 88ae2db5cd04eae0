import { z } from 'zod';
import type { ListColumn } from '../../core/columns/batch.ts';
import { takeOrNull } from '../../core/columns/take-or-null.ts';
import { takeBatch } from '../../core/columns/take.ts';
import { elementTypeOf, formatType, type Field } from '../../core/columns/types.ts';
import { VarveError } from '../../core/errors.ts';
import { defineProcessor, type Step } from '../../core/pipeline/processor.ts';
import { findPath } from './paths.ts';

export const explodeProcessor = defineProcessor({
  type: 'explode',
  description: 'Makes a row of each element of a list, or of each key and value of a map, under the same column name.',
  options: z.strictObject({
    column: z.string().describe('A top-level list or map.'),
    keep_empty: z.boolean().default(true).describe('Keeps a row whose list is null or empty, with null in the column.'),
  }),
  open: async ({ column, keep_empty }) => ({ bind: (fields) => explode(fields, column, keep_empty) }),
});

function explode(input: readonly Field[], name: string, keepsEmpty: boolean): Step {
  const { path, field } = findPath(input, name, 'explode');
  const { type } = field;
  if (path.length > 1 || (type.kind !== 'list' && type.kind !== 'map')) {
    throw new VarveError('config', `explode: "${name}" is ${path.length > 1 ? 'nested' : formatType(type)}`, {
      fix: 'name a top-level list or map; flatten a struct first',
    });
  }
  const index = input.indexOf(field);
  const fields = input.with(index, { name: field.name, type: elementTypeOf(type), required: false });
  return {
    fields,
    process(batch) {
      const list = batch.columns[index] as ListColumn;
      const { rows, elements } = pairUp(list.offsets, batch.length, keepsEmpty);
      const others = takeBatch({ ...batch, columns: batch.columns.toSpliced(index, 1) }, rows);
      return { ...others, fields, columns: others.columns.toSpliced(index, 0, takeOrNull(list.elements, elements)) };
    },
  };
}

/** For each row out, its row in and its element, or -1 for none. */
function pairUp(offsets: Int32Array, length: number, keepsEmpty: boolean): { rows: Int32Array; elements: Int32Array } {
  const rows = new Int32Array(offsets[length] + length);
  const elements = new Int32Array(rows.length).fill(-1);
  let count = 0;
  for (let row = 0; row < length; row++) {
    if (keepsEmpty && offsets[row] === offsets[row + 1]) rows[count++] = row;
    for (let element = offsets[row]; element < offsets[row + 1]; element++, count++) {
      rows[count] = row;
      elements[count] = element;
    }
  }
  return { rows: rows.subarray(0, count), elements: elements.subarray(0, count) };
}
