import type { Column, ColumnBatch, StructColumn } from '../../columns/batch.ts';
import type { Field } from '../../columns/types.ts';
import { chooseFrom } from '../../config/suggest.ts';
import { VarveError } from '../../errors.ts';
import { allFields, type FieldPlace } from '../schema.ts';
import { findSource } from '../sort-keys.ts';

export interface Chosen {
  /** Those that were asked for. A member of a struct is named by its whole path. */
  fields: readonly Field[];
  /** The top-level columns that hold them, and those that are only tested. */
  readFields: readonly Field[];
  /** From a batch of `readFields` to one of `fields`. */
  select(batch: ColumnBatch): ColumnBatch;
}

export function chooseColumns(
  all: readonly Field[],
  names: readonly string[] | undefined,
  tested: ReadonlySet<string> = new Set(),
): Chosen {
  const fields = names ? fieldsNamed(all, names) : all;
  const tops = new Set(fields.map(({ id }) => findSource(all, id!).indexes[0]));
  const readFields = all.filter(({ name }, index) => tops.has(index) || tested.has(name));
  const ways = fields.map(({ id }) => findSource(readFields, id!).indexes);
  const columnAt = ({ columns }: ColumnBatch, [top, ...below]: readonly number[]): Column =>
    below.reduce((parent, index) => (parent as StructColumn).children[index], columns[top]);
  return {
    fields,
    readFields,
    select: (batch) => ({ fields, length: batch.length, columns: ways.map((way) => columnAt(batch, way)) }),
  };
}

function fieldsNamed(all: readonly Field[], names: readonly string[]): Field[] {
  const places = allFields(all).filter(({ repeated }) => !repeated);
  return [...new Set(names.map((name) => placeNamed(places, name)))].map(({ field, path }) =>
    all.includes(field) ? field : { ...field, name: path, required: false },
  );
}

/** Names ignore case, as they do in conditions. */
function placeNamed(places: readonly FieldPlace[], name: string): FieldPlace {
  const near = places.filter(({ path }) => path.toLowerCase() === name.toLowerCase());
  const place = near.length === 1 ? near[0] : near.find(({ path }) => path === name);
  if (place) return place;
  const known = places.map(({ path }) => path);
  throw new VarveError('config', `there is no column "${name}"`, { fix: chooseFrom(name, known) });
}
