import { MiB } from '../../core/units.ts';
import { runBackfillCase } from '../../test/compaction/backfill-case.ts';
import type { Bench } from '../harness/bench.ts';
import type { Row, Suite } from '../harness/suite.ts';

const ROWS = 3e6;

export const backfill: Suite = {
  description: 'What a backfill of 2% of the rows costs 100 queries of 7 days, and what compaction gives back.',
  cases: { queries: async (bench) => () => measure(bench) },
};

async function measure(bench: Bench): Promise<Row[]> {
  const { inOrder, before, after } = await bench.inFolder((folder) => runBackfillCase(folder, bench.rows(ROWS)));
  const tables = { 'Every row in order': inOrder, 'With the backfill': before, 'After compaction': after };
  return Object.entries(tables).map(([title, measured]) => ({
    Table: title,
    'Row groups': measured.groupCount,
    'Most touched': measured.mostGroupsTouched,
    'Mean touched': measured.groupsTouched,
    'Mean MiB read': (measured.bytesTouched / MiB).toFixed(1),
  }));
}
