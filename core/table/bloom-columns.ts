import { formatType, isPrimitive, type Field } from '../columns/types.ts';
import { chooseFrom } from '../config/suggest.ts';
import { MissingColumnError, VarveError } from '../errors.ts';
import type { Properties } from './properties.ts';
import { allFields } from './schema.ts';

/** Iceberg's own property, before a column's name. Spark and Flink obey it too. */
const ENABLED_PREFIX = 'write.parquet.bloom-filter-enabled.column.';

/** The fields that get a bloom filter. A name that fits none is passed over, as its column may come later. */
export function bloomFieldsOf(fields: readonly Field[], names: readonly string[] = []): Set<Field> {
  const places = names.length > 0 ? allFields(fields) : [];
  return new Set(
    places.filter(({ path, field }) => names.includes(path) && takesFilter(field)).map(({ field }) => field),
  );
}

/** Throws `config` unless the name is that of a column which can have a filter. */
export function checkBloomColumn(fields: readonly Field[], name: string): void {
  const problem = problemWith(fields, name);
  if (problem) throw problem;
}

/** A message for each name that gets no filter. A table that has no columns yet gives none. */
export function unfitBloomColumns(fields: readonly Field[], names: readonly string[] = []): string[] {
  const problems = fields.length > 0 ? names.flatMap((name) => problemWith(fields, name) ?? []) : [];
  return problems.map(({ message, fix }) => `${message}; ${fix}`);
}

export function bloomColumnsIn(properties: Properties): string[] {
  return Object.entries(properties)
    .filter(([key, value]) => key.startsWith(ENABLED_PREFIX) && value.trim().toLowerCase() === 'true')
    .map(([key]) => key.slice(ENABLED_PREFIX.length));
}

/** Turns the filters of these columns on, and any others in `current` off. */
export function bloomProperties(names: readonly string[], current: Properties): Properties {
  const known = [...bloomColumnsIn(current), ...names];
  return Object.fromEntries(known.map((name) => [ENABLED_PREFIX + name, String(names.includes(name))]));
}

/** The names as they are after a change of columns. A rebuilt column has a new id, and keeps its name. */
export function followRenames(names: readonly string[], before: readonly Field[], after: readonly Field[]): string[] {
  if (names.length === 0) return [];
  const ids = new Map(allFields(before).map(({ path, field }) => [path, field.id]));
  const paths = new Map(allFields(after).map(({ path, field }) => [field.id, path]));
  return names.map((name) => paths.get(ids.get(name)) ?? name);
}

function problemWith(fields: readonly Field[], name: string): VarveError | undefined {
  const places = allFields(fields);
  const usable = places.filter(({ field }) => takesFilter(field)).map(({ path }) => path);
  if (usable.includes(name)) return undefined;
  const type = places.find(({ path }) => path === name)?.field.type;
  const cannot = `cannot keep a bloom filter for ${name}`;
  const fix = chooseFrom(name, usable);
  if (!type) return new MissingColumnError(name, `${cannot}: there is no such column`, fix);
  return new VarveError('config', `${cannot}: it is ${formatType(type)}`, { fix });
}

function takesFilter({ type }: Field): boolean {
  return isPrimitive(type) && type.kind !== 'boolean';
}
