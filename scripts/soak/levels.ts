import { median } from '../../bench/median.ts';

/** What was sampled, in order of time, and how far it may rise. */
export interface Series {
  name: string;
  unit: string;
  values: number[];
  /** The allowance is this share of the earlier level, plus `slack`. */
  share: number;
  slack: number;
}

export interface Level {
  name: string;
  unit: string;
  /** Of the first, middle and last third of the run. */
  medians: number[];
  peak: number;
  /** The most that the last median may be. */
  limit: number;
  hasLevelledOff: boolean;
}

/**
 * The first third of a run is its warm-up. A figure has levelled off if its median over the last third is within the
 * allowance above its median over the middle third. Medians look past the saw-teeth of commits and collections.
 */
export function judgeLevel({ name, unit, values, share, slack }: Series): Level {
  const boundary = (third: number): number => Math.round((values.length * third) / 3);
  const medians = [0, 1, 2].map((third) => median(values.slice(boundary(third), boundary(third + 1))));
  const limit = medians[1] * (1 + share) + slack;
  const peak = values.reduce((most, value) => Math.max(most, value), 0);
  return { name, unit, medians, peak, limit, hasLevelledOff: medians[2] <= limit };
}
