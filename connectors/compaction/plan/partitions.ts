import { MAX_FILE_CHUNKS } from '../../../core/parquet/write/file-writer.ts';
import { countLeaves } from '../../../core/pipeline/learn.ts';
import { sumOf } from '../../../core/sum.ts';
import type { FileWithDeletes } from '../../../core/table/deletes.ts';
import type { DataFile, TableLayout } from '../../../core/table/layout.ts';
import { partitionKeyOf } from '../../../core/table/manifests/partition.ts';
import { partitionPath } from '../../../core/table/partitioning.ts';
import { fileBounds, keySpansOf, typedKeysOf, type KeySpans } from './key-spans.ts';
import { bytesOf, clustersOf, maxOf, spanOf } from './measures.ts';
import type { Candidate } from './policy.ts';

/** A data file of the current snapshot, with all that planning needs to know of it. */
export interface SurveyedFile extends FileWithDeletes {
  changedMs: number;
  /** Set where a merge wrote it. */
  run: string | undefined;
  /** Whether its rows have to be sorted. */
  isUnsorted: boolean;
}

export interface FileCandidate extends Candidate {
  files: readonly SurveyedFile[];
}

/** Files of different partition specs are never in one partition. */
export interface Partition extends Pick<DataFile, 'specId' | 'partition'>, Pick<KeySpans, 'values'> {
  candidates: readonly FileCandidate[];
}

/** Turns a table's files into what a policy sees. */
export function partitionsOf(files: readonly SurveyedFile[], layout: TableLayout): Partition[] {
  const keys = typedKeysOf(layout);
  const deletedShares = deletedSharesOf(files);
  const leafCount = countLeaves(layout.fields);
  return [...Map.groupBy(files, ({ file }) => partitionKeyOf(file)).values()].map((members) => {
    const { specId, partition } = members[0].file;
    const { spans, values } = keySpansOf(members, keys, ({ file }, key) => fileBounds(file, key));
    const singles = members.map((live, index): FileCandidate => {
      const { file, deletes, changedMs } = live;
      const deletedShare = sumOf(deletes, (deleteFile) => deletedShares.get(deleteFile.location)!);
      return {
        low: spans[index].low,
        high: spans[index].high,
        files: [live],
        fileCount: 1,
        sizeBytes: file.sizeBytes,
        // A run under an earlier order is none under this one.
        run: (claimsOrder(file, layout) && live.run) || file.location,
        changedMs,
        flaw: specId === layout.spec.id ? flawOfOrder(live) : 'oldSpec',
        deletedBytes: file.sizeBytes * Math.min(deletedShare, 1),
        isFull: (file.splitOffsets?.length ?? 0) * leafCount >= MAX_FILE_CHUNKS / 2,
      };
    });
    const runs = [...Map.groupBy(singles, (single) => single.run).values()];
    const candidates = runs.flatMap((run) => (run.length === 1 ? run : clustersOf(run).map(joined)));
    return { specId, partition, values, candidates };
  });
}

/** For people. Empty in an unpartitioned table. */
export function labelOf({ specId, partition }: Pick<DataFile, 'specId' | 'partition'>, layout: TableLayout): string {
  return specId === layout.spec.id ? partitionPath(layout, partition) : `old spec ${specId}`;
}

/** Whether a file says that it is in the table's order from end to end. */
export function claimsOrder(file: DataFile, { order }: Pick<TableLayout, 'order'>): boolean {
  return order.keys.length === 0 || file.sortOrderId === order.id;
}

function flawOfOrder({ isUnsorted }: SurveyedFile): Candidate['flaw'] {
  return isUnsorted ? 'unsorted' : undefined;
}

/** Files of one run that seem to overlap. Their rows do not, but their bounds cannot say which comes first. */
function joined(cluster: readonly FileCandidate[]): FileCandidate {
  if (cluster.length === 1) return cluster[0];
  return {
    ...cluster[0],
    ...spanOf(cluster),
    files: cluster.flatMap((candidate) => candidate.files),
    fileCount: cluster.length,
    sizeBytes: bytesOf(cluster),
    changedMs: maxOf(cluster, (candidate) => candidate.changedMs),
    deletedBytes: sumOf(cluster, (candidate) => candidate.deletedBytes),
  };
}

/** For each delete file, its rows as a share of all the rows that it applies to. */
function deletedSharesOf(files: readonly SurveyedFile[]): Map<string, number> {
  const reached = new Map<string, { deleteCount: number; rowCount: number }>();
  for (const { file, deletes } of files) {
    for (const { location, rowCount: deleteCount } of deletes) {
      reached.set(location, { deleteCount, rowCount: (reached.get(location)?.rowCount ?? 0) + file.rowCount });
    }
  }
  return new Map([...reached].map(([location, own]) => [location, own.deleteCount / Math.max(own.rowCount, 1)]));
}
