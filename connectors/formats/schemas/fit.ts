import type { Column, ListColumn, StructColumn } from '../../../core/columns/batch.ts';
import { MISSING } from '../../../core/columns/parse/misfit.ts';
import { formatType, isPrimitive, type DataType, type Field } from '../../../core/columns/types.ts';
import { nullColumn, type Value } from '../../../core/columns/values.ts';
import type { NewFieldPolicy } from '../../../core/pipeline/format.ts';
import { NO_SUCH_FIELD } from '../json/bad-records.ts';
import { convert } from './convert.ts';
import type { Fault } from './cursor.ts';
import { jsonTexts } from './json-text.ts';
import { lostSlots, mapValues } from './map-values.ts';
import { elementFieldOf, joinPath, naturalType, partsOf, type Written } from './writer-field.ts';

const EXCERPT_CHARACTERS = 80;

export interface Fitted {
  column: Column;
  /** By slot: why its record cannot be stored. */
  faults: Map<number, Fault>;
  /** By slot: the JSON of what the column could not take. */
  rest: Map<number, string>;
}

/** Turns values as their writer stored them into the column of a field. Where the two agree, nothing is copied. */
export function fit(written: Written, field: Field, path: string, policy: NewFieldPolicy): Fitted {
  const { type } = field;
  if (!isPrimitive(type) && hasSameLayout(written, field)) {
    return type.kind === 'struct'
      ? fitStruct(written, type.fields, path, policy)
      : fitList(written, field, path, policy);
  }
  const converted = isPrimitive(type) ? convert(written, type, !field.inferred) : undefined;
  const fitted = whole(converted ?? nullColumn(type, written.length));
  const misfits = lostSlots(written, fitted.column);
  if (misfits.length === 0) return fitted;
  if (field.inferred && policy === 'add' && !field.required) setAside(written, misfits, fitted.rest);
  else blame(written, misfits, misfitFault(written, type, path), fitted.faults);
  return fitted;
}

function hasSameLayout({ field, type }: Written, to: Field): boolean {
  if (field.meaning || type.kind !== to.type.kind) return false;
  if (to.type.kind !== 'map' || !to.inferred) return true;
  // A key cannot be set aside on its own, so a map with other keys is set aside whole.
  const kinds = [naturalType(field.children[0].children[0]).kind, to.type.key.type.kind];
  return kinds[0] === kinds[1] || kinds.every((kind) => kind === 'int' || kind === 'long');
}

export function fitStruct(written: Written, fields: readonly Field[], path: string, policy: NewFieldPolicy): Fitted {
  const { validity } = written.column as StructColumn;
  const children: Column[] = [];
  const fitted = whole({ layout: 'struct', validity, children });
  const unused = new Map(partsOf(written).map((part) => [part.field.name, part]));
  const addMember = (name: string, member: Pick<Fitted, 'faults' | 'rest'>): void => {
    for (const [slot, fault] of member.faults) addFault(fitted.faults, slot, fault);
    for (const [slot, text] of member.rest) append(fitted.rest, slot, `${JSON.stringify(name)}:${text}`);
  };

  for (const field of fields) {
    const part = unused.get(field.name);
    const fieldPath = joinPath(path, field.name);
    const child = part ? fit(part, field, fieldPath, policy) : whole(nullColumn(field.type, written.length));
    if (field.required) requireValues(child, validity, fieldPath);
    unused.delete(field.name);
    children.push(child.column);
    addMember(field.name, child);
  }
  if (policy !== 'ignore')
    for (const [name, part] of unused) addMember(name, leftOver(part, joinPath(path, name), policy));
  for (const [slot, members] of fitted.rest) fitted.rest.set(slot, `{${members}}`);
  return fitted;
}

function leftOver(written: Written, path: string, policy: NewFieldPolicy): Fitted {
  const fitted = whole(written.column);
  const fault = { ...NO_SUCH_FIELD, field: path };
  if (policy === 'reject') blame(written, lostSlots(written), fault, fitted.faults);
  else setAside(written, lostSlots(written), fitted.rest);
  return fitted;
}

