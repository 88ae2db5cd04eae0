import type { Column, ColumnBatch } from '../../core/columns/batch.ts';
import { takeColumn } from '../../core/columns/take.ts';
import type { Field } from '../../core/columns/types.ts';
import { columnOf } from '../../core/columns/values.ts';
import { seededRandom } from '../../test/support/random.ts';
import { START_MS } from './dataset.ts';

const HOSTS = Array.from({ length: 50 }, (_, index) => `host-${String(index).padStart(2, '0')}`);
const GAUGE_COUNT = 30;
const BATCH_ROWS = 20_000;

const field = (name: string, kind: 'timestamp' | 'string' | 'double'): Field => ({
  name,
  type: { kind },
  required: false,
});

export const GAUGE_FIELDS = [
  field('ts', 'timestamp'),
  field('host', 'string'),
  ...Array.from({ length: GAUGE_COUNT }, (_, index) => field(`gauge_${index}`, 'double')),
];

/** The backfill case's kind of rows, as columns: one a second, from a random host, with gauges from 0.0 to 99.9. */
export class RandomGauges {
  private readonly hosts: Int32Array;
  private readonly tenths: Uint16Array[];

  constructor(rowCount: number) {
    const { below } = seededRandom(1);
    this.hosts = new Int32Array(rowCount).map(() => below(HOSTS.length));
    this.tenths = Array.from({ length: GAUGE_COUNT }, () => new Uint16Array(rowCount).map(() => below(1000)));
  }

  *batches(fields: readonly Field[]): Generator<ColumnBatch> {
    const { hosts } = this;
    const all = hosts.map((_, row) => row);
    const names = columnOf({ kind: 'string' }, HOSTS);
    for (let start = 0; start < all.length; start += BATCH_ROWS) {
      const rows = all.subarray(start, start + BATCH_ROWS);
      const times = BigInt64Array.from(rows, (row) => BigInt((START_MS + row * 1000) * 1000));
      const columns: Column[] = [
        { layout: 'int64', validity: undefined, values: times },
        takeColumn(
          names,
          rows.map((row) => hosts[row]),
        ),
        ...this.tenths.map((tenths) => gaugeColumn(tenths, rows)),
      ];
      yield { fields, columns, length: rows.length };
    }
  }
}

function gaugeColumn(tenths: Uint16Array, rows: Int32Array): Column {
  const values = new Float64Array(rows.length);
  for (let at = 0; at < rows.length; at++) values[at] = tenths[rows[at]] / 10;
  return { layout: 'float64', validity: undefined, values };
}
