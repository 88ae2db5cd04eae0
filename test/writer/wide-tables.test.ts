import { expect, test } from 'vitest';
import { ParquetWriter } from '../../core/parquet/write/file-writer.ts';
import { MiB } from '../../core/units.ts';
import { fieldsOf, SETTINGS } from './support.ts';

test('the dictionaries of 500 columns leave most of the memory to their row group', () => {
  const fields = fieldsOf(Object.fromEntries(Array.from({ length: 500 }, (_, index) => [`c${index}`, 'double'])));
  const values = Float64Array.from({ length: 2400 }, (_, row) => (row * 7) % 600);
  const writer = new ParquetWriter(fields, SETTINGS);
  writer.write({
    fields,
    length: values.length,
    columns: fields.map(() => ({ layout: 'float64', validity: undefined, values })),
  });
  expect(writer.hasOpenRowGroup).toBe(true);
  expect(writer.heldBytes).toBeLessThan(16 * MiB);
});
