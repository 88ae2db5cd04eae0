import type { CompiledExpression } from '../../expression/compile.ts';
import { judge } from '../../expression/judge.ts';
import { sumOf } from '../../sum.ts';
import { compareScalars } from '../bounds.ts';
import { liveFilesOf, type LiveFile } from '../live-files.ts';
import { liveCount } from '../manifests/manifest-list.ts';
import type { ManifestStore } from '../manifests/manifest-store.ts';
import type { MetricIds } from '../manifests/metrics.ts';
import type { Snapshot, TableState } from '../state.ts';
import { count, type ScanReport } from './report.ts';
import { amountOfFile } from './sizes.ts';
import type { TableBounds } from './table-bounds.ts';

export interface FileSearch {
  state: TableState;
  snapshot: Snapshot | undefined;
  bounds: TableBounds;
  condition: CompiledExpression | undefined;
  /** Of the columns that the condition reads. */
  metricIds: MetricIds;
  report: ScanReport;
}

/** The files that the table's metadata cannot rule out, oldest first. */
export async function filesThatMayMatch(store: ManifestStore, search: FileSearch): Promise<LiveFile[]> {
  const { state, snapshot, bounds, condition, metricIds, report } = search;
  const { manifests } = await store.listOf(snapshot);
  const { wanted = [], unwanted = [] } = Object.groupBy(manifests, (manifest) => {
    const isRuledOut =
      condition && manifest.content === 'data' && judge(condition, bounds.ofManifest(manifest)) === 'none';
    return isRuledOut ? 'unwanted' : 'wanted';
  });
  const entries = await store.readLive(state, wanted, metricIds);
  report.manifests = { total: manifests.length, read: wanted.length };
  if (unwanted.length > 0) {
    // Only the summary knows the size of files whose manifests are not read.
    const unseenBytes = Number(snapshot!.summary['total-files-size']) - sumOf(entries, ({ file }) => file.sizeBytes);
    count(report.skipped.partitions, {
      files: sumOf(unwanted, liveCount),
      rows: sumOf(unwanted, ({ rows }) => rows.added + rows.existing),
      bytes: unseenBytes > 0 ? unseenBytes : 0,
    });
  }

  const files = liveFilesOf(entries).filter(({ file }) => {
    if (!condition || judge(condition, bounds.ofFile(file)) !== 'none') return true;
    const step = judge(condition, bounds.ofPartition(file)) === 'none' ? 'partitions' : 'fileBounds';
    count(report.skipped[step], amountOfFile(file));
    return false;
  });
  // Within a commit, names put time partitions in order.
  return files.sort((a, b) => a.sequenceNumber - b.sequenceNumber || compareScalars(a.file.location, b.file.location));
}
