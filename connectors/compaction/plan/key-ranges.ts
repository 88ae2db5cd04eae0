import type { Scalar } from '../../../core/columns/values.ts';
import { sumOf } from '../../../core/sum.ts';
import { compareScalars } from '../../../core/table/bounds.ts';
import type { SortKey } from '../../../core/table/layout.ts';
import type { KeyRange } from '../execute/types.ts';
import { axisOf, shareBefore } from './axis.ts';
import type { Bounds } from './key-spans.ts';
import { bytesOf } from './measures.ts';

const BISECTIONS = 40;
/** A cut moves to the start of a row group if that shifts no more than this share of a part. */
const SNAP_SHARE = 0.1;

/** A file or a row group, with its bounds on the first sort key. */
export interface Block {
  bounds: Bounds;
  sizeBytes: number;
}

/** Values of the first sort key that part the blocks' bytes about evenly. Fewer where the bounds tell too little. */
export function evenCuts(blocks: readonly Block[], partCount: number): Scalar[] {
  const axis = axisOf(blocks.map((block) => block.bounds));
  if (!axis) return [];
  const placed = blocks.map(({ bounds, sizeBytes }) => ({ ...axis.spanOf(bounds), lower: bounds.lower, sizeBytes }));
  const partBytes = bytesOf(blocks) / partCount;
  const bytesBefore = (place: number): number => sumOf(placed, (block) => block.sizeBytes * shareBefore(block, place));
  const cuts = Array.from({ length: partCount - 1 }, (_, index) => {
    const wantedBytes = (index + 1) * partBytes;
    const place = bisect((at) => bytesBefore(at) < wantedBytes);
    // A row group that a cut passes through is read by both parts.
    const nearest = placed.reduce((a, b) => (Math.abs(b.low - place) < Math.abs(a.low - place) ? b : a));
    const isNear = Math.abs(bytesBefore(nearest.low) - wantedBytes) <= partBytes * SNAP_SHARE;
    return isNear && nearest.lower !== undefined ? nearest.lower : axis.valueAt(place);
  });
  return cuts.filter((cut) => compareScalars(cut, axis.least) > 0 && compareScalars(cut, axis.greatest) <= 0);
}

/** Ranges that cover every key once, in sort order. The cuts may come in any order, and may repeat. */
export function rangesBetween(cuts: readonly Scalar[], { descending }: SortKey): KeyRange[] {
  const ascending = cuts
    .toSorted(compareScalars)
    .filter((cut, index, sorted) => index === 0 || compareScalars(sorted[index - 1], cut) !== 0);
  const edges = descending ? ascending.toReversed() : ascending;
  return [undefined, ...edges].map((from, index) => ({ from, to: edges.at(index) }));
}

/** False only when the bounds prove that no row is in the range. */
export function mayTouch({ lower, upper, blanks }: Bounds, { from, to }: KeyRange, { descending }: SortKey): boolean {
  // Writers need not count NaNs, which lie outside the bounds, and only a number can be one.
  if (blanks !== 'none' || lower === undefined || upper === undefined || typeof lower === 'number') return true;
  const [first, last, sign] = descending ? [upper, lower, -1] : [lower, upper, 1];
  const endsBefore = from !== undefined && sign * compareScalars(last, from) < 0;
  const startsAfter = to !== undefined && sign * compareScalars(first, to) >= 0;
  return !endsBefore && !startsAfter;
}

function bisect(isBefore: (place: number) => boolean): number {
  let [low, high] = [0, 1];
  for (let step = 0; step < BISECTIONS; step++) {
    const middle = (low + high) / 2;
    if (isBefore(middle)) low = middle;
    else high = middle;
  }
  return high;
}
