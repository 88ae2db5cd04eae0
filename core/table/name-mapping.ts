import { z } from 'zod';
import { childrenOf, withChildren, type Field } from '../columns/types.ts';
import { VarveError } from '../errors.ts';

interface MappedField {
  'field-id'?: number | null;
  names: string[];
  fields?: MappedField[] | null;
}

const mappedFields: z.ZodType<MappedField[]> = z.lazy(() =>
  z.array(z.object({ 'field-id': z.int().nullish(), names: z.array(z.string()), fields: mappedFields.nullish() })),
);

/** Gives ids to the fields of a file that has none, by the table property `schema.name-mapping.default`. */
export function withMappedIds(fields: readonly Field[], nameMapping: string): Field[] {
  return mapFields(fields, parseNameMapping(nameMapping));
}

/** The mapping with each field's present name added, so that files without ids can fill new and renamed columns. */
export function extendNameMapping(nameMapping: string, fields: readonly Field[]): string {
  return JSON.stringify(extended(parseNameMapping(nameMapping), fields));
}

/** A name stays with the field that first had it. Handing it on would move the files' values to another column. */
function extended(mapping: readonly MappedField[], fields: readonly Field[]): MappedField[] {
  const taken = new Set(mapping.flatMap(({ names }) => names));
  const present = fields.flatMap(({ id, name, type }) => {
    const mapped = mapping.find((known) => known['field-id'] === id);
    const names = [...(mapped?.names ?? []), ...(taken.has(name) ? [] : [name])];
    const children = extended(mapped?.fields ?? [], childrenOf(type));
    return names.length > 0 ? { 'field-id': id, names, ...(children.length > 0 && { fields: children }) } : [];
  });
  // Older snapshots still have the columns that were dropped.
  return [...present, ...mapping.filter((known) => !fields.some(({ id }) => id === known['field-id']))];
}

function parseNameMapping(text: string): MappedField[] {
  try {
    return mappedFields.parse(JSON.parse(text));
  } catch (cause) {
    throw new VarveError('unreadable', 'the table property schema.name-mapping.default is not a name mapping', {
      fix: 'set it to a JSON list such as [{"field-id": 1, "names": ["id"]}]',
      cause,
    });
  }
}

function mapFields(fields: readonly Field[], mapping: readonly MappedField[]): Field[] {
  return fields.map((field) => {
    const mapped = mapping.find(({ names }) => names.includes(field.name));
    const children = mapFields(childrenOf(field.type), mapped?.fields ?? []);
    return { ...field, id: mapped?.['field-id'] ?? undefined, type: withChildren(field.type, children) };
  });
}
