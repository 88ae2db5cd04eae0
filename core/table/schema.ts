import {
  childrenOf,
  formatType,
  isPrimitive,
  widensTo,
  withChildren,
  type DataType,
  type Field,
} from '../columns/types.ts';

export interface Reconciled {
  /** The schema to commit. With no changes, or with differences, it is the very list that was given. */
  fields: readonly Field[];
  /** In words, such as "added geo.city (string)". */
  changes: string[];
  /** What adding and widening cannot bring about. With any, there are no changes. */
  differences: string[];
}

/**
 * Makes room in a table's schema for the wanted fields, matched by name at any depth. Columns that are not wanted stay,
 * and so do those that are wider than wanted. New ids start above `lastColumnId`, so a dropped column's is never reused.
 */
export function reconcileFields(fields: readonly Field[], wanted: readonly Field[], lastColumnId: number): Reconciled {
  const work: Work = { lastColumnId, changes: [], differences: [] };
  const reconciled = reconcileStruct(fields, wanted, '', work);
  const { changes, differences } = work;
  if (differences.length > 0) return { fields, changes: [], differences };
  return { fields: changes.length > 0 ? reconciled : fields, changes, differences };
}

/** A new table's columns, with ids from 1 and types as the table holds them. */
export function assignFieldIds(fields: readonly Field[]): Field[] {
  return withNewIds(fields, { lastColumnId: 0 });
}

export interface FieldPlace {
  field: Field;
  /** Names from the top, joined by dots. */
  path: string;
  /** Whether it lies inside a list or a map. */
  repeated: boolean;
}

/** Every field at every depth, parents first. */
export function allFields(fields: readonly Field[], prefix = '', repeated = false): FieldPlace[] {
  return fields.flatMap((field) => {
    const path = prefix + field.name;
    const below = allFields(childrenOf(field.type), `${path}.`, repeated || field.type.kind !== 'struct');
    return [{ field, path, repeated }, ...below];
  });
}

export function highestFieldId(fields: readonly Field[]): number {
  return allFields(fields).reduce((highest, { field }) => Math.max(highest, field.id ?? 0), 0);
}

interface Work {
  lastColumnId: number;
  changes: string[];
  differences: string[];
}

function reconcileStruct(fields: readonly Field[], wanted: readonly Field[], prefix: string, work: Work): Field[] {
  const unmatched = new Map(wanted.map((field) => [field.name, field]));
  const result = fields.map((field) => {
    const path = prefix + field.name;
    const match = unmatched.get(field.name);
    unmatched.delete(field.name);
    if (match) return reconcileField(field, match, path, work);
    if (field.required) work.differences.push(`${path} is "not null" in the table, but the pipeline does not give it`);
    return field;
  });
  // Most engines ignore case, and cannot query a table that has both spellings.
  const spellings = new Map(fields.map(({ name }) => [name.toLowerCase(), name]));
  for (const field of unmatched.values()) {
    const twin = spellings.get(field.name.toLowerCase());
    if (twin !== undefined) work.differences.push(`${prefix}${field.name} differs from ${prefix}${twin} only by case`);
    spellings.set(field.name.toLowerCase(), field.name);
    // Rows that are already stored have no value for it.
    const [added] = withNewIds([{ ...field, required: false }], work);
    result.push(added);
    work.changes.push(`added ${prefix}${field.name} (${formatType(added.type)})`);
  }
  return result;
}

function reconcileField(field: Field, wanted: Field, path: string, work: Work): Field {
  if (field.required && !wanted.required) {
    work.differences.push(`${path} is "not null" in the table, but may be null in the pipeline`);
  }
  return { ...field, type: reconcileType(field.type, storedType(wanted.type), path, work) };
}

function reconcileType(type: DataType, wanted: DataType, path: string, work: Work): DataType {
  if (type.kind === 'struct' && wanted.kind === 'struct') {
    return { kind: 'struct', fields: reconcileStruct(type.fields, wanted.fields, `${path}.`, work) };
  }
  if (type.kind === 'list' && wanted.kind === 'list') {
    return { kind: 'list', element: reconcileField(type.element, wanted.element, `${path}.element`, work) };
  }
  if (type.kind === 'map' && wanted.kind === 'map') {
    const changesBefore = work.changes.length;
    reconcileType(type.key.type, storedType(wanted.key.type), `${path}.key`, work);
    if (work.changes.length > changesBefore) work.differences.push(`the keys of ${path} cannot change their type`);
    return { ...type, value: reconcileField(type.value, wanted.value, `${path}.value`, work) };
  }
  const [has, wants] = [formatType(type), formatType(wanted)];
  if (widensTo(type, wanted)) {
    work.changes.push(`widened ${path} from ${has} to ${wants}`);
    return wanted;
  }
  if (has !== wants && !widensTo(wanted, type)) {
    work.differences.push(`${path} is ${has} in the table, but ${wants} in the pipeline`);
  }
  return type;
}

/** Siblings first and then their children, which is how catalog servers number a new table. */
function withNewIds(fields: readonly Field[], counter: { lastColumnId: number }): Field[] {
  const firstId = counter.lastColumnId + 1;
  counter.lastColumnId += fields.length;
  return fields.map(({ name, required, type }, index) => ({
    id: firstId + index,
    name,
    required,
    type: isPrimitive(type) ? storedType(type) : withChildren(type, withNewIds(childrenOf(type), counter)),
  }));
}

function storedType(type: DataType): DataType {
  if (type.kind === 'json') return { kind: 'string' };
  return type.kind === 'timestamp' || type.kind === 'timestamp_ntz' ? { kind: type.kind } : type;
}
