import { formatType, type DataType, type Field } from '../../core/columns/types.ts';
import { formatTerm, type PartitionTerm } from '../../core/config/table-terms.ts';
import { VarveError } from '../../core/errors.ts';
import { columnsInNames } from '../../core/table/folder/hive.ts';
import type { TableLayout, Transform } from '../../core/table/layout.ts';
import { allFields } from '../../core/table/schema.ts';

const LEVELS: Record<Transform['kind'], readonly string[]> = {
  year: ['year'],
  month: ['year', 'month'],
  day: ['day'],
  hour: ['day', 'hour'],
  bucket: ['bucket'],
  truncate: ['trunc'],
  identity: ['part'],
  void: ['null'],
};
/** Readers disagree on how any other type is spelled in a folder's name. */
const SPELLED_ALIKE = new Set<DataType['kind']>(['string', 'int', 'long', 'date', 'boolean', 'uuid']);
/** Readers pass over a folder that starts with a dot or an underscore, and not all of them unescape keys. */
const PLAIN_KEY = /^[\p{L}\p{N}][\p{L}\p{N}_-]{0,49}$/u;
const LONGEST_STEM = 40;

/** For each term, the keys of its folders. A key is a column's name only where the folder stands in for that column. */
export function chooseKeys(fields: readonly Field[], terms: readonly PartitionTerm[]): string[][] {
  const taken = new Set(fields.map(({ name }) => name.toLowerCase()));
  const take = (wanted: string, fallback: string): string => {
    let key = wanted;
    for (let number = 1; taken.has(key.toLowerCase()); number++) key = number > 1 ? `${fallback}_${number}` : fallback;
    taken.add(key.toLowerCase());
    return key;
  };
  const standsIn = ({ column, transform }: PartitionTerm): boolean =>
    transform.kind === 'identity' && PLAIN_KEY.test(column);
  if (fields.every(({ name }) => terms.some((term) => standsIn(term) && term.column === name)))
    throw new VarveError('config', 'every column is a partition column, which leaves the files none', {
      fix: 'partition by fewer columns',
    });

  return terms.map((term) => {
    checkSpelling(fields, term);
    if (standsIn(term)) return [term.column];
    const stem = (term.column.match(/[\p{L}\p{N}]+/gu)?.join('_') ?? 'column').slice(0, LONGEST_STEM);
    return LEVELS[term.transform.kind].map((level) => {
      const full = `${stem}_${level}`;
      if (term.transform.kind === 'identity') return take(stem, full);
      return take(isTime(term.transform) ? level : full, full);
    });
  });
}

/** The keys that stand for no column. */
export function derivedKeys(layout: TableLayout): string[] {
  const columns = new Set(columnsInNames(layout).map(({ field }) => field.name));
  return layout.folder?.keys.flat().filter((key) => !columns.has(key)) ?? [];
}

export function isTime({ kind }: Transform): boolean {
  return kind === 'year' || kind === 'month' || kind === 'day' || kind === 'hour';
}

export function checkSpelling(fields: readonly Field[], term: PartitionTerm): void {
  const type = allFields(fields).find(({ path }) => path === term.column)?.field.type;
  const showsValues = term.transform.kind === 'identity' || term.transform.kind === 'truncate';
  if (!type || !showsValues || SPELLED_ALIKE.has(type.kind)) return;
  throw new VarveError('config', `cannot name folders by ${formatTerm(term)}: ${term.column} is ${formatType(type)}`, {
    fix: 'partition by text, a whole number or a date, or use day(), hour() or bucket()',
  });
}
