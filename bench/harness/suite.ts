import type { Bench } from './bench.ts';

export interface Suite {
  description: string;
  /** A name may have parts, as `backfill/clicks` does, and each part selects it. */
  cases: Record<string, Case>;
}

/** Makes or finds its inputs, and returns the step that measures. */
export type Case = (bench: Bench) => Promise<Measure>;

/** Throws if a result is wrong. */
export type Measure = () => Promise<Row[]>;

/** Cells by heading. Rows with the same headings go into one table. */
export type Row = Record<string, string | number>;

export function casesOf<T>(
  items: Record<string, T>,
  prepare: (bench: Bench, item: T, name: string) => Promise<Measure>,
): Record<string, Case> {
  return Object.fromEntries(Object.entries(items).map(([name, item]) => [name, (bench) => prepare(bench, item, name)]));
}
