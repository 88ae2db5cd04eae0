import { maxOf } from '../../connectors/compaction/plan/measures.ts';
import { formatBytes } from '../../core/units.ts';

const SIZE_STEP = 4;

export interface Bin {
  label: string;
  fileCount: number;
}

export function sizeHistogram(sizes: readonly number[]): Bin[] {
  const bins = sizes.map((size) => Math.floor(Math.log2(Math.max(size, 1)) / Math.log2(SIZE_STEP)));
  return histogram(bins, (bin) => `${formatBytes(SIZE_STEP ** bin)} to ${formatBytes(SIZE_STEP ** (bin + 1))}`);
}

/** 1, 2, 3 to 4, 5 to 8, and so on. */
export function depthHistogram(depths: readonly number[]): Bin[] {
  const bins = depths.map((depth) => Math.ceil(Math.log2(depth)));
  return histogram(bins, (bin) => (bin < 2 ? `${2 ** bin}` : `${2 ** (bin - 1) + 1} to ${2 ** bin}`));
}

/** From the lowest bin in use to the highest, with the empty ones between. */
function histogram(bins: readonly number[], labelOf: (bin: number) => string): Bin[] {
  const members = Map.groupBy(bins, Number);
  const lowest = -maxOf(bins, (bin) => -bin);
  return Array.from({ length: maxOf(bins, Number) - lowest + 1 }, (_, index) => ({
    label: labelOf(lowest + index),
    fileCount: members.get(lowest + index)?.length ?? 0,
  }));
}
