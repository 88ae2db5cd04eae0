export type TimeUnit = 's' | 'ms' | 'us' | 'ns';

type SimpleKind =
  | 'boolean'
  | 'int'
  | 'long'
  | 'float'
  | 'double'
  | 'string'
  | 'binary'
  | 'date'
  | 'time'
  | 'uuid'
  | 'json';

export type PrimitiveType =
  | { kind: SimpleKind }
  /** Always held as microseconds. `unit` only says how to read a number in the input. */
  | { kind: 'timestamp' | 'timestamp_ntz'; unit?: TimeUnit }
  | { kind: 'decimal'; precision: number; scale: number }
  | { kind: 'fixed'; length: number };

export type DataType =
  | PrimitiveType
  | { kind: 'struct'; fields: readonly Field[] }
  | { kind: 'list'; element: Field }
  | { kind: 'map'; key: Field; value: Field };

/** Never changed once made, so code may cache by the identity of a field or of a list of fields. */
export interface Field {
  /** Inside lists and maps: "element", "key" and "value". */
  name: string;
  type: DataType;
  required: boolean;
  /** The table's field id. Input fields have none. */
  id?: number;
  /** The type was guessed from values, so a value that does not fit it is not the record's fault. */
  inferred?: boolean;
}

/** The column that keeps values which fit no other: a JSON object, nested as the record was. */
export const REST_FIELD: Field = { name: '_rest', type: { kind: 'json' }, required: false };

/** The most digits that a 64-bit integer always holds. Wider decimals are `WIDE_DECIMAL_BYTES`, big-endian. */
export const MAX_INT64_DIGITS = 18;
export const WIDE_DECIMAL_BYTES = 16;

export function isPrimitive(type: DataType): type is PrimitiveType {
  return type.kind !== 'struct' && type.kind !== 'list' && type.kind !== 'map';
}

export function childrenOf(type: DataType): readonly Field[] {
  if (type.kind === 'struct') return type.fields;
  if (type.kind === 'list') return [type.element];
  return type.kind === 'map' ? [type.key, type.value] : [];
}

/** The same kind of type around other children, in the order of `childrenOf`. */
export function withChildren(type: DataType, children: readonly Field[]): DataType {
  if (type.kind === 'struct') return { kind: 'struct', fields: children };
  if (type.kind === 'list') return { kind: 'list', element: children[0] };
  return type.kind === 'map' ? { kind: 'map', key: children[0], value: children[1] } : type;
}

/** What a list column holds. A map is laid out as a list of key and value structs. */
export function elementTypeOf(type: DataType & { kind: 'list' | 'map' }): DataType {
  return type.kind === 'list' ? type.element.type : { kind: 'struct', fields: [type.key, type.value] };
}

/** Whether Iceberg lets a column change from one type to the other without rewriting files. */
export function widensTo(from: DataType, to: DataType): boolean {
  if (from.kind === 'decimal' && to.kind === 'decimal') return from.scale === to.scale && from.precision < to.precision;
  return (from.kind === 'int' && to.kind === 'long') || (from.kind === 'float' && to.kind === 'double');
}

/** The type as a pipeline file spells it. */
export function formatType(type: DataType): string {
  switch (type.kind) {
    case 'timestamp':
    case 'timestamp_ntz':
      return type.unit ? `${type.kind}(${type.unit})` : type.kind;
    case 'decimal':
      return `decimal(${type.precision}, ${type.scale})`;
    case 'fixed':
      return `fixed(${type.length})`;
    case 'struct':
      return `struct<${type.fields.map((field) => `${field.name}: ${formatFieldType(field)}`).join(', ')}>`;
    case 'list':
      return `list<${formatFieldType(type.element)}>`;
    case 'map':
      return `map<${formatType(type.key.type)}, ${formatFieldType(type.value)}>`;
    default:
      return type.kind;
  }
}

export function formatFieldType(field: Field): string {
  return formatType(field.type) + (field.required ? ' not null' : '');
}
