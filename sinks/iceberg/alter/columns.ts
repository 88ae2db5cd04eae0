import { childrenOf, formatFieldType, formatType, widensTo, type Field } from '../../../core/columns/types.ts';
import { chooseFrom } from '../../../core/config/suggest.ts';
import { VarveError } from '../../../core/errors.ts';
import { allFields, assignFieldIds, highestFieldId, reconcileFields } from '../../../core/table/schema.ts';
import { editChildren, editField, fieldsAlong, findPath, type FieldPath } from './edits.ts';

/** Applied in this order, so `retype` and `add` use the names that `rename` gives. All names are dotted paths. */
export interface ColumnChanges {
  drop?: readonly string[];
  rename?: readonly { from: string; to: string }[];
  retype?: readonly Field[];
  add?: readonly Field[];
}

/** A column whose values come from `_rest`, and from the column that it replaces. */
export interface Refill {
  path: FieldPath;
  /** As the user spelled it, with the unit of a timestamp. */
  input: Field;
  /** Set when Iceberg has no promotion, so that the column gets a new id and every file must be rewritten. */
  replaces?: Field;
}

/** Works out a table's new schema, and what follows from it. Throws `config` for a change that cannot be made. */
export class ColumnEditor {
  fields: readonly Field[];
  readonly refills: Refill[] = [];
  /** In words. */
  readonly changes: string[] = [];
  private lastColumnId: number;
  private readonly inputEdits: ((input: readonly Field[]) => readonly Field[])[] = [];

  constructor(fields: readonly Field[], lastColumnId: number, changes: ColumnChanges) {
    this.fields = fields;
    this.lastColumnId = lastColumnId;
    changes.drop?.forEach((name) => this.drop(name));
    changes.rename?.forEach(({ from, to }) => this.rename(from, to));
    changes.retype?.forEach((field) => this.retype(field));
    changes.add?.forEach((field) => this.add(field));
  }

  /** The same changes, to the input fields that a pipeline has learned. */
  applyToInput(input: readonly Field[]): readonly Field[] {
    return this.inputEdits.reduce((fields, edit) => edit(fields), input);
  }

  private drop(dotted: string): void {
    const { path } = this.findMember(dotted);
    if (this.childrenAt(path.slice(0, -1)).length === 1) {
      throw refusal(`${dotted} is the last field at its level`, 'drop its parent, or add another field first');
    }
    this.fields = editField(this.fields, path, () => undefined);
    this.forget(path);
    this.changes.push(`dropped ${dotted}`);
  }

  private rename(from: string, to: string): void {
    const { path } = this.findMember(from);
    const prefix = path.slice(0, -1).join('.');
    const name = prefix && to.startsWith(`${prefix}.`) ? to.slice(prefix.length + 1) : to;
    if (name.includes('.')) throw refusal(`${from} cannot move to ${to}`, 'give a new name at the same level');
    this.refuseTaken(path.slice(0, -1), name, path.at(-1));
    this.fields = editField(this.fields, path, (field) => ({ ...field, name }));
    this.forget(path);
    this.changes.push(`renamed ${from} to ${name}`);
  }

  private retype(wanted: Field): void {
    const { path, field } = this.find(wanted.name);
    if (wanted.required && !field.required) {
      throw refusal(`${wanted.name} may already hold nulls`, 'leave out "not null"');
    }
    const input = { ...wanted, name: field.name };
    const [stored] = assignFieldIds([input]);
    const isSame = formatType(stored.type) === formatType(field.type);
    const keepsId = isSame || widensTo(field.type, stored.type);
    const isMapKey = field.name === 'key' && fieldsAlong(this.fields, path).at(-2)?.type.kind === 'map';
    if (isMapKey || (!keepsId && this.isRepeated(path))) {
      throw refusal(`${wanted.name} lies inside a list or a map`, 'retype the whole list or map');
    }
    if (this.refills.some((earlier) => overlaps(earlier.path, path))) {
      throw refusal(`${wanted.name} is retyped twice`, 'keep one of the two');
    }
    const promoted = { ...field, required: input.required, type: isSame ? field.type : stored.type };
    const retyped = keepsId ? promoted : { ...this.withNewIds(input), required: input.required };
    this.fields = editField(this.fields, path, () => retyped);
    this.inputEdits.push((fields) => editField(fields, path, (learned) => ({ ...learned, ...input })));
    if (!this.isRepeated(path)) this.refills.push({ path, input, replaces: keepsId ? undefined : field });
    this.changes.push(`retyped ${wanted.name} from ${formatFieldType(field)} to ${formatFieldType(input)}`);
  }

