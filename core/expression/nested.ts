import { isNullAt, type Column, type ListColumn, type NumberColumn, type StructColumn } from '../columns/batch.ts';
import { takeOrNull } from '../columns/take-or-null.ts';
import { formatType, type Field } from '../columns/types.ts';
import { chooseFrom } from '../config/suggest.ts';
import { compare } from './compare.ts';
import { constant, constantOf, LONG, mistake, STRING, type Expression, type Scope } from './expression.ts';
import { fromNumbers } from './numbers.ts';
import { expect } from './unify.ts';

/** The parser cuts names to this length. */
const LONGEST_NAME_BYTES = 63;

/** Names ignore case, as in SQL. */
export function findField(fields: readonly Field[], name: string): number {
  const wanted = name.toLowerCase();
  const isCut = Buffer.byteLength(name) >= LONGEST_NAME_BYTES;
  const exact = fields.findIndex((field) => field.name === name);
  const near = fields.flatMap((field, index) => {
    const known = field.name.toLowerCase();
    return known === wanted || (isCut && known.startsWith(wanted)) ? [index] : [];
  });
  if (exact >= 0 || near.length === 1) return exact >= 0 ? exact : near[0];
  const names = fields.map((field) => field.name);
  if (near.length > 1) throw mistake(`"${name}" could mean several columns`, 'rename them first');
  throw mistake(
    `there is no column "${name}"`,
    `${chooseFrom(name, names)} (text goes in single quotes; a field that is rare must be in the schema)`,
  );
}

export function columnNamed({ name, type }: Field): Expression {
  return { type, form: { kind: 'column', path: [name] }, evaluate: (scope) => scope.column(name) };
}

export function member(parent: Expression, name: string): Expression {
  const { type, form } = parent;
  if (type.kind === 'map') return subscript(parent, constant(STRING, name));
  if (type.kind !== 'struct') {
    throw mistake(
      `${formatType(type)} has no field "${name}"`,
      'use [1] for a list, or json_extract_string() for JSON',
    );
  }
  const index = findField(type.fields, name);
  const field = type.fields[index];
  return {
    type: field.type,
    form: form?.kind === 'column' ? { kind: 'column', path: [...form.path, field.name] } : undefined,
    evaluate: (scope) => (parent.evaluate(scope) as StructColumn).children[index],
  };
}

/** `list[1]`, `list[-1]`, `map['key']` or `struct['field']`. Null when there is no such element. */
export function subscript(parent: Expression, index: Expression): Expression {
  const { type } = parent;
  const key = constantOf(index);
  if (key === undefined) throw mistake('a subscript must be a constant', "write it as in items[1] or labels['team']");
  if (type.kind === 'map') return mapValue(parent, type.key, type.value, index);
  if (type.kind !== 'list') return member(parent, String(key));
  const place = Number(constantOf(expect(index, LONG, 'a list subscript')));
  function evaluate(scope: Scope): Column {
    const { offsets, elements } = parent.evaluate(scope) as ListColumn;
    const picks = new Int32Array(scope.length);
    for (let row = 0; row < scope.length; row++) {
      const element = place < 0 ? offsets[row + 1] + place : offsets[row] + place - 1;
      picks[row] = element >= offsets[row] && element < offsets[row + 1] ? element : -1;
    }
    return takeOrNull(elements, picks);
  }
  return { type: type.element.type, evaluate };
}

export function elementCount(parent: Expression): Expression {
  function evaluate(scope: Scope): Column {
    const { offsets, validity } = parent.evaluate(scope) as ListColumn;
    const counts = new Float64Array(scope.length);
    for (let row = 0; row < scope.length; row++) counts[row] = offsets[row + 1] - offsets[row];
    return fromNumbers(LONG, counts, validity)!;
  }
  return { type: LONG, evaluate };
}

function mapValue(map: Expression, key: Field, value: Field, wanted: Expression): Expression {
  const isWanted = compare('=', columnNamed(key), wanted);
  function evaluate(scope: Scope): Column {
    const { offsets, elements } = map.evaluate(scope) as ListColumn;
    const [keys, values] = (elements as StructColumn).children;
    const entries = { ...scope, length: offsets[scope.length], column: () => keys, fail: () => {} };
    const matches = isWanted.evaluate(entries) as NumberColumn<'boolean'>;
    const picks = new Int32Array(scope.length).fill(-1);
    for (let row = 0; row < scope.length; row++) {
      for (let entry = offsets[row]; entry < offsets[row + 1]; entry++) {
        if (matches.values[entry] === 1 && !isNullAt(matches, entry)) picks[row] = entry;
      }
    }
    return takeOrNull(values, picks);
  }
  return { type: value.type, evaluate };
}
