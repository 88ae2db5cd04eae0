import protobuf from 'protobufjs';
import { openProtobuf } from '../support/schemas.ts';
import { type Dice, fuzz } from './fuzz.ts';
import { expectReadAlike, randomInteger, randomValue } from './values.ts';

/** For each of Protobuf's types, the kind of value that varve makes of it. */
const KINDS = {
  int32: 'int',
  sint32: 'int',
  sfixed32: 'int',
  int64: 'long',
  sint64: 'long',
  sfixed64: 'long',
  uint32: 'unsigned',
  fixed32: 'unsigned',
  uint64: 'unsigned',
  fixed64: 'unsigned',
  bool: 'boolean',
  float: 'float',
  double: 'double',
  string: 'string',
  bytes: 'binary',
};

/** Each message may hold those after it. */
function randomSchema({ below, pick, times }: Dice): string {
  const names = ['Row', 'Middle', 'Inner'];
  const messages = names.map((name, depth) => {
    let number = 0;
    const inner = names.slice(depth + 1);
    const field = (options = '') => {
      number += pick([1, 1, 1, 14, 2000]);
      return `${pick([...Object.keys(KINDS), ...inner, ...inner])} f${number} = ${number}${options};`;
    };
    const line = () =>
      pick([
        field,
        field,
        () => `optional ${field()}`,
        () => `repeated ${field()}`,
        () => `repeated ${field(' [packed = false]')}`,
        () => `oneof choice${number} { ${field()} ${field()} }`,
      ])();
    return `message ${name} { ${times(1 + below(7), line).join(' ')} }`;
  });
  return `syntax = "proto3"; ${messages.join(' ')}`;
}

function randomMessage(dice: Dice, type: protobuf.Type): object {
  const one = (field: protobuf.Field) => {
    if (field.resolvedType) return randomMessage(dice, field.resolvedType as protobuf.Type);
    const [kind, bits] = [KINDS[field.type], field.type.endsWith('64') ? 64 : 32];
    if (kind === 'unsigned') return String(BigInt.asUintN(bits, randomInteger(dice, bits)));
    const value = randomValue(dice, { type: { kind }, required: true });
    return kind === 'long' ? String(value) : value;
  };
  const present = type.fieldsArray.filter(() => !dice.oneIn(4));
  return Object.fromEntries(
    present.map((field) => [field.name, field.repeated ? dice.times(dice.below(4), () => one(field)) : one(field)]),
  );
}

function rowOf(message: any, type: protobuf.Type): object {
  const one = (value: any, field: protobuf.Field) => {
    if (field.resolvedType) return rowOf(value, field.resolvedType as protobuf.Type);
    if (field.type === 'bytes') return new Uint8Array(value);
    return ['long', 'unsigned'].includes(KINDS[field.type]) ? BigInt(String(value)) : value;
  };
  const valueOf = (field: protobuf.Field) => {
    if (field.repeated) return message[field.name].map((value) => one(value, field));
    if (Object.hasOwn(message, field.name)) return one(message[field.name], field);
    return field.partOf || field.resolvedType ? null : one(field.typeDefault, field);
  };
  return Object.fromEntries(type.fieldsArray.map((field) => [field.name, valueOf(field)]));
}

const OUTCOMES = ['clean', 'damaged and read', 'refused'];

fuzz('Protobuf records are refused, or read as protobufjs reads them', 150, OUTCOMES, async (dice) => {
  const text = randomSchema(dice);
  const reference = protobuf.parse(text, { keepCase: true }).root.resolveAll().lookupType('Row');
  const format = await openProtobuf(text);
  const decoder = format.decoder(format.fields!, 'ignore');
  const encode = () => reference.encode(reference.fromObject(randomMessage(dice, reference))).finish();
  for (let batch = 0; batch < 2; batch++) {
    // Two messages in a row are one, merged.
    const clean = dice.times(dice.below(50), () => Buffer.concat(dice.times(dice.pick([1, 1, 2]), encode)));
    expectReadAlike(dice, decoder, clean, (record) => rowOf(reference.decode(record), reference), text);
  }
});
