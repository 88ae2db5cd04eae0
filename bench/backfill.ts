// What a backfill costs a 7-day query, and what compaction gives back: node bench/backfill.ts [ROWS]
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { formatBytes, formatCount } from '../core/units.ts';
import { runBackfillCase } from '../test/compaction/backfill-case.ts';

const rowCount = Number(process.argv[2] ?? 3_000_000);
const folder = await mkdtemp(join(tmpdir(), 'varve-backfill-'));
try {
  const { inOrder, before, after } = await runBackfillCase(folder, rowCount);
  const cases = { 'every row in order': inOrder, '2% arrive last': before, 'after compaction': after };
  console.log(`${formatCount(rowCount, 'row')}; 100 queries of 7 days`);
  console.table(
    Object.entries(cases).map(([table, measured]) => ({
      table,
      files: measured.fileCount,
      'row groups': measured.groupCount,
      'most groups touched': measured.mostGroupsTouched,
      'mean groups': measured.groupsTouched,
      'mean bytes': formatBytes(measured.bytesTouched),
    })),
  );
} finally {
  await rm(folder, { recursive: true });
}
