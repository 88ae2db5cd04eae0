import avro from 'avsc';
import { stringify } from 'lossless-json';
import protobuf from 'protobufjs';
import type { DataType, Field } from '../../core/columns/types.ts';

export type EncodingName = 'json' | 'avro' | 'protobuf';

export interface Encoding {
  /** What goes into the format's `schema_file`. */
  schemaText?: string;
  encode(record: Record<string, unknown>): Uint8Array;
}

export const ENCODINGS: Record<EncodingName, (fields: readonly Field[]) => Encoding> = {
  json: () => ({ encode: (record) => Buffer.from(stringify(record) as string) }),
  avro: avroEncoding,
  protobuf: protobufEncoding,
};

/** avsc's own longs are doubles. */
export const exactLong = avro.types.LongType.__with({
  fromBuffer: (bytes: Buffer) => bytes.readBigInt64LE(),
  toBuffer: (value: number | bigint) => Buffer.from(BigInt64Array.of(BigInt(value)).buffer),
  fromJSON: BigInt,
  toJSON: Number,
  isValid: (value: unknown) => typeof value === 'bigint' || Number.isInteger(value),
  compare: (left: bigint, right: bigint) => Math.sign(Number(left - right)),
});

/** Takes numbers or bigints for longs. */
export function avroEncoder(schema: unknown): (value: unknown) => Uint8Array {
  const typeHook = (inner: unknown): avro.Type | undefined =>
    inner === 'long' || (inner as { type?: unknown }).type === 'long' ? exactLong : undefined;
  const type = avro.Type.forSchema(schema as avro.Schema, { typeHook });
  return (value) => type.toBuffer(value);
}

function avroEncoding(fields: readonly Field[]): Encoding {
  const schema = avroType({ kind: 'struct', fields }, 'Row');
  return { schemaText: JSON.stringify(schema), encode: avroEncoder(schema) };
}

/** Every field is a union with null, as Kafka Connect writes them. */
function avroType(type: DataType, name: string): unknown {
  if (type.kind === 'timestamp') return { type: 'long', logicalType: 'timestamp-millis' };
  if (type.kind === 'list') return { type: 'array', items: avroType(type.element.type, name) };
  if (type.kind !== 'struct') return type.kind;
  const fields = type.fields.map((field) => ({ name: field.name, type: ['null', avroType(field.type, field.name)] }));
  return { type: 'record', name, fields };
}

function protobufEncoding(fields: readonly Field[]): Encoding {
  const schemaText = `syntax = "proto3";\n${protobufMessage('Row', fields)}`;
  const type = protobuf.parse(schemaText, { keepCase: true }).root.lookupType('Row');
  return { schemaText, encode: (record) => type.encode(type.fromObject(record)).finish() };
}

const PROTOBUF_TYPES: Record<string, string> = { timestamp: 'int64', long: 'int64', boolean: 'bool' };

function protobufMessage(name: string, fields: readonly Field[]): string {
  const lines = fields.map((field, index) => {
    const label = field.type.kind === 'list' ? 'repeated ' : '';
    const type = field.type.kind === 'list' ? field.type.element.type : field.type;
    const typeName = type.kind === 'struct' ? field.name.toUpperCase() : (PROTOBUF_TYPES[type.kind] ?? type.kind);
    const nested = type.kind === 'struct' ? protobufMessage(typeName, type.fields) : '';
    return `${nested}${label}${typeName} ${field.name} = ${index + 1};\n`;
  });
  return `message ${name} {\n${lines.join('')}}\n`;
}
