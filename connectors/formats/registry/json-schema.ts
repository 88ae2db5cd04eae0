import { REST_FIELD, type DataType, type Field } from '../../../core/columns/types.ts';
import type { SchemaText } from './client.ts';

interface JsonSchema {
  $ref?: string;
  type?: string | string[];
  format?: string;
  properties?: Record<string, JsonSchema>;
  additionalProperties?: JsonSchema | boolean;
  items?: JsonSchema;
  oneOf?: JsonSchema[];
  anyOf?: JsonSchema[];
  allOf?: JsonSchema[];
}

/** References can make a short schema stand for a vast one. What lies past this is left to inference. */
const MAX_VISITS = 50_000;
const JSON_TYPE: DataType = { kind: 'json' };

const SCALARS = new Map<string, DataType>([
  ['boolean', { kind: 'boolean' }],
  ['integer', { kind: 'long' }],
  ['number', { kind: 'double' }],
  ['string', { kind: 'string' }],
  ['string date-time', { kind: 'timestamp' }],
  ['string date', { kind: 'date' }],
]);

/** The columns that a JSON Schema makes certain. A property whose type it leaves open gets none. */
export function fieldsOfJsonSchema({ text, references }: SchemaText): readonly Field[] {
  const documents = new Map(Array.from(references, ([name, source]) => [name, JSON.parse(source) as JsonSchema]));
  const open = new Set<JsonSchema>();
  let visits = 0;

  function typeOf(schema: JsonSchema | undefined, document: JsonSchema): DataType | undefined {
    if (typeof schema !== 'object' || schema === null || ++visits > MAX_VISITS) return undefined;
    if (open.has(schema)) return JSON_TYPE;
    open.add(schema);
    const type = schema.$ref === undefined ? ownType(schema, document) : referredType(schema.$ref, document);
    open.delete(schema);
    return type;
  }

  function referredType(reference: string, document: JsonSchema): DataType | undefined {
    const [name, pointer = ''] = reference.split('#');
    const home = name === '' ? document : documents.get(name);
    const keys = pointer.split('/').slice(1);
    const target = keys.reduce<unknown>((node, key) => (node as Record<string, unknown> | undefined)?.[key], home);
    return home && typeOf(target as JsonSchema, home);
  }

  function ownType(schema: JsonSchema, document: JsonSchema): DataType | undefined {
    const kinds = [schema.type ?? (schema.properties ? 'object' : [])].flat().filter((kind) => kind !== 'null');
    if (kinds.length > 1) return JSON_TYPE;
    if (kinds.length === 0) {
      const choices = (schema.oneOf ?? schema.anyOf ?? schema.allOf ?? []).filter((choice) => choice.type !== 'null');
      return choices.length === 1 ? typeOf(choices[0], document) : undefined;
    }
    if (kinds[0] === 'object') return objectType(schema, document);
    if (kinds[0] !== 'array') return SCALARS.get(`${kinds[0]} ${schema.format}`) ?? SCALARS.get(kinds[0]);
    const [element] = fieldOf('element', schema.items, document);
    return element && { kind: 'list', element };
  }

  function objectType(
    { properties = {}, additionalProperties }: JsonSchema,
    document: JsonSchema,
  ): DataType | undefined {
    const fields = Object.entries(properties).flatMap(([name, schema]) => fieldOf(name, schema, document));
    if (Object.keys(properties).length > 0) return fields.length > 0 ? { kind: 'struct', fields } : undefined;
    const [value] = fieldOf('value', additionalProperties as JsonSchema, document);
    return value && { kind: 'map', key: { name: 'key', type: { kind: 'string' }, required: true }, value };
  }

  function fieldOf(name: string, schema: JsonSchema | undefined, document: JsonSchema): Field[] {
    const type = typeOf(schema, document);
    return type ? [{ name, type, required: false, inferred: true }] : [];
  }

  const root = JSON.parse(text) as JsonSchema;
  const type = typeOf(root, root);
  return type?.kind === 'struct' ? type.fields.filter(({ name }) => name.toLowerCase() !== REST_FIELD.name) : [];
}
