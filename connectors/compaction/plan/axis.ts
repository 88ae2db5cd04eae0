import type { Scalar } from '../../../core/columns/values.ts';
import { compareScalars } from '../../../core/table/bounds.ts';
import type { Bounds } from './key-spans.ts';
import type { Span } from './policy.ts';

/** Lays values out from 0 to 1, ascending: numbers and times to scale, and anything else by rank. */
export interface Axis {
  least: Scalar;
  greatest: Scalar;
  /** An unknown bound reaches the end of the axis. */
  spanOf(bounds: Bounds): Span;
  /** A value at about that place. */
  valueAt(place: number): Scalar;
}

/** Undefined when no bound is known. */
export function axisOf(allBounds: readonly Bounds[]): Axis | undefined {
  const values = allBounds
    .flatMap(({ lower, upper }) => [lower, upper])
    .filter((value) => value !== undefined)
    .sort(compareScalars)
    .filter((value, index, sorted) => index === 0 || compareScalars(sorted[index - 1], value) !== 0);
  if (values.length === 0) return undefined;
  const [least, greatest] = [values[0], values[values.length - 1]];
  const isNumeric = typeof least === 'number' || typeof least === 'bigint';
  const width = isNumeric ? Number(greatest) - Number(least) : NaN;
  const { placeOf, valueAt } = width > 0 && Number.isFinite(width) ? toScale(values, width) : byRank(values);
  return {
    least,
    greatest,
    valueAt,
    spanOf: ({ lower, upper }) => ({
      low: lower === undefined ? 0 : placeOf(lower),
      high: upper === undefined ? 1 : placeOf(upper),
    }),
  };
}

/** How much of a span lies before `place`, if its rows are spread evenly. */
export function shareBefore({ low, high }: Span, place: number): number {
  if (place <= low) return 0;
  return place >= high ? 1 : (place - low) / (high - low);
}

interface Scale {
  placeOf(value: Scalar): number;
  valueAt(place: number): Scalar;
}

function toScale(values: readonly Scalar[], width: number): Scale {
  const start = Number(values[0]);
  const isWhole = values.every((value) => Number.isInteger(Number(value)));
  return {
    placeOf: (value) => (Number(value) - start) / width,
    valueAt(place) {
      const value = start + place * width;
      if (typeof values[0] === 'bigint') return BigInt(Math.round(value));
      return isWhole ? Math.round(value) : Math.fround(value);
    },
  };
}

function byRank(values: readonly Scalar[]): Scale {
  const lastRank = values.length - 1;
  const ranks = new Map(values.map((value, rank) => [String(value), rank]));
  return {
    placeOf: (value) => ranks.get(String(value))! / Math.max(lastRank, 1),
    valueAt: (place) => values[Math.round(place * lastRank)],
  };
}
