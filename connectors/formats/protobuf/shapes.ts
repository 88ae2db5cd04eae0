import { isUtf8 } from 'node:buffer';
import protobuf from 'protobufjs';
import type { PrimitiveType } from '../../../core/columns/types.ts';
import type { Scalar } from '../../../core/columns/values.ts';
import { enumerated } from '../schemas/meanings.ts';
import { scalarShape, type Meaning, type Member, type Shape } from '../schemas/shape.ts';
import { plainTagOf, Wire } from './read.ts';
import { fieldMeaning, IS_JSON, messageMeaning, NULL_VALUE, UNSIGNED } from './well-known.ts';

export const EXACT_DEFAULT = '(exact_default)';

const INT: PrimitiveType = { kind: 'int' };
const LONG: PrimitiveType = { kind: 'long' };

const SCALARS: Record<string, [wire: number, holds: PrimitiveType, meaning?: Meaning]> = {
  bool: [Wire.BOOL, { kind: 'boolean' }],
  int32: [Wire.INT32, INT],
  sint32: [Wire.SINT32, INT],
  sfixed32: [Wire.SFIXED32, INT],
  uint32: [Wire.UINT32, LONG],
  fixed32: [Wire.FIXED32, LONG],
  int64: [Wire.INT64, LONG],
  sint64: [Wire.SINT64, LONG],
  sfixed64: [Wire.FIXED64, LONG],
  uint64: [Wire.INT64, LONG, UNSIGNED],
  fixed64: [Wire.FIXED64, LONG, UNSIGNED],
  float: [Wire.FLOAT, { kind: 'float' }],
  double: [Wire.DOUBLE, { kind: 'double' }],
  string: [Wire.STRING, { kind: 'string' }],
  bytes: [Wire.BYTES, { kind: 'binary' }],
};

const UNKNOWN_FIELDS: Member = {
  name: '_unknown_fields',
  number: Wire.UNKNOWN_FIELDS,
  isUnnamed: true,
  shape: listOf(scalarShape(...SCALARS.bytes)),
};

/** Makes shapes of the messages of one resolved set of files. */
export class Shapes {
  private readonly messages = new Map<protobuf.Type, Shape>();

  message(type: protobuf.Type): Shape {
    const known = this.messages.get(type);
    if (known) return known;
    const name = type.fullName.slice(1);
    const shape: Shape = { ...structOf([]), isNamed: true, isTransparent: IS_JSON.has(name) };
    this.messages.set(type, shape);
    for (const field of type.fieldsArray) shape.members.push(this.member(field));
    shape.meaning = messageMeaning(name, shape.members);
    if (!shape.meaning && !shape.isTransparent) shape.members.push(UNKNOWN_FIELDS);
    return shape;
  }

  private member(field: protobuf.Field): Member {
    // An extension goes by its full name, which a column's name cannot hold.
    const name = field.declaringField ? field.name.slice(1).replaceAll('.', '_') : field.name;
    const member = { name, number: field.id };
    const entry = this.mapEntry(field);
    if (entry) return { ...member, shape: { ...listOf(entry), holds: { kind: 'map' } }, absent: 'empty list' };
    const shape = this.valueShape(field);
    if (field.repeated) return { ...member, shape: listOf(shape), absent: 'empty list' };
    const group = field.partOf?.name;
    const isAlone = !field.partOf || field.partOf.oneof.length === 1;
    const hasDefault = !field.hasPresence || (field.options?.default !== undefined && group === undefined);
    return {
      ...member,
      shape,
      group,
      plainTag: isAlone ? plainTagOf(field.id, shape.wire) : undefined,
      isRequired: field.required,
      absent: hasDefault ? defaultOf(field, shape) : undefined,
    };
  }

  /** Older registries spell a map as the repeated message that it stands for. */
  private mapEntry(field: protobuf.Field): Shape | undefined {
    if (field instanceof protobuf.MapField) return this.entryOf(field.keyType, field as unknown as protobuf.Field);
    const type = field.resolvedType;
    const isEntry = field.repeated && type instanceof protobuf.Type && type.options?.map_entry === true;
    return isEntry ? this.entryOf(type.fieldsById[1].type, type.fieldsById[2]) : undefined;
  }

  private entryOf(keyType: string, valueField: protobuf.Field): Shape {
    const key = scalarShape(...SCALARS[keyType]);
    const value = this.valueShape(valueField);
    return structOf([
      { name: 'key', number: 1, shape: key, absent: zeroOf(key) },
      { name: 'value', number: 2, shape: value, absent: defaultOf(valueField, value) },
    ]);
  }

  private valueShape(field: protobuf.Field): Shape {
    const type = field.resolvedType;
    if (type instanceof protobuf.Enum) {
      // Of two names for one number, the first counts.
      const names = new Map(
        Object.entries(type.values)
          .map(([name, number]) => [number, name] as const)
          .reverse(),
      );
      return scalarShape(
        Wire.INT32,
        INT,
        type.fullName === '.google.protobuf.NullValue' ? NULL_VALUE : enumerated(names),
      );
    }
    if (!type) return scalarShape(...SCALARS[field.type]);
    const shape = this.message(type);
    const meaning = fieldMeaning(field);
    return meaning ? { ...shape, meaning } : shape;
  }
}

function defaultOf(field: protobuf.Field, shape: Shape): Scalar | undefined {
  if (shape.wire === Wire.MESSAGE) return undefined;
  if (field.resolvedType) return field.typeDefault as number;
  if (field.options?.default === undefined) return zeroOf(shape);
  if (shape.holds.kind === 'long')
    return BigInt.asIntN(64, BigInt(field.options[EXACT_DEFAULT] ?? String(field.typeDefault)));
  if (shape.holds.kind !== 'string' && shape.holds.kind !== 'binary') return field.typeDefault as Scalar;
  // The library makes a character of each escaped byte.
  const text = field.options.default as string;
  const bytes = Buffer.from(text, 'latin1');
  return bytes.toString('latin1') === text && (shape.holds.kind === 'binary' || isUtf8(bytes)) ? bytes : text;
}

function zeroOf({ holds: { kind } }: Shape): Scalar {
  if (kind === 'string' || kind === 'binary') return '';
  return kind === 'long' ? 0n : 0;
}

function structOf(members: Member[]): Shape {
  return { wire: Wire.MESSAGE, holds: { kind: 'struct' }, members };
}

function listOf(element: Shape): Shape {
  return { wire: Wire.REPEATED, holds: { kind: 'list' }, members: [{ name: 'element', shape: element }] };
}
