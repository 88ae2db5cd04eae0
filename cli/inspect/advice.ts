import { bytesOf, clustersOf, densitiesOf, maxOf, overlapCounter } from '../../connectors/compaction/plan/measures.ts';
import type { Partition } from '../../connectors/compaction/plan/partitions.ts';
import type { Candidate } from '../../connectors/compaction/plan/policy.ts';
import { formatBytes, formatCount, MiB } from '../../core/units.ts';
import { formatShare } from './page.ts';
import type { ParquetReport } from './parquet-report.ts';
import type { TableReport } from './table-report.ts';

/** Thin files that are at most this share of the bytes, and overlap at least that share, look like a backfill. */
const BACKFILL = { mostBytes: 0.25, leastReach: 0.5, mostDensity: 0.25 };
const CROWDED = { leastPartitions: 32, shareOfFile: 1 / 32 };
const LEAST_SMALL_FILES = 8;
/** A column prunes nothing when a lookup on it still reads this share of the row groups. */
const USELESS_READ_SHARE = 0.9;
const ROW_GROUP_BYTES = { least: MiB, most: 256 * MiB };
const MANY_ROW_GROUPS = 32;

/** What the advice needs beyond the report. */
export interface Evidence {
  /** Along the sort key, whichever column the report is about. */
  partitions: readonly Partition[];
  /** The partition field with the most distinct values. */
  busiestField: { term: string; valueCount: number } | undefined;
  /** The share of sampled row groups that a lookup on the second sort column reads. */
  secondKeyReadShare: number | undefined;
  /** The command that compacts this table. */
  compact: string;
}

type TableFacts = Omit<TableReport, 'advice'>;
type Rule = (table: TableFacts, evidence: Evidence) => string | undefined;

export function adviseOnTable(table: TableFacts, evidence: Evidence): string[] {
  if (table.fileCount === 0) return [];
  const rules: Rule[] = [overlap, crowdedPartitions, smallFiles, uselessSecondKey, noSortOrder, leftovers];
  return rules.map((rule) => rule(table, evidence)).filter((advice) => advice !== undefined);
}

function overlap({ sizeBytes }: TableFacts, { partitions, compact }: Evidence): string | undefined {
  const tangles = partitions.flatMap(({ candidates }) => clustersOf(candidates)).filter(({ length }) => length > 1);
  if (tangles.length === 0) return undefined;
  const parts = tangles.map((tangle) => {
    const strays = new Set(thinlySpread(tangle));
    const countStrays = overlapCounter([...strays]);
    return { strays: [...strays], reached: tangle.filter((other) => !strays.has(other) && countStrays(other) > 0) };
  });
  const strays = parts.flatMap((part) => part.strays);
  const strayShare = bytesOf(strays) / sizeBytes;
  const reach = bytesOf(parts.flatMap((part) => part.reached)) / sizeBytes;
  const mend = `A scheduled round merges them once their range is quiet, and \`${compact} --full\` does it now.`;
  if (strayShare > BACKFILL.mostBytes || reach < BACKFILL.leastReach) {
    return `${formatCount(tangles.flat().length, 'file')} overlap on the sort key, so a lookup there reads several. ${mend}`;
  }
  const stray = `${formatCount(strays.length, 'file')} with ${formatShare(strayShare)} of the bytes`;
  return `This looks like a backfill: ${stray}, spread across files that hold ${formatShare(reach)}. Every query in that range reads them too. ${mend}`;
}

/** The files that hold far less, for the number that they overlap, than the best of their neighbours. */
function thinlySpread(tangle: readonly Candidate[]): Candidate[] {
  const densities = densitiesOf(tangle);
  const threshold = maxOf(densities, Number) * BACKFILL.mostDensity;
  return tangle.filter((_, index) => densities[index] < threshold);
}