/** `_rest` takes a list or map whole. The column keeps it too, unless that would show a null in place of an item. */
function fitList(written: Written, field: Field, path: string, policy: NewFieldPolicy): Fitted {
  const list = written.column as ListColumn;
  const [items] = partsOf(written);
  const element = elementFieldOf(field);
  const elements = fit(items, element, path, policy);
  if (element.required) requireValues(elements, undefined, path);
  const fitted = whole({ ...list, elements: elements.column });
  if (elements.faults.size === 0 && elements.rest.size === 0) return fitted;

  const owners = new Int32Array(items.length);
  for (let slot = 0; slot < written.length; slot++) owners.fill(slot, list.offsets[slot], list.offsets[slot + 1]);
  const ownersOf = (slots: Iterable<number>): Set<number> => new Set(Array.from(slots, (slot) => owners[slot]));
  for (const [slot, fault] of elements.faults) addFault(fitted.faults, owners[slot], fault);
  setAside(written, [...ownersOf(elements.rest.keys())], fitted.rest);

  const isMap = field.type.kind === 'map';
  const keptItems = isMap ? (elements.column as StructColumn).children[1] : elements.column;
  const spoiled = ownersOf(lostSlots(isMap ? partsOf(items)[1] : items, keptItems));
  if (spoiled.size === 0) return fitted;
  const kept = { type: field.type, column: fitted.column, length: written.length };
  return { ...fitted, column: mapValues(kept, field.type, (value: Value, slot) => (spoiled.has(slot) ? null : value)) };
}

function whole(column: Column): Fitted {
  return { column, faults: new Map(), rest: new Map() };
}

function requireValues({ column: { validity }, faults }: Fitted, parent: Uint8Array | undefined, path: string): void {
  if (validity === undefined || validity === parent) return;
  const fault = { ...MISSING, field: path };
  for (let slot = 0; slot < validity.length; slot++) {
    if (validity[slot] === 0 && parent?.[slot] !== 0) addFault(faults, slot, fault);
  }
}

function setAside(written: Written, slots: readonly number[], rest: Map<number, string>): void {
  if (slots.length === 0) return;
  const textAt = jsonTexts(written);
  for (const slot of slots) rest.set(slot, textAt(slot));
}

function blame(written: Written, slots: readonly number[], fault: Fault, faults: Map<number, Fault>): void {
  if (slots.length === 0) return;
  const textAt = jsonTexts(written);
  for (const slot of slots) faults.set(slot, { ...fault, excerpt: textAt(slot).slice(0, EXCERPT_CHARACTERS) });
}

function misfitFault({ field, type: stored }: Written, type: DataType, path: string): Fault {
  const natural = naturalType(field);
  const name = (named: DataType): string => (isPrimitive(named) ? formatType(named) : named.kind);
  if (type.kind.startsWith('timestamp') && (natural.kind === 'int' || natural.kind === 'long')) {
    const fix = 'declare the unit that the producer uses: timestamp(s), timestamp(ms), timestamp(us) or timestamp(ns)';
    return { field: path, cause: `the number is no ${name(type)} in the years 1 to 9999`, fix };
  }
  const holder = name(natural) !== name(type) ? natural : (field.meaning?.fallback?.type ?? stored);
  return {
    field: path,
    cause: `the writer's ${name(natural)} does not fit ${name(type)} exactly`,
    fix: `mend the record, or declare the field as ${isPrimitive(holder) ? formatType(holder) : 'json'}`,
  };
}

function addFault(faults: Map<number, Fault>, slot: number, fault: Fault): void {
  if (!faults.has(slot)) faults.set(slot, fault);
}

function append(texts: Map<number, string>, slot: number, text: string): void {
  const before = texts.get(slot);
  texts.set(slot, before === undefined ? text : `${before},${text}`);
}
