/** In the order in which they are tried. */
export const STEPS = [
  'partitions',
  'fileBounds',
  'rowGroupBounds',
  'bloomFilters',
  'dictionaries',
  'pageIndexes',
  'columns',
  'limit',
] as const;

export type Step = (typeof STEPS)[number];

/** Each unit is counted only where it is known without reading more: a skipped file's pages are not. */
export interface Amount {
  files: number;
  rowGroups: number;
  /** Data pages. */
  pages: number;
  rows: number;
  /** As stored. */
  bytes: number;
}

/** What a scan skipped and read. It is complete once the scan has ended. */
export interface ScanReport {
  snapshotId: bigint | undefined;
  manifests: { total: number; read: number };
  skipped: Record<Step, Amount>;
  /** `files` were opened, and the rest was decoded. */
  read: Amount;
  /** All that was asked of the store for data and delete files, footers and indexes included. */
  fetched: { requests: number; bytes: number };
  rowsReturned: number;
}

export function emptyReport(snapshotId: bigint | undefined): ScanReport {
  const nothing = (): Amount => ({ files: 0, rowGroups: 0, pages: 0, rows: 0, bytes: 0 });
  return {
    snapshotId,
    manifests: { total: 0, read: 0 },
    skipped: Object.fromEntries(STEPS.map((step) => [step, nothing()])) as Record<Step, Amount>,
    read: nothing(),
    fetched: { requests: 0, bytes: 0 },
    rowsReturned: 0,
  };
}

export function count(total: Amount, amount: Partial<Amount>, sign: 1 | -1 = 1): void {
  for (const [unit, value] of Object.entries(amount)) total[unit as keyof Amount] += sign * value;
}
