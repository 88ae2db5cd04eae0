import type { ColumnBatch } from '../../../core/columns/batch.ts';
import { VarveError } from '../../../core/errors.ts';
import { sumOf } from '../../../core/sum.ts';
import type { DataFile, TableLayout } from '../../../core/table/layout.ts';
import { RollingWriter, type RollingWriterOptions } from '../../rolling/writer.ts';

/** Writes rows as the layout's sorted files, in fixed memory. It commits nothing. */
export async function writeRows(
  batches: AsyncIterable<ColumnBatch>,
  layout: TableLayout,
  options: Omit<RollingWriterOptions, 'emit' | 'lateAfterMs'>,
): Promise<DataFile[]> {
  const writer = new RollingWriter({ ...options, lateAfterMs: Infinity, emit() {} });
  try {
    let rowCount = 0;
    for await (const batch of batches) {
      rowCount += batch.length;
      if (batch.length > 0) await writer.write(layout, batch);
    }
    const files = (await writer.seal()).flatMap((sealed) => sealed.files);
    checkRowCount(files, rowCount);
    return files;
  } finally {
    await writer.close();
  }
}

export function checkRowCount(files: readonly DataFile[], expected: number): void {
  const written = sumOf(files, (file) => file.rowCount);
  if (written !== expected) throw new VarveError('internal', `a rewrite gave ${written} rows in place of ${expected}`);
}
