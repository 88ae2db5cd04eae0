import { readRowGroups } from '../../connectors/compaction/footers.ts';
import { fileBounds, keySpansOf, typedKeysOf, type TypedKey } from '../../connectors/compaction/plan/key-spans.ts';
import { depthsOf, maxOf, overlapCounts } from '../../connectors/compaction/plan/measures.ts';
import { partitionsOf } from '../../connectors/compaction/plan/partitions.ts';
import type { Survey } from '../../connectors/compaction/survey.ts';
import { formatTerm } from '../../core/config/table-terms.ts';
import { baseName } from '../../core/storage/locations.ts';
import { sumOf } from '../../core/sum.ts';
import type { DataFile, TableLayout } from '../../core/table/layout.ts';
import { partitionKeyOf } from '../../core/table/manifests/partition.ts';
import { termsOf } from '../../core/table/terms.ts';
import { resultTypeOf } from '../../core/table/transforms.ts';
import { depthHistogram, type Bin } from './histograms.ts';
import { zoneMapOf, type Block, type Zone, type ZoneMap } from './zone-map.ts';

const WIDEST_COUNT = 5;

/** Files count as overlapping only within a partition, as compaction sees them. */
export interface Overlap {
  key: string;
  overlappingFileCount: number;
  depth: number;
  meanDepth: number;
  depthHistogram: Bin[];
  /** The files that overlap the most others. */
  widest: Zone[];
}

/** Along the order of `layout`, which need not be the table's own. */
export async function measureOverlap(
  survey: Survey,
  layout: TableLayout,
  unit: ZoneMap['unit'],
): Promise<{ overlap: Overlap | undefined; zoneMap: ZoneMap | undefined }> {
  const keys = typedKeysOf(layout);
  if (keys.length === 0 || survey.files.length === 0) return { overlap: undefined, zoneMap: undefined };
  const measured = partitionsOf(survey.files, layout).flatMap(({ candidates }) => {
    const [depths, counts] = [depthsOf(candidates), overlapCounts(candidates)];
    return candidates.flatMap(({ files }, at) =>
      files.map(({ file }) => ({ file, depth: depths[at], overlaps: counts[at] })),
    );
  });
  const terms = termsOf(layout).sortBy.map(({ column, transform }) => formatTerm({ column, transform }));
  const about = { column: terms[0], type: resultTypeOf(keys[0].transform, keys[0].sourceType) };
  const blocks = measured.map(({ file, overlaps }): Block => {
    const { location, rowCount, sizeBytes } = file;
    return { name: baseName(location), bounds: fileBounds(file, keys[0]), rowCount, sizeBytes, overlaps };
  });
  const fileMap = zoneMapOf(blocks, { ...about, unit: 'file' });
  const overlap = {
    key: terms.join(', '),
    overlappingFileCount: measured.filter(({ overlaps }) => overlaps > 0).length,
    depth: maxOf(measured, ({ depth }) => depth),
    meanDepth: sumOf(measured, ({ depth }) => depth) / measured.length,
    depthHistogram: depthHistogram(measured.map(({ depth }) => depth)),
    widest: (fileMap?.zones ?? [])
      .filter(({ overlaps }) => overlaps > 0)
      .sort((a, b) => b.overlaps - a.overlaps || b.high - b.low - (a.high - a.low))
      .slice(0, WIDEST_COUNT),
  };
  if (unit === 'file') return { overlap, zoneMap: fileMap };
  return { overlap, zoneMap: zoneMapOf(await rowGroupBlocks(survey, keys), { ...about, unit }) };
}

async function rowGroupBlocks({ files, tableFiles }: Survey, keys: readonly TypedKey[]): Promise<Block[]> {
  const dataFiles: DataFile[] = files.map(({ file }) => file);
  const groups = (await readRowGroups(tableFiles, dataFiles, keys)).flatMap((own, at) =>
    own.map((group, index) => ({ ...group, file: dataFiles[at], index })),
  );
  return [...Map.groupBy(groups, ({ file }) => partitionKeyOf(file)).values()].flatMap((members) => {
    const counts = overlapCounts(keySpansOf(members, keys, ({ bounds }, key) => bounds[keys.indexOf(key)]).spans);
    return members.map(({ file, index, bounds, rowCount, sizeBytes }, at) => {
      const name = `${baseName(file.location)}, row group ${index}`;
      return { name, bounds: bounds[0], rowCount, sizeBytes, overlaps: counts[at] };
    });
  });
}