  private add(wanted: Field): void {
    if (wanted.required) throw refusal(`stored rows have no ${wanted.name}`, 'leave out "not null"');
    const dot = wanted.name.lastIndexOf('.');
    const parent = dot > 0 ? this.find(wanted.name.slice(0, dot)) : undefined;
    if (parent && parent.field.type.kind !== 'struct') {
      const fix = 'add fields only to a struct; the struct in a list is NAME.element';
      throw refusal(`${parent.path.join('.')} is ${formatType(parent.field.type)}`, fix);
    }
    const parentPath = parent?.path ?? [];
    const input = { ...wanted, name: parent ? wanted.name.slice(dot + 1) : wanted.name };
    this.refuseTaken(parentPath, input.name);
    const added = this.withNewIds(input);
    this.fields = editChildren(this.fields, parentPath, (children) => [...children, added]);
    // As `inferred`, a value that does not fit goes on being kept in `_rest`.
    const learn = (children: readonly Field[]): Field[] => [
      ...children.filter(({ name }) => name !== input.name),
      { ...input, inferred: true },
    ];
    this.inputEdits.push((fields) => editChildren(fields, parentPath, learn));
    const path = [...parentPath, input.name];
    const isInRebuilt = this.refills.some((earlier) => earlier.replaces && overlaps(earlier.path, path));
    if (isInRebuilt) throw refusal(`the parent of ${wanted.name} is also retyped`, 'put the field in its new type');
    if (!this.isRepeated(path)) this.refills.push({ path, input });
    this.changes.push(`added ${wanted.name} (${formatType(input.type)})`);
  }

  /** After a rename, records may bring the new name, or the old one to a `rename` processor. A run finds out which. */
  private forget(path: FieldPath): void {
    this.inputEdits.push((fields) => editField(fields, path, () => undefined));
  }

  private find(dotted: string): { path: FieldPath; field: Field } {
    const path = findPath(this.fields, dotted);
    if (path) return { path, field: fieldsAlong(this.fields, path).at(-1)! };
    const known = allFields(this.fields).map((place) => place.path);
    throw refusal(`the table has no column ${dotted}`, chooseFrom(dotted, known));
  }

  /** A column or a struct's field, as against the element of a list or the key or value of a map. */
  private findMember(dotted: string): { path: FieldPath } {
    const { path } = this.find(dotted);
    const parent = fieldsAlong(this.fields, path).at(-2);
    if (!parent || parent.type.kind === 'struct') return { path };
    throw refusal(`${dotted} is part of a ${parent.type.kind}`, `change ${parent.name} as a whole`);
  }

  private childrenAt(parent: FieldPath): readonly Field[] {
    return parent.length > 0 ? childrenOf(fieldsAlong(this.fields, parent).at(-1)!.type) : this.fields;
  }

  private isRepeated(path: FieldPath): boolean {
    return fieldsAlong(this.fields, path.slice(0, -1)).some(({ type }) => type.kind !== 'struct');
  }

  /** Most engines ignore case. */
  private refuseTaken(parent: FieldPath, name: string, except?: string): void {
    if (name === '') throw refusal('a column needs a name', 'give one');
    const twin = this.childrenAt(parent).find((other) => other.name.toLowerCase() === name.toLowerCase());
    if (!twin || twin.name === except) return;
    throw refusal(`the table already has ${[...parent, twin.name].join('.')}`, 'choose another name, or use --retype');
  }

  private withNewIds(field: Field): Field {
    const { fields } = reconcileFields([], [field], this.lastColumnId);
    this.lastColumnId = highestFieldId(fields);
    return fields[0];
  }
}

function overlaps(a: FieldPath, b: FieldPath): boolean {
  return a.every((name, index) => index >= b.length || name === b[index]);
}

export function refusal(cause: string, fix: string): VarveError {
  return new VarveError('config', cause, { fix });
}
