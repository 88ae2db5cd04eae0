import type { PrimitiveType } from '../../../core/columns/types.ts';
import { connectMeaning } from '../connect/named-types.ts';
import type { SchemaText } from '../registry/client.ts';
import { enumerated } from '../schemas/meanings.ts';
import { scalarShape, type Member, type Shape } from '../schemas/shape.ts';
import { withinLimits } from '../schemas/targets.ts';
import { Wire } from './read.ts';
import { withLogicalType } from './logical-types.ts';

type Json = Record<string, unknown>;
/** A type in the place where it is used. */
type Use = Omit<Member, 'name'>;

const PRIMITIVES = new Map<unknown, [wire: number, holds: PrimitiveType]>([
  ['null', [Wire.NULL, { kind: 'string' }]],
  ['boolean', [Wire.BOOLEAN, { kind: 'boolean' }]],
  ['int', [Wire.INT, { kind: 'int' }]],
  ['long', [Wire.LONG, { kind: 'long' }]],
  ['float', [Wire.FLOAT, { kind: 'float' }]],
  ['double', [Wire.DOUBLE, { kind: 'double' }]],
  ['bytes', [Wire.BYTES, { kind: 'binary' }]],
  ['string', [Wire.STRING, { kind: 'string' }]],
]);

/**
 * The shape of a row. Only what decoding needs is checked: libraries disagree on defaults and on legal names, and
 * records that one of them wrote must be readable all the same.
 */
export function parseAvroSchema({ text, references }: SchemaText): Shape {
  const parser = new SchemaParser();
  for (const reference of references.values()) parser.parse(JSON.parse(reference), '');
  const root = parser.parse(JSON.parse(text), '');
  const isRow = root.shape.wire === Wire.RECORD && root.number === undefined && !root.shape.meaning;
  if (isRow || (root.shape.isUnion && root.nullBranch === undefined)) return withinLimits(root.shape);
  return withinLimits(recordOf([{ name: 'value', ...root }]));
}

class SchemaParser {
  private readonly named = new Map<string, Shape>();
  private readonly fullNames = new Map<Shape, string>();

  /** `beside` is the field that holds the type. Some writers put `logicalType` there. */
  parse(schema: unknown, namespace: string, beside: Json = {}): Use {
    if (Array.isArray(schema)) return this.parseUnion(schema, namespace, beside);
    const definition = (typeof schema === 'string' ? { type: schema } : schema) as Json;
    if (definition?.type === undefined) throw new Error(`${JSON.stringify(schema)?.slice(0, 60)} is not an Avro type`);
    if (typeof definition.type !== 'string') return this.parse(definition.type, namespace, definition);
    return { shape: this.parseType(definition, namespace, beside) };
  }

  private parseType(definition: Json, namespace: string, beside: Json): Shape {
    const primitive = PRIMITIVES.get(definition.type);
    if (primitive)
      return annotate(scalarShape(...primitive), definition.logicalType ? definition : { ...beside, ...definition });
    switch (definition.type) {
      case 'record':
      case 'error':
        return this.parseRecord(definition, namespace);
      case 'enum':
        return this.define(definition, namespace, enumOf(listAt(definition, 'symbols')));
      case 'fixed':
        return this.define(definition, namespace, annotate(fixedOf(definition.size), { ...beside, ...definition }));
      case 'array':
        return this.parseArray(definition, namespace);
      case 'map':
        return mapOf([
          { name: 'key', shape: scalarShape(Wire.STRING, { kind: 'string' }) },
          { name: 'value', ...this.parse(definition.values, namespace) },
        ]);
      default:
        return this.lookUp(definition.type as string, namespace);
    }
  }

  private parseRecord(definition: Json, namespace: string): Shape {
    const shape = this.define(definition, namespace, { ...recordOf([]), isNamed: true });
    const inner = this.fullNames.get(shape)!.replace(/\.?[^.]*$/, '');
    const names = new Set<unknown>();
    for (const field of listAt(definition, 'fields') as Json[]) {
      if (typeof field?.name !== 'string' || names.has(field.name)) {
        throw new Error(`a field of ${definition.name} has no name, or the name of another`);
      }
      names.add(field.name);
      const use = this.parse(field.type, inner, field);
      // A field that is always null takes no bytes, and needs no column.
      if (use.shape.wire !== Wire.NULL || use.number !== undefined) shape.members.push({ name: field.name, ...use });
    }
    shape.meaning = connectMeaning(definition['connect.name'] ?? this.fullNames.get(shape), {}, 'struct');
    return shape;
  }

