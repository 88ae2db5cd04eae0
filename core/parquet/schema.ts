import { isDeepStrictEqual } from 'node:util';
import { childrenOf, isPrimitive, MAX_INT64_DIGITS, type Field, type PrimitiveType } from '../columns/types.ts';
import { VarveError } from '../errors.ts';
import { ConvertedType, PhysicalType, Repetition, type FileMetaData, type SchemaElement } from './format.ts';

export interface ParquetSchema {
  /** Depth first, from the root. */
  elements: SchemaElement[];
  leaves: Leaf[];
}

/** A primitive column, which has one chunk in each row group. */
export interface Leaf {
  field: Field;
  type: PrimitiveType;
  path: string[];
  physicalType: number;
  /** Of a FIXED_LEN_BYTE_ARRAY. */
  fixedBytes: number | undefined;
  maxDefinition: number;
  maxRepetition: number;
}

type Place = Pick<Leaf, 'path' | 'maxDefinition' | 'maxRepetition'>;
type Annotation = Omit<SchemaElement, 'name'>;

const MAX_INT32_DIGITS = 9;
const UUID_BYTES = 16;
const MICROS = { MICROS: {} };
const GROUPS = {
  struct: undefined,
  list: { repeatedName: 'list', annotation: { converted_type: ConvertedType.LIST, logicalType: { LIST: {} } } },
  map: { repeatedName: 'key_value', annotation: { converted_type: ConvertedType.MAP, logicalType: { MAP: {} } } },
};

/** How Iceberg lays these fields out in Parquet. */
export function parquetSchemaOf(fields: readonly Field[]): ParquetSchema {
  const schema: ParquetSchema = { elements: [{ name: 'table', num_children: fields.length }], leaves: [] };
  for (const field of fields) addField(schema, field, { path: [], maxDefinition: 0, maxRepetition: 0 });
  return schema;
}

/** Whether a file's row groups, statistics included, mean the same in a file that varve writes for these fields. */
export function canCopyFrom(footer: FileMetaData, fields: readonly Field[]): boolean {
  const hasKnownOrders = footer.column_orders?.every((order) => order.TYPE_ORDER !== undefined) ?? false;
  return hasKnownOrders && isDeepStrictEqual(footer.schema.slice(1), parquetSchemaOf(fields).elements.slice(1));
}

function addField(schema: ParquetSchema, field: Field, parent: Place): void {
  const { name, type, required, id } = field;
  const place = { ...parent, path: [...parent.path, name], maxDefinition: parent.maxDefinition + (required ? 0 : 1) };
  const element: SchemaElement = { name, repetition_type: required ? Repetition.REQUIRED : Repetition.OPTIONAL };
  if (id !== undefined) element.field_id = id;
  schema.elements.push(element);
  if (isPrimitive(type)) {
    const { type: physicalType, type_length: fixedBytes } = Object.assign(element, annotationOf(type));
    schema.leaves.push({ field, type, physicalType, fixedBytes, ...place });
    return;
  }
  const children = childrenOf(type);
  if (children.length === 0) {
    throw new VarveError('config', `${place.path.join('.')} is a struct with no fields, which Parquet cannot store`, {
      fix: 'give it a field, or declare it as json',
    });
  }
  const group = GROUPS[type.kind];
  element.num_children = group ? 1 : children.length;
  if (group) {
    Object.assign(element, group.annotation);
    const { repeatedName } = group;
    schema.elements.push({ name: repeatedName, repetition_type: Repetition.REPEATED, num_children: children.length });
    place.path.push(repeatedName);
    place.maxDefinition++;
    place.maxRepetition++;
  }
  for (const child of children) addField(schema, child, place);
}

function annotationOf(type: PrimitiveType): Annotation & { type: number } {
  switch (type.kind) {
    case 'boolean':
      return { type: PhysicalType.BOOLEAN };
    case 'int':
      return { type: PhysicalType.INT32 };
    case 'long':
      return { type: PhysicalType.INT64 };
    case 'float':
      return { type: PhysicalType.FLOAT };
    case 'double':
      return { type: PhysicalType.DOUBLE };
    case 'date':
      return { type: PhysicalType.INT32, converted_type: ConvertedType.DATE, logicalType: { DATE: {} } };
    case 'time':
      return { type: PhysicalType.INT64, logicalType: { TIME: { isAdjustedToUTC: false, unit: MICROS } } };
    case 'timestamp':
    case 'timestamp_ntz':
      return {
        type: PhysicalType.INT64,
        converted_type: ConvertedType.TIMESTAMP_MICROS,
        logicalType: { TIMESTAMP: { isAdjustedToUTC: type.kind === 'timestamp', unit: MICROS } },
      };
    // Iceberg v2 has no JSON type.
    case 'json':
    case 'string':
      return { type: PhysicalType.BYTE_ARRAY, converted_type: ConvertedType.UTF8, logicalType: { STRING: {} } };
    case 'binary':
      return { type: PhysicalType.BYTE_ARRAY };
    case 'uuid':
      return { type: PhysicalType.FIXED_LEN_BYTE_ARRAY, type_length: UUID_BYTES, logicalType: { UUID: {} } };
    case 'fixed':
      return { type: PhysicalType.FIXED_LEN_BYTE_ARRAY, type_length: type.length };
    case 'decimal': {
      const digits = { scale: type.scale, precision: type.precision };
      const annotation = { ...digits, converted_type: ConvertedType.DECIMAL, logicalType: { DECIMAL: digits } };
      if (type.precision <= MAX_INT32_DIGITS) return { ...annotation, type: PhysicalType.INT32 };
      if (type.precision <= MAX_INT64_DIGITS) return { ...annotation, type: PhysicalType.INT64 };
      return { ...annotation, type: PhysicalType.FIXED_LEN_BYTE_ARRAY, type_length: decimalBytes(type.precision) };
    }
  }
}

/** The fewest bytes that hold this many digits and a sign. */
export function decimalBytes(precision: number): number {
  return Math.ceil((precision * Math.log2(10) + 1) / 8);
}
