import { childrenOf, withChildren, type Field } from '../../../core/columns/types.ts';

/** Names from the top. A name may itself hold a dot, so this is not the same as a dotted path. */
export type FieldPath = readonly string[];

/** The way to the field with this dotted path, if there is one. */
export function findPath(fields: readonly Field[], dotted: string): FieldPath | undefined {
  for (const { name, type } of fields) {
    if (dotted === name) return [name];
    const below = dotted.startsWith(`${name}.`) && findPath(childrenOf(type), dotted.slice(name.length + 1));
    if (below) return [name, ...below];
  }
  return undefined;
}

/** Each field on the way, the last being the one that the path names. Shorter than the path if that is missing. */
export function fieldsAlong(fields: readonly Field[], [name, ...below]: FieldPath): Field[] {
  const field = fields.find((each) => each.name === name);
  return field ? [field, ...fieldsAlong(childrenOf(field.type), below)] : [];
}

/** Edits the children of the field at `parent`, or the top level. A struct that is left empty goes too. */
export function editChildren(
  fields: readonly Field[],
  [name, ...below]: FieldPath,
  edit: (children: readonly Field[]) => readonly Field[],
): readonly Field[] {
  if (name === undefined) return edit(fields);
  return fields.flatMap((field) => {
    if (field.name !== name || childrenOf(field.type).length === 0) return [field];
    const children = editChildren(childrenOf(field.type), below, edit);
    return children.length > 0 ? [{ ...field, type: withChildren(field.type, children) }] : [];
  });
}

/** Puts what `edit` returns in the field's place. Changes nothing if there is no such field. */
export function editField(
  fields: readonly Field[],
  path: FieldPath,
  edit: (field: Field) => Field | undefined,
): readonly Field[] {
  return editChildren(fields, path.slice(0, -1), (children) =>
    children.flatMap((field) => (field.name === path.at(-1) ? (edit(field) ?? []) : field)),
  );
}
