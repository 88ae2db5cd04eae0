import { formatType, type DataType, type Field } from '../columns/types.ts';
import { VarveError } from '../errors.ts';
import type { PartitionSpec, SortOrder, Transform } from './layout.ts';
import { formatTransform, parseTransform } from './transforms.ts';

export interface SchemaJson extends StructJson {
  'schema-id': number;
  'identifier-field-ids'?: number[];
}

export interface SpecJson {
  'spec-id': number;
  fields: { name: string; transform: string; 'source-id': number; 'field-id': number }[];
}

export interface SortOrderJson {
  'order-id': number;
  fields: { transform: string; 'source-id': number; direction: string; 'null-order': string }[];
}

interface StructJson {
  type: 'struct';
  fields: FieldJson[];
}

interface FieldJson {
  id: number;
  name: string;
  required: boolean;
  type: TypeJson;
}

type TypeJson =
  | string
  | StructJson
  | { type: 'list'; 'element-id': number; element: TypeJson; 'element-required': boolean }
  | { type: 'map'; 'key-id': number; key: TypeJson; 'value-id': number; value: TypeJson; 'value-required': boolean };

const SAME_NAMES = ['boolean', 'int', 'long', 'float', 'double', 'string', 'binary', 'date', 'time', 'uuid'] as const;

export function fieldsFromJson({ fields }: StructJson): Field[] {
  return fields.map(({ id, name, required, type }) => fieldFromJson(id, name, required, type));
}

/** What `earlier` says about a column beyond its name and type, such as its `doc`, is kept. */
export function schemaToJson(id: number, fields: readonly Field[], earlier?: SchemaJson): SchemaJson {
  const earlierFields = new Map(earlier && namedFieldsIn(earlier).map((field) => [field.id, field]));
  return { ...earlier, ...structToJson(fields, earlierFields), 'schema-id': id };
}

export function specFromJson(json: SpecJson): PartitionSpec {
  const fields = json.fields.map((field) => ({
    id: field['field-id'],
    name: field.name,
    sourceId: field['source-id'],
    transform: knownTransform(field.transform),
  }));
  return { id: json['spec-id'], fields };
}

export function specToJson(spec: PartitionSpec): SpecJson {
  const fields = spec.fields.map(({ id, name, sourceId, transform }) => ({
    name,
    transform: formatTransform(transform),
    'source-id': sourceId,
    'field-id': id,
  }));
  return { 'spec-id': spec.id, fields };
}

export function orderFromJson(json: SortOrderJson): SortOrder {
  const keys = json.fields.map((field) => ({
    sourceId: field['source-id'],
    transform: knownTransform(field.transform),
    descending: field.direction === 'desc',
    nullsFirst: field['null-order'] === 'nulls-first',
  }));
  return { id: json['order-id'], keys };
}

export function orderToJson(order: SortOrder): SortOrderJson {
  const fields = order.keys.map(({ sourceId, transform, descending, nullsFirst }) => ({
    transform: formatTransform(transform),
    'source-id': sourceId,
    direction: descending ? 'desc' : 'asc',
    'null-order': nullsFirst ? 'nulls-first' : 'nulls-last',
  }));
  return { 'order-id': order.id, fields };
}

function knownTransform(text: string): Transform {
  const transform = parseTransform(text);
  if (transform) return transform;
  throw new VarveError('unreadable', `the table is partitioned or sorted by ${text}, which varve does not know`);
}

function fieldFromJson(id: number, name: string, required: boolean, type: TypeJson): Field {
  return { id, name, required, type: typeFromJson(type, name) };
}

function typeFromJson(json: TypeJson, name: string): DataType {
  if (typeof json === 'string') return primitiveFromJson(json, name);
  if (json.type === 'struct') return { kind: 'struct', fields: fieldsFromJson(json) };
  if (json.type === 'list') {
    const element = fieldFromJson(json['element-id'], 'element', json['element-required'], json.element);
    return { kind: 'list', element };
  }
  const key = fieldFromJson(json['key-id'], 'key', true, json.key);
  return { kind: 'map', key, value: fieldFromJson(json['value-id'], 'value', json['value-required'], json.value) };
}

function primitiveFromJson(text: string, name: string): DataType {
  const kind = SAME_NAMES.find((known) => known === text);
  if (kind) return { kind };
  if (text === 'timestamptz') return { kind: 'timestamp' };
  if (text === 'timestamp') return { kind: 'timestamp_ntz' };
  const decimal = /^decimal\(\s*(\d+)\s*,\s*(\d+)\s*\)$/.exec(text);
  if (decimal) return { kind: 'decimal', precision: Number(decimal[1]), scale: Number(decimal[2]) };
  const fixed = /^fixed\[\s*(\d+)\s*\]$/.exec(text);
  if (fixed) return { kind: 'fixed', length: Number(fixed[1]) };
  throw new VarveError('unreadable', `the table's column ${name} has the type ${text}, which Iceberg version 2 lacks`);
}

function structToJson(fields: readonly Field[], earlier: Map<number, FieldJson>): StructJson {
  const fieldToJson = (field: Field): FieldJson => ({
    ...earlier.get(idOf(field)),
    id: idOf(field),
    name: field.name,
    required: field.required,
    type: typeToJson(field.type, earlier),
  });
  return { type: 'struct', fields: fields.map(fieldToJson) };
}

function typeToJson(type: DataType, earlier: Map<number, FieldJson>): TypeJson {
  switch (type.kind) {
    case 'struct':
      return structToJson(type.fields, earlier);
    case 'list':
      return {
        type: 'list',
        'element-id': idOf(type.element),
        element: typeToJson(type.element.type, earlier),
        'element-required': type.element.required,
      };
    case 'map':
      return {
        type: 'map',
        'key-id': idOf(type.key),
        key: typeToJson(type.key.type, earlier),
        'value-id': idOf(type.value),
        value: typeToJson(type.value.type, earlier),
        'value-required': type.value.required,
      };
    case 'json':
      return 'string';
    case 'timestamp':
      return 'timestamptz';
    case 'timestamp_ntz':
      return 'timestamp';
    case 'fixed':
      return `fixed[${type.length}]`;
    default:
      return formatType(type);
  }
}

function namedFieldsIn(type: TypeJson): FieldJson[] {
  if (typeof type === 'string') return [];
  if (type.type === 'struct') return type.fields.flatMap((field) => [field, ...namedFieldsIn(field.type)]);
  return (type.type === 'list' ? [type.element] : [type.key, type.value]).flatMap(namedFieldsIn);
}

function idOf({ id, name }: Field): number {
  if (id === undefined) throw new VarveError('internal', `the column ${name} has no field id`);
  return id;
}
