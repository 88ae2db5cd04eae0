import type { DataType, PrimitiveType } from '../../../core/columns/types.ts';
import { decimalText } from '../schemas/decimals.ts';
import { mapValues } from '../schemas/map-values.ts';
import { parsedFrom } from '../schemas/meanings.ts';
import type { Meaning } from '../schemas/shape.ts';
import { storedType, type WriterField } from '../schemas/writer-field.ts';
import { connectMeaning } from './named-types.ts';

interface ConnectSchema {
  type: string;
  name?: string;
  parameters?: Record<string, unknown>;
  fields?: (ConnectSchema & { field: string })[];
  items?: ConnectSchema;
  keys?: ConnectSchema;
  values?: ConnectSchema;
}

const STRING: PrimitiveType = { kind: 'string' };
const JSON_TYPE: PrimitiveType = { kind: 'json' };

const PRIMITIVES = new Map<string, PrimitiveType>([
  ['boolean', { kind: 'boolean' }],
  ['int8', { kind: 'int' }],
  ['int16', { kind: 'int' }],
  ['int32', { kind: 'int' }],
  ['int64', { kind: 'long' }],
  ['float', { kind: 'float' }],
  ['float32', { kind: 'float' }],
  ['double', { kind: 'double' }],
  ['float64', { kind: 'double' }],
  ['string', STRING],
  ['bytes', { kind: 'binary' }],
]);

/** The field that the `schema` of an envelope describes. Throws if it is no such schema. */
export function connectField(name: string, schema: ConnectSchema | undefined): WriterField {
  const leaf = (type: DataType, meaning?: Meaning): WriterField => ({ name, type, children: [], meaning });
  const parent = (kind: 'struct' | 'list' | 'map', children: WriterField[]): WriterField =>
    parentOf(name, kind, children);
  switch (schema?.type) {
    case 'struct': {
      const children = (schema.fields ?? []).map((field) => connectField(String(field.field), field));
      if (new Set(children.map((child) => child.name)).size < children.length)
        throw new Error('a struct repeats a field');
      if (children.length === 0) return leaf(JSON_TYPE);
      return { ...parent('struct', children), meaning: connectMeaning(schema.name, {}, 'struct') };
    }
    case 'array':
      return parent('list', [connectField('element', schema.items)]);
    case 'map':
      // With other keys than strings, Connect writes a list of pairs.
      if (schema.keys?.type !== 'string') return leaf(JSON_TYPE);
      return parent('map', [
        parentOf('entry', 'struct', [connectField('key', { type: 'string' }), connectField('value', schema.values)]),
      ]);
  }
  const type = PRIMITIVES.get(schema?.type ?? '');
  if (!schema || !type) throw new Error('a type is missing or unknown');
  const meaning = connectMeaning(schema.name, schema.parameters ?? {}, type.kind);
  if (type.kind !== 'binary' || !meaning) return leaf(type, meaning);
  return leaf(JSON_TYPE, jsonDecimal(meaning.type, Number(schema.parameters?.scale)));
}

export function parentOf(name: string, kind: 'struct' | 'list' | 'map', children: WriterField[]): WriterField {
  return { name, type: storedType({ kind }, children), children };
}

/** By the converter's `decimal.format`, a decimal is a number or base64. The schema does not say which. */
function jsonDecimal(type: PrimitiveType, scale: number): Meaning {
  const numeral = (json: string): string | undefined => {
    if (/^-?\d/.test(json)) return json;
    const base64: unknown = JSON.parse(json);
    const isBase64 = typeof base64 === 'string' && /^[a-z\d+/]+={0,2}$/i.test(base64);
    return isBase64 ? decimalText(Buffer.from(base64, 'base64'), scale) : undefined;
  };
  return parsedFrom(type, { type: STRING, convert: (stored) => mapValues(stored, STRING, numeral) });
}
