import avro from 'avsc';
import { exactLong } from '../../bench/data/encodings.ts';
import type { Field } from '../../core/columns/types.ts';
import { openAvro } from '../support/schemas.ts';
import { type Dice, fuzz } from './fuzz.ts';
import { expectReadAlike, randomFields, randomValue, utf8 } from './values.ts';

const LEAVES = ['boolean', 'int', 'long', 'float', 'double', 'string', 'string', 'binary', 'fixed(3)'];

/**
 * `theirs` has the bytes of `ours`, but text as bytes and maps as lists of pairs, so that avsc mends and merges nothing.
 * `to` and `from` turn varve's values into avsc's and back.
 */
interface Mapping {
  ours: unknown;
  theirs: unknown;
  to(value: any): unknown;
  from(value: any): unknown;
}

function mappingOf(dice: Dice, { type, required }: Pick<Field, 'type' | 'required'>, name: string): Mapping {
  const same = (value) => value;
  if (!required) {
    const { ours, theirs, to, from } = mappingOf(dice, { type, required: true }, name);
    const union = dice.pick([(inner) => ['null', inner], (inner) => [inner, 'null']]);
    const orNull = (convert) => (value) => (value === null ? null : convert(value));
    return { ours: union(ours), theirs: union(theirs), to: orNull(to), from: orNull(from) };
  }
  switch (type.kind) {
    case 'struct': {
      const parts = type.fields.map((field) => [field.name, mappingOf(dice, field, `${name}__${field.name}`)] as const);
      const schema = (side) => ({
        type: 'record',
        name,
        fields: parts.map(([name, part]) => ({ name, type: part[side] })),
      });
      const convert = (way) => (row) => Object.fromEntries(parts.map(([name, part]) => [name, part[way](row[name])]));
      return { ours: schema('ours'), theirs: schema('theirs'), to: convert('to'), from: convert('from') };
    }
    case 'list': {
      const { ours, theirs, to, from } = mappingOf(dice, type.element, name);
      const each = (convert) => (items) => items.map(convert);
      return {
        ours: { type: 'array', items: ours },
        theirs: { type: 'array', items: theirs },
        to: each(to),
        from: each(from),
      };
    }
    case 'map': {
      const element: Field = { name, type: { kind: 'struct', fields: [type.key, type.value] }, required: true };
      const pairs: any = mappingOf(dice, { type: { kind: 'list', element }, required: true }, name);
      const isLast = ({ key }, index, all) => all.findLastIndex((other) => other.key === key) === index;
      const ours = { type: 'map', values: pairs.ours.items.fields[1].type };
      return { ...pairs, ours, from: (items) => pairs.from(items).filter(isLast) };
    }
    case 'string':
      return { ours: 'string', theirs: 'bytes', to: (text) => Buffer.from(text), from: utf8 };
    case 'binary':
    case 'fixed': {
      const schema = type.kind === 'fixed' ? { type: 'fixed', name, size: type.length } : 'bytes';
      return {
        ours: schema,
        theirs: schema,
        to: (bytes) => Buffer.from(bytes),
        from: (bytes) => new Uint8Array(bytes),
      };
    }
    default:
      return { ours: type.kind, theirs: type.kind, to: same, from: same };
  }
}

const OUTCOMES = ['clean', 'damaged and read', 'refused'];

fuzz('Avro records are refused, or read as avsc reads them', 200, OUTCOMES, async (dice) => {
  const root = { type: { kind: 'struct', fields: randomFields(dice, LEAVES) }, required: true } as const;
  const { ours, theirs, to, from } = mappingOf(dice, root, 'Row');
  const typeHook = (schema) => (schema === 'long' ? exactLong : undefined);
  const reference = avro.Type.forSchema(theirs as avro.Schema, { typeHook, wrapUnions: false });
  const format = await openAvro(ours);
  const decoder = format.decoder(format.fields!, 'add');
  for (let batch = 0; batch < 2; batch++) {
    const clean = dice.times(dice.below(50), () => reference.toBuffer(to(randomValue(dice, root))));
    expectReadAlike(dice, decoder, clean, (record) => from(reference.fromBuffer(record)), JSON.stringify(ours));
  }
});
