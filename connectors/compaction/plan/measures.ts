import { sumOf } from '../../../core/sum.ts';
import type { Candidate, Span } from './policy.ts';

/** Spans that only touch do not overlap: one key may fill several files of a run. */
function overlaps(a: Span, b: Span): boolean {
  return a.low < b.high && b.low < a.high;
}

export function inKeyOrder<T extends Span>(spans: readonly T[]): T[] {
  return spans.toSorted((a, b) => a.low - b.low || a.high - b.high);
}

/** Groups that overlap within themselves, directly or through others, and not with each other. All in key order. */
export function clustersOf<T extends Span>(spans: readonly T[]): T[][] {
  const clusters: T[][] = [];
  let reach = -Infinity;
  for (const span of inKeyOrder(spans)) {
    if (span.low >= reach) clusters.push([]);
    clusters[clusters.length - 1].push(span);
    reach = Math.max(reach, span.high);
  }
  return clusters;
}

export function spanOf(spans: readonly Span[]): Span {
  return { low: -maxOf(spans, (span) => -span.low), high: maxOf(spans, (span) => span.high) };
}

/** For each span, how many others it overlaps. */
export function overlapCounts(spans: readonly Span[]): number[] {
  const count = overlapCounter(spans);
  return spans.map((span) => count(span) - (overlaps(span, span) ? 1 : 0));
}

/** Counts how many of `spans` overlap a given span, in logarithmic time. */
export function overlapCounter(spans: readonly Span[]): (span: Span) => number {
  const lows = Float64Array.from(spans, (span) => span.low).sort();
  const highs = Float64Array.from(spans, (span) => span.high).sort();
  const points = Map.groupBy(spans.filter(isPoint), (span) => span.low);
  return (span) => {
    const started = countWhile(lows, (low) => low < span.high);
    const ended = countWhile(highs, (high) => high <= span.low);
    // An equal point has ended without having started.
    return started - ended + (isPoint(span) ? (points.get(span.low)?.length ?? 0) : 0);
  };
}

/** The most spans that share any one key. */
export function depthOf(spans: readonly Span[]): number {
  return spans.length === 0 ? 0 : maxOf(depthSteps(spans).depths, (depth) => depth);
}

/** For each span, the most spans that share any one key inside it. */
export function depthsOf(spans: readonly Span[]): number[] {
  const { depths, firstStep, lastStep } = depthSteps(spans);
  const deepest = rangeMaximum(depths);
  return spans.map((_, index) => deepest(firstStep[index], lastStep[index]));
}

/** Bytes for each candidate reached, itself included. Unlike bytes for each key, it means something for any type. */
export function densitiesOf(candidates: readonly Candidate[]): number[] {
  return overlapCounts(candidates).map((others, index) => candidates[index].sizeBytes / (others + 1));
}

/**
 * Deals candidates into at most `count` layers in which nothing overlaps, large and narrow ones first. Returns those
 * that fit in none: the cheapest ones to merge to bring the depth down to `count + 1`.
 */
export function beyondLayers(candidates: readonly Candidate[], count: number): Candidate[] {
  const layers = Array.from({ length: Math.min(count, candidates.length) }, (): Candidate[] => []);
  const densities = densitiesOf(candidates);
  return candidates
    .map((candidate, index) => ({ candidate, density: densities[index] }))
    .sort((a, b) => b.density - a.density)
    .map(({ candidate }) => candidate)
    .filter((candidate) => !layers.some((layer) => insertIfFree(layer, candidate)));
}

export function bytesOf(items: readonly { sizeBytes: number }[]): number {
  return sumOf(items, (item) => item.sizeBytes);
}

/** Spreading a long list into `Math.max` would overflow the stack. */
export function maxOf<T>(items: readonly T[], valueOf: (item: T) => number): number {
  return items.reduce((most, item) => Math.max(most, valueOf(item)), -Infinity);
}

function isPoint(span: Span): boolean {
  return span.low === span.high;
}

function insertIfFree(layer: Candidate[], candidate: Candidate): boolean {
  const slot = countWhile(layer, (other) => other.high <= candidate.low);
  if (slot < layer.length && overlaps(layer[slot], candidate)) return false;
  layer.splice(slot, 0, candidate);
  return true;
}

/** The length of the leading part that passes `test`, which must pass for no later item. */
function countWhile<T>(items: ArrayLike<T>, test: (item: T) => boolean): number {
  let low = 0;
  let high = items.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (test(items[middle])) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** At one position, spans end first, then each point comes and goes, then spans start. */
const END = 0;
const POINT = 1;
const START = 2;

/** Walks along the key, noting the depth after each span starts, and which of those steps lie inside each span. */
function depthSteps(spans: readonly Span[]): { depths: number[]; firstStep: Int32Array; lastStep: Int32Array } {
  const edges = spans.flatMap((span, index) =>
    isPoint(span)
      ? [{ at: span.low, kind: POINT, index }]
      : [
          { at: span.low, kind: START, index },
          { at: span.high, kind: END, index },
        ],
  );
  edges.sort((a, b) => a.at - b.at || a.kind - b.kind);
  const depths: number[] = [];
  const firstStep = new Int32Array(spans.length);
  const lastStep = new Int32Array(spans.length);
  let open = 0;
  for (const { kind, index } of edges) {
    if (kind !== END) firstStep[index] = depths.push(++open) - 1;
    if (kind !== START) {
      lastStep[index] = depths.length - 1;
      open--;
    }
  }
  return { depths, firstStep, lastStep };
}

/** A sparse table: level `k` holds the maximum of each window of 2^k values. */
function rangeMaximum(values: readonly number[]): (first: number, last: number) => number {
  const levels = [Int32Array.from(values)];
  for (let width = 1; width * 2 <= values.length; width *= 2) {
    const below = levels[levels.length - 1];
    levels.push(below.subarray(width).map((value, index) => Math.max(value, below[index])));
  }
  return (first, last) => {
    const level = Math.floor(Math.log2(last - first + 1));
    return Math.max(levels[level][first], levels[level][last + 1 - 2 ** level]);
  };
}
