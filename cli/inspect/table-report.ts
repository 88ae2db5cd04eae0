import { readRowGroups } from '../../connectors/compaction/footers.ts';
import { keySpansOf, typedKeysOf, type TypedKey } from '../../connectors/compaction/plan/key-spans.ts';
import { bytesOf, overlapCounts } from '../../connectors/compaction/plan/measures.ts';
import { claimsOrder, partitionsOf, type Partition } from '../../connectors/compaction/plan/partitions.ts';
import { surveyTable, type Survey } from '../../connectors/compaction/survey.ts';
import { isPrimitive } from '../../core/columns/types.ts';
import { formatTerm } from '../../core/config/table-terms.ts';
import { sumOf } from '../../core/sum.ts';
import type { TableLayout } from '../../core/table/layout.ts';
import { partitionKey } from '../../core/table/partitioning.ts';
import { allFields } from '../../core/table/schema.ts';
import type { SinkTable } from '../../core/table/table-sink.ts';
import { termsOf } from '../../core/table/terms.ts';
import { adviseOnTable, type Evidence } from './advice.ts';
import { keyOfColumn, noSuchColumn } from './columns.ts';
import { sizeHistogram, type Bin } from './histograms.ts';
import { measureOverlap, type Overlap } from './overlap.ts';
import type { ZoneMap } from './zone-map.ts';

/** For judging the second sort column. */
const SAMPLE = { mostFiles: 16, leastRowGroups: 4 };

export interface TableReport {
  kind: 'table';
  name: string;
  location: string;
  snapshotCount: number;
  partitionBy: string[];
  sortBy: string[];
  /** Rows that delete files remove are counted too. */
  rowCount: number;
  sizeBytes: number;
  fileCount: number;
  partitionCount: number;
  targetFileBytes: number;
  filesWithDeletes: number;
  filesInOldSpecs: number;
  filesWithoutOrder: number;
  sizeHistogram: Bin[];
  /** Undefined for an empty table, and for an unsorted one unless a column is named. */
  overlap: Overlap | undefined;
  zoneMap: ZoneMap | undefined;
  advice: string[];
}

export interface TableView {
  /** In place of the sort key. */
  column?: string;
  /** Maps row groups in place of files, which takes reading every footer. */
  rowGroups?: boolean;
  /** How the advice spells the command that compacts this table. */
  compact?: string;
}

/** Of the table as last loaded. */
export async function reportOnTable({ name, table, settings }: SinkTable, view: TableView = {}): Promise<TableReport> {
  const layout = table.layout();
  const measured = view.column === undefined ? layout : sortedByColumn(layout, view.column);
  const keys = [...layout.order.keys, ...measured.order.keys];
  const survey = await surveyTable(table, { ...layout, order: { ...layout.order, keys } });
  const files = survey.files.map(({ file }) => file);
  const { partitionBy, sortBy } = termsOf(layout);
  const partitions = partitionsOf(survey.files, layout);
  const facts = {
    kind: 'table' as const,
    name,
    location: survey.state.location,
    snapshotCount: survey.state.snapshots.length,
    partitionBy: partitionBy.map(formatTerm),
    sortBy: sortBy.map(formatTerm),
    rowCount: sumOf(files, (file) => file.rowCount),
    sizeBytes: bytesOf(files),
    fileCount: files.length,
    partitionCount: partitions.length,
    targetFileBytes: settings.fileBytes,
    filesWithDeletes: survey.files.filter(({ deletes }) => deletes.length > 0).length,
    filesInOldSpecs: files.filter(({ specId }) => specId !== layout.spec.id).length,
    filesWithoutOrder: files.filter((file) => !claimsOrder(file, layout)).length,
    sizeHistogram: sizeHistogram(files.map((file) => file.sizeBytes)),
    ...(await measureOverlap(survey, measured, view.rowGroups ? 'row group' : 'file')),
  };
  const evidence: Evidence = {
    partitions,
    busiestField: busiestFieldOf(partitions, layout, facts.partitionBy),
    secondKeyReadShare: await secondKeyReadShare(survey, typedKeysOf(layout)),
    compact: view.compact ?? 'varve compact',
  };
  return { ...facts, advice: adviseOnTable(facts, evidence) };
}

function sortedByColumn(layout: TableLayout, column: string): TableLayout {
  const usable = allFields(layout.fields).filter(({ field, repeated }) => !repeated && isPrimitive(field.type));
  const field = usable.find(({ path }) => path === column)?.field;
  if (!field)
    throw noSuchColumn(
      column,
      usable.map(({ path }) => path),
    );
  const first = layout.order.keys.at(0);
  if (first?.sourceId === field.id && first?.transform.kind === 'identity') return layout;
  // No file claims this order, so runs mean nothing under it.
  return { ...layout, order: { id: -1, keys: [keyOfColumn(field)] } };
}

function busiestFieldOf(
  partitions: readonly Partition[],
  { spec }: TableLayout,
  terms: readonly string[],
): Evidence['busiestField'] {
  const current = partitions.filter(({ specId }) => specId === spec.id);
  const valueCountOf = (index: number): number =>
    new Set(current.map(({ partition }) => partitionKey([partition[index]]))).size;
  return terms
    .map((term, index) => ({ term, valueCount: valueCountOf(index) }))
    .sort((a, b) => b.valueCount - a.valueCount)
    .at(0);
}

/** Undefined where the question does not arise: under a constant first key, the second does the ordering. */
async function secondKeyReadShare(
  { files, tableFiles }: Survey,
  keys: readonly TypedKey[],
): Promise<number | undefined> {
  if (keys.length < 2) return undefined;
  const largest = files.map(({ file }) => file).sort((a, b) => b.sizeBytes - a.sizeBytes);
  const groups = (await readRowGroups(tableFiles, largest.slice(0, SAMPLE.mostFiles), keys.slice(0, 2))).flat();
  if (groups.length < SAMPLE.leastRowGroups) return undefined;
  const [first, second] = [0, 1].map((at) => keySpansOf(groups, [keys[at]], ({ bounds }) => bounds[at]).spans);
  if (first.filter(({ low, high }) => low === high).length > groups.length / 2) return undefined;
  return sumOf(overlapCounts(second), (others) => others + 1) / groups.length ** 2;
}
