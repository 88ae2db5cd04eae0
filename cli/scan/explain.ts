import { STEPS, type Amount, type ScanReport, type Step } from '../../core/table/scan/report.ts';
import { formatBytes, formatCount } from '../../core/units.ts';
import { alignColumns } from '../output/text.ts';

const LABELS: Record<Step, string> = {
  partitions: 'partitions',
  fileBounds: 'file bounds',
  rowGroupBounds: 'row-group bounds',
  bloomFilters: 'bloom filters',
  dictionaries: 'dictionaries',
  pageIndexes: 'page indexes',
  columns: 'choice of columns',
  limit: 'limit',
};

const SIZE_WIDTH = 10;

export function describeScan({ snapshotId, manifests, skipped, read, fetched, rowsReturned }: ScanReport): string[] {
  if (snapshotId === undefined) return ['The table has no snapshot yet, and so no rows.'];
  const row = (label: string, { files, rowGroups, pages, rows, bytes }: Amount): (string | number)[] => [
    label,
    files,
    rowGroups,
    pages,
    rows,
    formatBytes(bytes).padStart(SIZE_WIDTH),
  ];
  return [
    `Snapshot ${snapshotId}: read ${manifests.read} of ${formatCount(manifests.total, 'manifest')}.`,
    '',
    ...alignColumns([
      ['', 'files', 'row groups', 'pages', 'rows', 'bytes'.padStart(SIZE_WIDTH)],
      ...STEPS.map((step) => row(`skipped by ${LABELS[step]}`, skipped[step])),
      row('read', read),
    ]),
    '',
    `Fetched ${formatBytes(fetched.bytes)} in ${formatCount(fetched.requests, 'request')}, footers and indexes included.`,
    `Returned ${formatCount(rowsReturned, 'row')}.`,
  ];
}
