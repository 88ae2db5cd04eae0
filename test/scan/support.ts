import { rowsOf } from '../../core/columns/values.ts';
import { Scan, type ScanOptions } from '../../core/table/scan/scan.ts';

export async function scanned(table, options: ScanOptions = {}) {
  const scan = new Scan(table, options);
  const rows = (await Array.fromAsync(scan.batches())).flatMap(rowsOf) as any[];
  return { rows, report: scan.report, ids: rows.map(({ id }) => Number(id)).sort((a, b) => a - b) };
}
