import type { Field } from '../../core/columns/types.ts';
import { parseFieldType } from '../../core/config/type-text.ts';

/** Rows that depend only on their number, `i`. DuckDB makes them, with the macros of bench/python/rows.py. */
export interface Dataset {
  name: string;
  /** Each column's type as a pipeline file spells it, and the SQL for its value. */
  columns: Record<string, readonly [type: string, sql: string]>;
  /** SQL for the record's text, from `i` and the columns. By default every column, in order. */
  json?: string;
}

export const START_MS: number = Date.UTC(2026, 0, 1);

/** As DuckDB's `range` takes them: a count, or a start, an end and perhaps a step. */
export type RowNumbers = number | readonly number[];

/** SQL for the rows, with their number as the column `i`. */
export function relationOf({ columns }: Dataset, numbers: RowNumbers): string {
  const values = Object.entries(columns).map(([name, [, sql]]) => `${sql} AS ${name}`);
  return `(SELECT i, ${values.join(', ')} FROM range(${numbers}) AS numbers(i))`;
}

/** Parts that follow one another. */
export function inOrder(rowCount: number, partCount: number): RowNumbers[] {
  return range(partCount).map((part) => [part, part + 1].map((edge) => Math.floor((rowCount * edge) / partCount)));
}

/** Parts that take the rows in turn, so that all overlap. */
export function interleaved(rowCount: number, partCount: number): RowNumbers[] {
  return range(partCount).map((part) => [part, rowCount, partCount]);
}

export function jsonOf({ columns, json }: Dataset): string {
  return json ?? `to_json(struct_pack(${Object.keys(columns).join(', ')}))`;
}

/** The `schema` block of a pipeline file. */
export function schemaOf({ columns }: Dataset): Record<string, string> {
  return Object.fromEntries(Object.entries(columns).map(([name, [type]]) => [name, type]));
}

export function fieldsOf({ columns }: Dataset): Field[] {
  return Object.entries(columns).map(([name, [type]]) => ({ name, ...parseFieldType(type) }));
}

/** SQL for one of the texts, by an expression that counts from 0. */
export function oneOf(texts: readonly string[], index: string): string {
  return `[${texts.map((text) => `'${text}'`).join(', ')}][1 + ${index}]`;
}

export function range(count: number): number[] {
  return Array.from({ length: count }, (_, index) => index);
}
