import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { batchBytes } from '../../core/columns/batch.ts';
import { BatchBuffer } from '../../core/columns/buffer.ts';
import { concatBatches, sliceBatch } from '../../core/columns/concat.ts';
import { conformBatch } from '../../core/columns/conform.ts';
import { rowComparator, RowSorter } from '../../core/columns/sort.ts';
import { batchOf, rowsOf } from '../../core/columns/values.ts';
import { takeBatch } from '../../core/columns/take.ts';
import { compareSortKeys, sortColumnsOf } from '../../core/table/sort-keys.ts';
import { arbitraryTable } from '../support/arbitrary.ts';
import { seededRandom } from '../support/random.ts';
import { fieldsOf, layoutOf } from './support.ts';

const tables = await fc.sample(arbitraryTable({ maxRows: 40 }), { seed: 1, numRuns: 150 });

describe('sorting', () => {
  test('agrees with a stable comparison sort, for every type, direction and place of nulls', async () => {
    const { below } = seededRandom(1);
    const sorter = new RowSorter();
    for (const table of await fc.sample(arbitraryTable({ depth: 0, maxFields: 3, minRows: 1 }), {
      seed: 2,
      numRuns: 300,
    })) {
      const { fields } = table;
      // Drawing each column on its own makes long ties for the next key to break.
      const drawRow = () =>
        Object.fromEntries(fields.map(({ name }) => [name, table.rows[below(table.rows.length)][name]]));
      const rows = Array.from({ length: below(900) }, drawRow);
      const sortBy = fields.map(({ id }) => ({ sourceId: id, descending: below(2) === 0, nullsFirst: below(2) === 0 }));
      const { order } = layoutOf(fields, { sortBy });
      const values = rows.map((row) => Object.values(row) as any);
      const expected = [...rows.keys()].sort((a, b) => compareSortKeys(order, values[a], values[b]));
      const [keys, sameKeys] = [0, 1].map(() => sortColumnsOf(order, batchOf(fields, rows)));
      expect([...sorter.sort(keys, rows.length)].join()).toBe(expected.join());
      expect([...rows.keys()].sort(rowComparator(keys, sameKeys)).join()).toBe(expected.join());
    }
  });

  test.each([
    ['double', [-Infinity, -1, -0, 0, 5e-324, Infinity, NaN]],
    ['string', ['', '\0', 'Z', 'a', 'a\0', 'é', '\ufffd', '😀']],
    ['long', [-(2n ** 63n), -1n, 0n, 2n ** 31n, 2n ** 32n, 2n ** 63n - 1n]],
  ] as const)("puts %s values in Iceberg's order", (kind, values) => {
    const fields = fieldsOf({ value: kind });
    const batch = batchOf(
      fields,
      values.toReversed().map((value) => ({ value })),
    );
    const rows = new RowSorter().sort(sortColumnsOf(layoutOf(fields, { sortBy: [{}] }).order, batch), batch.length);
    expect(rowsOf(takeBatch(batch, rows)).map((row) => row.value)).toEqual(values);
  });
});

describe('joining batches', () => {
  test('slices and separate batches join up to the same rows', () => {
    for (const { fields, rows } of tables) {
      const batch = batchOf(fields, rows);
      const [a, b] = [rows.length >> 2, rows.length >> 1];
      const [head, tail] = [sliceBatch(batch, 0, a), sliceBatch(batch, b, rows.length)];
      expect(rowsOf(concatBatches([head, batchOf(fields, rows.slice(a, b)), tail]))).toEqual(rows);
      expect(rowsOf(concatBatches([head, sliceBatch(batch, a, b), tail]))).toEqual(rows);
    }
  });

  test("a few rows do not bring along their batch's whole dictionary", () => {
    const fields = fieldsOf({ text: 'string' });
    const large = () =>
      batchOf(
        fields,
        Array.from({ length: 5000 }, (_, row) => ({ text: `value ${row}` })),
      );
    expect(batchBytes(concatBatches([sliceBatch(large(), 7, 9), sliceBatch(large(), 1, 2)]))).toBeLessThan(100);
  });

  test('a buffer keeps chosen rows in place, and goes on from there', () => {
    const { below } = seededRandom(3);
    for (const { fields, rows } of tables) {
      const buffer = new BatchBuffer(fields);
      let expected: typeof rows = [];
      for (let round = 0; round < 4; round++) {
        const added = rows.slice(below(rows.length));
        buffer.append(batchOf(fields, added));
        if (round === 1) buffer.reserveTimes(3);
        const all = [...expected, ...added];
        const kept = [...all.keys()].filter(() => below(3) > 0);
        buffer.keep(Int32Array.from(kept));
        expected = kept.map((row) => all[row]);
      }
      expect(rowsOf(buffer.view())).toEqual(expected);
      buffer.clear();
      expect(buffer.usedBytes).toBe(0);
    }
  });
});

describe('conforming a batch', () => {
  const listOf = (types: any) =>
    ({ kind: 'list', element: fieldsOf({ element: { kind: 'struct', fields: fieldsOf(types) } })[0] }) as const;
  const decimal = (precision: number, scale = 2) => ({ kind: 'decimal', precision, scale }) as const;

  test('matches by name at any depth, fills in nulls and widens', () => {
    const from = fieldsOf({ gone: 'int', items: listOf({ n: 'int', price: decimal(9) }), f: 'float', j: 'json' });
    const to = fieldsOf({
      j: 'string',
      f: 'double',
      added: 'uuid',
      items: listOf({ price: decimal(30), sku: 'string', n: 'long' }),
    });
    const batch = batchOf(from, [{ gone: 1, items: [{ n: -5, price: -350n }, null], f: 1.5, j: '{}' }]);
    expect(rowsOf(conformBatch(batch, to))).toEqual([
      { j: '{}', f: 1.5, added: null, items: [{ price: -350n, sku: null, n: -5n }, null] },
    ]);
  });

  test.each([
    ['long', 'double'],
    ['long', 'timestamp'],
    ['timestamp', 'timestamp_ntz'],
    [decimal(9), decimal(12, 3)],
  ])('refuses to take %j for %j, and names the column', (from, to) => {
    const batch = batchOf(fieldsOf({ items: listOf({ n: from }) }), []);
    expect(() => conformBatch(batch, fieldsOf({ items: listOf({ n: to }) }))).toThrow(
      /column items\.n is .* cannot be stored as/,
    );
  });
});
