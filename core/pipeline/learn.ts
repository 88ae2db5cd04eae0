import { childrenOf, isPrimitive, REST_FIELD, widensTo, withChildren, type Field } from '../columns/types.ts';

export interface ExtendOptions {
  /** No field is added past this many leaf columns, except `_rest`. */
  maxColumns?: number;
  /** Names that something else gives to a column. */
  reserved?: readonly string[];
}

/**
 * The known fields, plus those of `found` that they lack, at any depth. A known type stays, unless it was inferred and
 * the found one is a legal widening. Returns `known` itself when nothing changes.
 */
export function extendFields(
  known: readonly Field[],
  found: readonly Field[],
  { maxColumns = Infinity, reserved = [] }: ExtendOptions = {},
): readonly Field[] {
  if (found.length === 0) return known;
  // Most engines ignore case, and Iceberg cannot tell a field named "a.b" from b inside a.
  const taken = new Set(
    [...pathsOf(known, []).map((path) => path.join('.')), ...reserved].map((path) => path.toLowerCase()),
  );
  let room = maxColumns - countLeaves(known);

  function extend(fields: readonly Field[], candidates: readonly Field[], prefix: string): readonly Field[] {
    const byName = new Map(fields.map((field) => [field.name, field]));
    for (const candidate of candidates) {
      const field = byName.get(candidate.name);
      const path = prefix + candidate.name;
      const result = field ? merge(field, candidate, path) : admit(candidate, path);
      if (result) byName.set(candidate.name, result);
    }
    const extended = [...byName.values()];
    return extended.every((field, index) => field === fields[index]) ? fields : extended;
  }

  function merge(field: Field, candidate: Field, path: string): Field {
    if (field.inferred && widensTo(field.type, candidate.type)) return { ...field, type: candidate.type };
    if (field.type.kind !== candidate.type.kind || isPrimitive(field.type)) return field;
    const before = childrenOf(field.type);
    const after = extend(before, childrenOf(candidate.type), `${path}.`);
    return after === before ? field : { ...field, type: withChildren(field.type, after) };
  }

  function admit(candidate: Field, path: string): Field | undefined {
    if (candidate.name === '' || taken.has(path.toLowerCase())) return undefined;
    const admitted = isPrimitive(candidate.type) ? admitLeaf(candidate, path) : admitParent(candidate, path);
    if (admitted) taken.add(path.toLowerCase());
    return admitted;
  }

  function admitLeaf(candidate: Field, path: string): Field | undefined {
    return path === REST_FIELD.name || room-- > 0 ? candidate : undefined;
  }

  function admitParent(candidate: Field, path: string): Field | undefined {
    const wanted = childrenOf(candidate.type);
    const children = extend([], wanted, `${path}.`);
    const isWhole = candidate.type.kind === 'struct' ? children.length > 0 : children.length === wanted.length;
    return isWhole ? { ...candidate, type: withChildren(candidate.type, children) } : undefined;
  }

  return extend(known, found, '');
}

/** Adds `_rest` if some of `found` has no field, so that its values still have a place. */
export function withRestIfNeeded(fields: readonly Field[], found: readonly Field[]): readonly Field[] {
  if (found.length === 0) return fields;
  const paths = new Set(pathsOf(fields, []).map((path) => JSON.stringify(path)));
  const hasAll = pathsOf(found, []).every((path) => paths.has(JSON.stringify(path)));
  return hasAll ? fields : extendFields(fields, [REST_FIELD]);
}

/** Joins two guesses from different records, before either is stored: whole numbers and fractions make a double. */
export function mergeGuesses(first: readonly Field[], second: readonly Field[]): readonly Field[] {
  const merged = new Map(first.map((field) => [field.name, field]));
  for (const guess of second) {
    const field = merged.get(guess.name);
    if (!field || widensTo(field.type, guess.type) || (field.type.kind === 'long' && guess.type.kind === 'double')) {
      merged.set(guess.name, guess);
    } else if (field.type.kind === guess.type.kind) {
      const children = mergeGuesses(childrenOf(field.type), childrenOf(guess.type));
      merged.set(guess.name, { ...field, type: withChildren(field.type, children) });
    }
  }
  return [...merged.values()];
}

/** A field that records merely happen to have may be missing from the next one. Only map keys stay required. */
export function asOptional(field: Field): Field {
  const { type } = field;
  const children = childrenOf(type).map((child) =>
    type.kind === 'map' && child === type.key ? child : asOptional(child),
  );
  return { ...field, required: false, type: withChildren(type, children) };
}

/** A table's columns as input fields. A table keeps no units, json or guesses, so those come from `found`. */
export function asInput(columns: readonly Field[], found: readonly Field[]): Field[] {
  const foundByName = new Map(found.map((field) => [field.name, field]));
  return columns.map(({ name, type, required }) => {
    const match = foundByName.get(name);
    const isRicher =
      match &&
      (match.type.kind === 'json' ? type.kind === 'string' : 'unit' in match.type && match.type.kind === type.kind);
    const own = isRicher
      ? match.type
      : withChildren(type, asInput(childrenOf(type), match ? childrenOf(match.type) : []));
    return { name, type: own, required, ...(match?.inferred && { inferred: true }) };
  });
}

export function withoutIds({ id: _id, ...field }: Field): Field {
  return { ...field, type: withChildren(field.type, childrenOf(field.type).map(withoutIds)) };
}

export function countLeaves(fields: readonly Field[]): number {
  return fields.reduce((sum, { type }) => sum + (isPrimitive(type) ? 1 : countLeaves(childrenOf(type))), 0);
}

function pathsOf(fields: readonly Field[], parent: readonly string[]): string[][] {
  return fields.flatMap(({ name, type }) => [[...parent, name], ...pathsOf(childrenOf(type), [...parent, name])]);
}
