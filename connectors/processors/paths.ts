import { REST_FIELD, type DataType, type Field } from '../../core/columns/types.ts';
import { chooseFrom } from '../../core/config/suggest.ts';
import { VarveError } from '../../core/errors.ts';

export type Path = readonly string[];

/** Names ignore case, as in SQL. */
export function sameName(a: string, b: string): boolean {
  return a.toLowerCase() === b.toLowerCase();
}

export function startsWith(path: Path, start: Path): boolean {
  return start.length <= path.length && start.every((name, index) => sameName(name, path[index]));
}

export function samePath(a: Path, b: Path): boolean {
  return a.length === b.length && startsWith(a, b);
}

/** The field that `text` names, such as "geo.lat". A path passes through lists and map values: "items.sku". */
export function findPath(fields: readonly Field[], text: string, processor: string): { path: Path; field: Field } {
  const all = listPaths(fields, []);
  const found = all.find(({ path }) => sameName(path.join('.'), text));
  if (found) return found;
  const names = all.map(({ path }) => path.join('.'));
  throw new VarveError('config', `${processor}: there is no column "${text}"`, {
    fix: `${chooseFrom(text, names)} (a field that is rare must be in the schema)`,
  });
}

/** Refuses two columns of one name, which no table can hold. */
export function assertDistinct(fields: readonly Field[], processor: string, fix: string): void {
  const seen = new Set<string>();
  for (const name of listPaths(fields, []).map(({ path }) => path.join('.'))) {
    if (seen.has(name.toLowerCase()))
      throw new VarveError('config', `${processor}: two columns would be named "${name}"`, { fix });
    seen.add(name.toLowerCase());
  }
}

export function isRest(path: Path): boolean {
  return samePath(path, [REST_FIELD.name]);
}

function listPaths(fields: readonly Field[], parent: Path): { path: Path; field: Field }[] {
  return fields.flatMap((field) => {
    const path = [...parent, field.name];
    return [{ path, field }, ...listPaths(namedChildren(field.type), path)];
  });
}

function namedChildren(type: DataType): readonly Field[] {
  if (type.kind === 'list') return namedChildren(type.element.type);
  if (type.kind === 'map') return namedChildren(type.value.type);
  return type.kind === 'struct' ? type.fields : [];
}