function crowdedPartitions(table: TableFacts, { partitions, busiestField }: Evidence): string | undefined {
  if (!busiestField || partitions.length < CROWDED.leastPartitions) return undefined;
  const sizes = partitions.map(({ candidates }) => bytesOf(candidates)).sort((a, b) => a - b);
  const median = sizes[Math.floor(sizes.length / 2)];
  if (median >= table.targetFileBytes * CROWDED.shareOfFile) return undefined;
  const { term, valueCount } = busiestField;
  const size = `the typical partition holds only ${formatBytes(median)}, and compaction cannot merge across partitions`;
  return `The partition key ${term} has too many values (${valueCount.toLocaleString('en-US')}): ${size}. Use a coarser transform, or move the column to sort_by.`;
}

function smallFiles({ fileCount, targetFileBytes }: TableFacts, { partitions, compact }: Evidence): string | undefined {
  // Each partition has a last file that is not full.
  const spare = partitions.flatMap(({ candidates }) =>
    candidates.filter(({ sizeBytes }) => sizeBytes < targetFileBytes / 2).slice(1),
  );
  if (spare.length < LEAST_SMALL_FILES) return undefined;
  const files = `${spare.length.toLocaleString('en-US')} of ${formatCount(fileCount, 'file')}`;
  return `${files} are under half the target size and could be merged into others. \`${compact} --full\` packs them.`;
}

function uselessSecondKey({ sortBy }: TableFacts, { secondKeyReadShare = 0 }: Evidence): string | undefined {
  if (secondKeyReadShare < USELESS_READ_SHARE) return undefined;
  const reads = `a lookup on it still reads ${formatShare(secondKeyReadShare)} of the row groups`;
  return `The second sort column, ${sortBy[1]}, prunes nothing: ${reads}, because ${sortBy[0]} changes within each. If queries filter on it, sort by it first, or coarsen the first key.`;
}

function noSortOrder({ sortBy }: TableFacts): string | undefined {
  if (sortBy.length > 0) return undefined;
  return 'The table has no sort order, so compaction only packs files by size. Sort it by the column that queries filter on most.';
}

function leftovers(table: TableFacts, { compact }: Evidence): string | undefined {
  const counts: [count: number, state: string][] = [
    [table.filesWithDeletes, 'with deletes that each query must apply'],
    [table.filesInOldSpecs, 'under an old partition spec'],
    [table.filesWithoutOrder, 'not known to be in the sort order'],
  ];
  const found = counts.filter(([count]) => count > 0).map(([count, state]) => `${formatCount(count, 'file')} ${state}`);
  return found.length > 0 ? `The table has ${found.join(', and ')}. \`${compact} --full\` rewrites them.` : undefined;
}

export function adviseOnFile(file: Omit<ParquetReport, 'advice'>): string[] {
  const { rowGroups, column, depth = 1 } = file;
  const groupBytes = file.sizeBytes / rowGroups.length;
  const groups = `Row groups average ${formatBytes(groupBytes)}`;
  const findings: [applies: boolean, advice: string][] = [
    [
      depth > 1,
      `Up to ${depth} of ${rowGroups.length} row groups share a value of ${column}, and a lookup reads them all. If queries filter on it, sort the file by it.`,
    ],
    [
      file.rowCount > 0 && column !== undefined && !file.zoneMap,
      `${column} has no bounds, so a filter on it can skip no row group.`,
    ],
    [
      rowGroups.length >= MANY_ROW_GROUPS && groupBytes < ROW_GROUP_BYTES.least,
      `${groups}. So many small ones swell the footer and compress badly: write larger ones.`,
    ],
    [groupBytes > ROW_GROUP_BYTES.most, `${groups}, which is the least that a query can skip: write smaller ones.`],
    [
      file.sizeBytes > MiB && file.columns.every(({ codecs }) => codecs.includes('UNCOMPRESSED')),
      'The file is not compressed. Write it with zstd.',
    ],
  ];
  return findings.filter(([applies]) => applies).map(([, advice]) => advice);
}
