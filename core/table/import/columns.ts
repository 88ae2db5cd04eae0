import { parseScalar } from '../../columns/parse/text-writers.ts';
import { childrenOf, withChildren, type DataType, type Field } from '../../columns/types.ts';
import { VarveError } from '../../errors.ts';
import { withMappedIds } from '../name-mapping.ts';
import { NAME_MAPPING } from '../properties.ts';
import { allFields, highestFieldId, reconcileFields } from '../schema.ts';
import type { TableState } from '../state.ts';
import type { SurveyedFile } from './survey.ts';

export const COPY_INSTEAD = 'copy such files with a file source and `format: parquet`';

const GUESSES: readonly [DataType, RegExp][] = [
  [{ kind: 'int' }, /^(0|-?[1-9]\d*)$/],
  [{ kind: 'long' }, /^(0|-?[1-9]\d*)$/],
  [{ kind: 'date' }, /^\d{4}-\d\d-\d\d$/],
];
/** Only under these is a leading zero mere padding. In a postcode, it is part of the value. */
const CALENDAR_KEY = /^(year|month|day|hour|minute)$/i;

/** The table's columns, added to and widened until they hold every file's, and those that only folder names hold. */
export function mergeColumns(state: TableState, files: readonly SurveyedFile[]): readonly Field[] {
  let { fields } = state.layout();
  const take = (wanted: readonly Field[], place: string): void => {
    const lastId = Math.max(state.lastColumnId, highestFieldId(fields));
    const merged = reconcileFields(fields, relaxed(wanted, fields), lastId);
    const [difference] = merged.differences;
    if (difference !== undefined) {
      const cause = difference
        .replace('the pipeline', 'this file')
        .replace('the table', 'the table or an earlier file');
      throw new VarveError('config', `cannot import ${place}: ${cause}`, { fix: `move it away, or ${COPY_INSTEAD}` });
    }
    fields = merged.fields;
  };
  const examples = Map.groupBy(files, (file) => file.fields);
  for (const [stored, [{ location }]] of examples) take(stored, location);

  for (const [key, holders] of folderColumns(files)) {
    if (fields.some(({ name }) => name === key)) continue;
    const type = guessType(key, new Set(holders.flatMap((file) => file.folderValues.get(key) || [])));
    take([...fields, { name: key, type, required: false }], holders[0].location);
  }
  for (const [stored, [{ location }]] of examples) checkIds(state, stored, fields, location);
  return fields;
}

/** Spark, for one, takes nanoseconds for microseconds, and says nothing. */
export function refuseUnusual({ location, unusualColumn }: SurveyedFile): void {
  if (unusualColumn === undefined) return;
  const cause = `other engines would misread ${unusualColumn}, as Iceberg has no times in that unit, unsigned numbers or half floats`;
  throw new VarveError('config', `cannot import ${location}: ${cause}`, {
    fix: `${COPY_INSTEAD}, or add --allow-unusual-types if your readers take them`,
  });
}

/** The keys on a file's path for which it has no column. Where it has one, its own values count. */
export function keysOnlyInNames({ folderValues, fields }: SurveyedFile): string[] {
  const isColumn = (key: string): boolean => fields.some(({ name }) => name.toLowerCase() === key.toLowerCase());
  return [...folderValues.keys()].filter((key) => !isColumn(key));
}

function folderColumns(files: readonly SurveyedFile[]): Map<string, SurveyedFile[]> {
  const holders = new Map<string, SurveyedFile[]>();
  for (const file of files) {
    for (const key of keysOnlyInNames(file)) (holders.get(key) ?? holders.set(key, []).get(key)!).push(file);
  }
  return holders;
}

function guessType(key: string, texts: ReadonlySet<string>): DataType {
  const unpadded = [...texts].map((text) => (CALENDAR_KEY.test(key) ? text.replace(/^0(?=\d$)/, '') : text));
  const fits = ([type, pattern]: (typeof GUESSES)[number]): boolean =>
    unpadded.length > 0 && unpadded.every((text) => pattern.test(text) && 'value' in parseScalar(text, type));
  return GUESSES.find(fits)?.[0] ?? { kind: 'string' };
}

/** A later file or record may lack a value, so only what the table already requires stays required. */
function relaxed(fields: readonly Field[], known: readonly Field[], parent?: DataType): Field[] {
  return fields.map(({ name, type, required }) => {
    const twin = known.find((field) => field.name === name);
    const isKey = parent?.kind === 'map' && name === 'key';
    const children = relaxed(childrenOf(type), twin ? childrenOf(twin.type) : [], type);
    return { name, type: withChildren(type, children), required: isKey || (required && twin?.required === true) };
  });
}

/** Readers go by a file's own field ids if it has any, and otherwise by every name that a column has ever had. */
function checkIds(state: TableState, stored: readonly Field[], fields: readonly Field[], location: string): void {
  const hasIds = allFields(stored).some(({ field }) => field.id !== undefined);
  const read = hasIds ? stored : withMappedIds(stored, state.properties[NAME_MAPPING] ?? '[]');
  const ids = new Map(allFields(fields).map(({ path, field }) => [path, field.id]));
  const wrong = allFields(read).find(
    ({ path, field }) => (hasIds || field.id !== undefined) && field.id !== ids.get(path),
  );
  if (!wrong) return;
  const cause = hasIds
    ? `its column ${wrong.path} has the field id ${wrong.field.id ?? 'none'}, and the table's has ${ids.get(wrong.path)}`
    : `its column ${wrong.path} was dropped, renamed or retyped in the table`;
  throw new VarveError('config', `cannot import ${location}: ${cause}`, { fix: COPY_INSTEAD });
}
