import type { AvroInput } from './avro-bytes.ts';

export type AvroType = string | AvroType[] | AvroComplex;

export interface AvroComplex {
  type: AvroType;
  name?: string;
  fields?: AvroField[];
  items?: AvroType;
  values?: AvroType;
  size?: number;
  [attribute: string]: unknown;
}

export interface AvroField {
  name: string;
  type: AvroType;
  'field-id'?: number;
  default?: null;
}

export type Decoder = (input: AvroInput) => unknown;

export interface DecoderPlan {
  /** The name under which each field id is read, whatever the writer called it. */
  names: ReadonlyMap<number, string>;
  /** Decoders for some field ids, each made from the field's type once any union with null is taken off. */
  special?: ReadonlyMap<number, (type: AvroComplex, compile: (type: AvroType) => Decoder) => Decoder>;
}

export function required(id: number, name: string, type: AvroType): AvroField {
  return { name, type, 'field-id': id };
}

export function optional(id: number, name: string, type: AvroType): AvroField {
  return { name, type: ['null', type], default: null, 'field-id': id };
}

export function record(name: string, fields: AvroField[]): AvroComplex {
  return { type: 'record', name, fields };
}

export function arrayOf(elementId: number, items: AvroType): AvroComplex {
  return { type: 'array', items, 'element-id': elementId };
}

/** Every field's name by its id, at any depth. */
export function namesIn(type: AvroType): [number, string][] {
  if (typeof type === 'string') return [];
  if (Array.isArray(type)) return type.flatMap(namesIn);
  if (type.items) return namesIn(type.items);
  return (type.fields ?? []).flatMap((field) => [[field['field-id']!, field.name], ...namesIn(field.type)]);
}

const PRIMITIVES = new Map<string, Decoder>([
  ['null', () => undefined],
  ['boolean', (input) => input.buffer[input.skip(1)] !== 0],
  ['int', (input) => input.number()],
  ['enum', (input) => input.number()],
  ['long', (input) => input.long()],
  ['float', (input) => input.buffer.readFloatLE(input.skip(4))],
  ['double', (input) => input.buffer.readDoubleLE(input.skip(8))],
  ['bytes', (input) => input.bytes()],
  ['string', (input) => input.string()],
]);

/** A decoder for the writer's schema. Null is read as undefined, and fields with other ids than the plan's are dropped. */
export function compileDecoder(schema: AvroType, { names, special }: DecoderPlan): Decoder {
  const namedTypes = new Map<string, Decoder>();

  function compile(type: AvroType, id?: number): Decoder {
    if (Array.isArray(type)) {
      const branches = type.map((branch) => compile(branch, id));
      return (input) => branches[input.number()](input);
    }
    if (typeof type === 'string') {
      const decoder = PRIMITIVES.get(type) ?? namedTypes.get(type.slice(type.lastIndexOf('.') + 1));
      if (!decoder) throw new TypeError(`its schema has the unknown type ${type}`);
      return decoder;
    }
    const decoder = special?.get(id!)?.(type, compile) ?? compileComplex(type);
    if (type.name) namedTypes.set(type.name.slice(type.name.lastIndexOf('.') + 1), decoder);
    return decoder;
  }

  function compileComplex({ type, fields, items, values, size }: AvroComplex): Decoder {
    if (type === 'fixed') return (input) => input.fixed(size!);
    if (type === 'array') return listDecoder(compile(items!));
    if (type === 'map') {
      const value = compile(values!);
      return listDecoder((input) => [input.string(), value(input)]);
    }
    if (type !== 'record') return compile(type);
    const steps = fields!.map((field) => ({
      name: names.get(field['field-id']!),
      decode: compile(field.type, field['field-id']),
    }));
    return (input) => {
      const result: Record<string, unknown> = {};
      for (const { name, decode } of steps) {
        const value = decode(input);
        if (name !== undefined) result[name] = value;
      }
      return result;
    };
  }

  return compile(schema);
}

function listDecoder(item: Decoder): Decoder {
  return (input) => {
    const items = [];
    for (let count = input.blockCount(); count > 0; count = input.blockCount()) {
      for (; count > 0; count--) items.push(item(input));
    }
    return items;
  };
}
