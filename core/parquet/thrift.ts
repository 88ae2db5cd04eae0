import { ByteWriter } from 'hyparquet-writer/src/bytewriter.js';
import { serializeTCompactProtocol, ThriftStruct } from 'hyparquet-writer/src/thrift.js';
import { deserializeTCompactProtocol } from 'hyparquet/src/thrift.js';
import { viewOf } from '../columns/batch.ts';
import { messageOf, VarveError } from '../errors.ts';

type WireValue = ThriftStruct['fields'][number][2];

/** Maps values with named fields to and from the numbered fields of Thrift's compact protocol. */
export interface ThriftType<Value> {
  wireType(value: Value): number;
  toWire(value: Value): WireValue;
  fromWire(wire: unknown): Value;
  optional?: true;
}

export type ValueOf<Type> = Type extends ThriftType<infer Value> ? Value : never;

export function encodeStruct<Value>(type: ThriftType<Value>, value: Value): Uint8Array {
  const writer = new ByteWriter(FIRST_BUFFER_BYTES);
  serializeTCompactProtocol(writer, type.toWire(value) as Record<string, unknown>);
  return writer.getBytes();
}

/** Binary fields of the result are views of `bytes`. */
export function decodeStruct<Value>(
  type: ThriftType<Value>,
  bytes: Uint8Array,
  offset = 0,
): { value: Value; end: number } {
  const reader = { view: viewOf(bytes), offset };
  try {
    return { value: type.fromWire(deserializeTCompactProtocol(reader)), end: reader.offset };
  } catch (cause) {
    throw new VarveError('unreadable', `damaged Parquet metadata: ${messageOf(cause)}`, { cause });
  }
}

/** Holds most page headers. */
const FIRST_BUFFER_BYTES = 64;
const WIRE = { true: 1, false: 2, i8: 3, i32: 5, i64: 6, binary: 8, list: 9, struct: 12 } as const;

function expect<Value>(wire: unknown, isRight: boolean, what: string): Value {
  if (!isRight) throw new Error(`expected ${what}`);
  return wire as Value;
}

function integer(wireType: number, toWire: (value: number) => WireValue): ThriftType<number> {
  return {
    wireType: () => wireType,
    toWire,
    fromWire: (wire) => Number(expect(wire, typeof wire === 'number' || typeof wire === 'bigint', 'an integer')),
  };
}

export const i8 = integer(WIRE.i8, Number);
export const i32 = integer(WIRE.i32, Number);
/** Sizes, counts and offsets, all far below 2^53. */
export const i64 = integer(WIRE.i64, BigInt);

export const bool: ThriftType<boolean> = {
  wireType: (value) => (value ? WIRE.true : WIRE.false),
  toWire: (value) => value,
  fromWire: (wire) => expect(wire, typeof wire === 'boolean', 'a boolean'),
};

export const binary: ThriftType<Uint8Array> = {
  wireType: () => WIRE.binary,
  toWire: (value) => value,
  fromWire: (wire) => expect(wire, wire instanceof Uint8Array, 'bytes'),
};

export const text: ThriftType<string> = {
  wireType: () => WIRE.binary,
  toWire: (value) => Buffer.from(value),
  fromWire: (wire) => Buffer.from(binary.fromWire(wire)).toString(),
};

export function list<Value>(element: ThriftType<Value>): ThriftType<Value[]> {
  return {
    wireType: () => WIRE.list,
    toWire: (values) => values.map(element.toWire),
    fromWire: (wire) => expect<unknown[]>(wire, Array.isArray(wire), 'a list').map(element.fromWire),
  };
}

export function optional<Value>(type: ThriftType<Value>): ThriftType<Value> & { optional: true } {
  return { ...type, optional: true };
}

type Members = Record<string, readonly [id: number, type: Omit<ThriftType<never>, 'fromWire'>]>;
type OptionalNames<M extends Members> = { [N in keyof M]: M[N][1] extends { optional: true } ? N : never }[keyof M];
type StructOf<M extends Members> = { [N in Exclude<keyof M, OptionalNames<M>>]: ValueOf<M[N][1]> } & {
  [N in OptionalNames<M>]?: ValueOf<M[N][1]>;
};

/** Members are listed by rising id. Those that are not listed are skipped when reading. */
export function struct<const M extends Members>(members: M): ThriftType<StructOf<M>> {
  const listed = Object.entries(members).map(([name, [id, type]]) => {
    return { name, id, key: `field_${id}`, type: type as ThriftType<unknown> };
  });
  return {
    wireType: () => WIRE.struct,
    toWire(value: Record<string, unknown>) {
      const fields: ThriftStruct['fields'] = [];
      for (const { name, id, type } of listed) {
        const member = value[name];
        if (member !== undefined) fields.push([id, type.wireType(member), type.toWire(member)]);
      }
      return new ThriftStruct(fields);
    },
    fromWire(wire) {
      const fields = expect<Record<string, unknown>>(wire, typeof wire === 'object', 'a struct');
      const value: Record<string, unknown> = {};
      for (const { name, key, type } of listed) {
        if (fields[key] !== undefined) value[name] = type.fromWire(fields[key]);
        else if (!type.optional) throw new Error(`${name} is missing`);
      }
      return value as StructOf<M>;
    },
  };
}
