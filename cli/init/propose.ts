import { REST_FIELD, type Field } from '../../core/columns/types.ts';
import type { Row } from '../../core/columns/values.ts';
import { formatTerm } from '../../core/config/table-terms.ts';
import type { Pipeline } from '../../core/pipeline/pipeline.ts';
import type { Sample } from '../../core/pipeline/sample.ts';
import { DAY_MS } from '../../core/units.ts';
import { likelyUnit } from '../../core/pipeline/time-units.ts';

export interface Proposal {
  columnCount: number;
  /** The fields to declare. */
  guessed: readonly Field[];
  partitionBy: string[];
  sortBy: string[];
}

/** Applied to names in snake case. */
const TIME_NAME =
  /(^|[_@])(ts|time|timestamp|datetime|date|epoch|at|created|updated|modified)(_(s|ms|us|ns|millis|utc))?$/;
/** A record's own time, as against the other times that it may mention. */
const EVENT_TIME_NAME = /^[_@]?(ts|time|timestamp|(event|created|occurred)(_.*)?)$/;
/** Daily partitions over more than this would be too many. */
const MOST_DAYS = 3 * 365;
const MICROS_PER_DAY = DAY_MS * 1000;

export function propose({ input, rows }: Sample, format: Pipeline['format']): Proposal {
  const fields = input.filter(({ name }) => name !== REST_FIELD.name).map((field) => asTimeIfLikely(field, rows));
  // A type that comes from a writer's schema follows that schema as it widens. Once declared, it would not.
  const isAllGuessed = format.definition.schemaless?.(format.options);
  const guessed = fields.filter((field) => isAllGuessed || !input.includes(field));
  const columns = { columnCount: fields.length, guessed };
  const times = fields.filter(({ type }) => ['timestamp', 'timestamp_ntz', 'date'].includes(type.kind));
  const rank = ({ name }: Field): number =>
    Number(EVENT_TIME_NAME.test(snakeCase(name))) + 2 * Number(rows.every((row) => row[name] !== null));
  const [time] = times.toSorted((a, b) => rank(b) - rank(a));
  if (!time) return { ...columns, partitionBy: [], sortBy: [] };
  const asSampled = input.find(({ name }) => name === time.name)!;
  const kind = daysSpanned(asSampled, rows) > MOST_DAYS ? 'year' : 'day';
  return {
    ...columns,
    partitionBy: [formatTerm({ column: time.name, transform: { kind } })],
    sortBy: [formatTerm({ column: time.name, transform: { kind: 'identity' } })],
  };
}

/** A number is taken for a time only if its name says so and every value agrees on the unit. */
function asTimeIfLikely(field: Field, rows: readonly Row[]): Field {
  if (field.type.kind !== 'long' || !TIME_NAME.test(snakeCase(field.name))) return field;
  const [unit, ...others] = new Set(numbersOf(field, rows).map(likelyUnit));
  return unit && others.length === 0 ? { ...field, type: { kind: 'timestamp', unit } } : field;
}

function daysSpanned(field: Field, rows: readonly Row[]): number {
  if (field.type.kind === 'long') return 0;
  const sorted = numbersOf(field, rows).sort((a, b) => a - b);
  // Between the quartiles, so that one wrong clock does not count.
  const span = 2 * (sorted[Math.floor(sorted.length * 0.75)] - sorted[sorted.length >> 2]);
  return field.type.kind === 'date' ? span : span / MICROS_PER_DAY;
}

function numbersOf({ name }: Field, rows: readonly Row[]): number[] {
  return rows.flatMap((row) => (row[name] === null ? [] : [Number(row[name])]));
}

function snakeCase(name: string): string {
  return name.replace(/(?<=[a-z])(?=[A-Z])|[ -]/g, '_').toLowerCase();
}
