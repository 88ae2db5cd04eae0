import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { batchOf, rowsOf, valueAt } from '../../core/columns/values.ts';
import { parseNamedField } from '../../core/config/type-text.ts';
import { arbitraryTable } from '../support/arbitrary.ts';

test('rows of any type come back as they went in, all at once or one value at a time', () => {
  fc.assert(
    fc.property(arbitraryTable(), ({ fields, rows }) => {
      const batch = batchOf(fields, rows);
      expect(rowsOf(batch)).toEqual(rows);
      const last = rows.length - 1;
      if (last >= 0) expect(valueAt(batch.columns[0], fields[0].type, last)).toEqual(rows[last][fields[0].name]);
    }),
    { numRuns: 50 },
  );
});

test('a column named __proto__ is a member like any other', () => {
  const fields = [parseNamedField('__proto__ struct<admin: boolean>')];
  const [row] = rowsOf(batchOf(fields, [JSON.parse('{"__proto__":{"admin":true}}')]));
  expect(JSON.stringify(row)).toBe('{"__proto__":{"admin":true}}');
  expect(row.admin).toBeUndefined();
});