  private parseArray(definition: Json, namespace: string): Shape {
    const element = this.parse(definition.items, namespace);
    const { shape } = element;
    // Connect and Iceberg write a map whose keys are not strings as an array of pairs.
    const isPair = shape.members.map((member) => member.name).join() === 'key,value' && element.number === undefined;
    const isMap =
      definition.logicalType === 'map' ||
      (definition.items as Json)['connect.internal.type'] === 'MapEntry' ||
      this.fullNames.get(shape) === 'io.confluent.connect.avro.MapEntry';
    const hasPlainKey = isPair && shape.members[0].number === undefined && shape.members[0].shape.members.length === 0;
    if (isMap && hasPlainKey && shape.members[0].shape.wire !== Wire.RECORD) return mapOf(shape.members);
    return { wire: Wire.BLOCKS, holds: { kind: 'list' }, members: [{ name: 'element', ...element }] };
  }

  private parseUnion(branches: unknown[], namespace: string, beside: Json): Use {
    const uses = branches.map((branch) => this.parse(branch, namespace, beside));
    if (uses.some((use) => use.number !== undefined || use.shape.isUnion))
      throw new Error('a union holds another union');
    const nullIndex = uses.findIndex(({ shape }) => shape.wire === Wire.NULL);
    const nullBranch = nullIndex < 0 ? undefined : nullIndex;
    const values = uses.map(({ shape }, number) => ({ shape, number })).filter(({ number }) => number !== nullBranch);
    if (values.length <= 1)
      return { ...(values[0] ?? { shape: scalarShape(...PRIMITIVES.get('null')!), number: 0 }), nullBranch };
    const fullNames = values.map(({ shape, number }) => this.fullNames.get(shape) ?? typeName(branches[number]));
    const members = branchNames(fullNames).map((name, index) => ({ name, ...values[index] }));
    return { shape: { wire: Wire.UNION, holds: { kind: 'struct' }, members, isUnion: true }, nullBranch };
  }

  private define(definition: Json, namespace: string, shape: Shape): Shape {
    if (typeof definition.name !== 'string') throw new Error(`a ${definition.type} has no name`);
    const fullName = qualify(definition.name, (definition.namespace as string | undefined) ?? namespace);
    this.named.set(fullName, shape);
    this.fullNames.set(shape, fullName);
    return shape;
  }

  private lookUp(name: string, namespace: string): Shape {
    const shape = this.named.get(qualify(name, namespace)) ?? this.named.get(name);
    if (shape === undefined) throw new Error(`the type ${name} is not defined before its use`);
    return shape;
  }
}

function annotate(shape: Shape, definition: Json): Shape {
  const logical = withLogicalType(shape, definition);
  if (logical !== shape || shape.wire === Wire.NULL) return logical;
  const parameters = (definition['connect.parameters'] ?? {}) as Json;
  return { ...shape, meaning: connectMeaning(definition['connect.name'], parameters, shape.holds.kind) };
}

function qualify(name: string, namespace: string): string {
  return name.includes('.') || namespace === '' ? name : `${namespace}.${name}`;
}

function typeName(schema: unknown): string {
  return typeof schema === 'string' ? schema : typeName((schema as Json).type);
}

/** Short names where they differ even without case, and otherwise full ones. */
function branchNames(fullNames: readonly string[]): string[] {
  const shortNames = fullNames.map((name) => name.replace(/.*\./, ''));
  const isShared = (name: string): boolean =>
    shortNames.filter((other) => other.toLowerCase() === name.toLowerCase()).length > 1;
  const names = shortNames.map((name, index) => (isShared(name) ? fullNames[index].replaceAll('.', '_') : name));
  return names.map((name, index) => (names.indexOf(name) === index ? name : `${name}_${index}`));
}

function listAt(definition: Json, key: string): unknown[] {
  const list = definition[key];
  if (!Array.isArray(list)) throw new Error(`${definition.name} has no list of ${key}`);
  return list;
}

function recordOf(members: Member[]): Shape {
  return { wire: Wire.RECORD, holds: { kind: 'struct' }, members };
}

function mapOf(keyAndValue: Member[]): Shape {
  return { wire: Wire.BLOCKS, holds: { kind: 'map' }, members: [{ name: 'entry', shape: recordOf(keyAndValue) }] };
}

function enumOf(symbols: readonly unknown[]): Shape {
  const meaning = enumerated(new Map(symbols.map((symbol, index) => [index, String(symbol)])));
  return { ...scalarShape(Wire.ENUM, { kind: 'int' }, meaning), size: symbols.length };
}

function fixedOf(size: unknown): Shape {
  if (typeof size !== 'number' || (size | 0) !== size || size < 0) throw new Error('a fixed has no valid size');
  // Parquet has no fixed type of no bytes.
  return { ...scalarShape(Wire.FIXED, size > 0 ? { kind: 'fixed', length: size } : { kind: 'binary' }), size };
}
