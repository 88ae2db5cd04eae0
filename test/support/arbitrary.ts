// fast-check generators of table schemas, and of rows that fit them, in the form that `batchOf` takes.
import * as fc from 'fast-check';
import { childrenOf, withChildren, type DataType, type Field } from '../../core/columns/types.ts';
import type { Row, Value } from '../../core/columns/values.ts';

const SIMPLE_KINDS = [
  'boolean',
  'int',
  'long',
  'float',
  'double',
  'string',
  'binary',
  'date',
  'time',
  'timestamp',
  'timestamp_ntz',
  'uuid',
  'json',
] as const;
// Years 1 to 9999, which every reader can show.
const DAYS = { min: -719_162, max: 2_932_896 };
const MICROS = { min: -62_135_596_800_000_000n, max: 253_402_300_799_999_999n };

export const arbitraryPrimitive: fc.Arbitrary<DataType> = fc.oneof(
  { weight: 13, arbitrary: fc.constantFrom(...SIMPLE_KINDS).map((kind) => ({ kind })) },
  {
    weight: 3,
    arbitrary: fc
      .tuple(fc.constantFrom(1, 7, 9, 10, 18, 19, 25, 38), fc.nat(6))
      .map(([precision, scale]) => ({ kind: 'decimal', precision, scale: Math.min(scale, precision) })),
  },
  { weight: 1, arbitrary: fc.integer({ min: 1, max: 9 }).map((length) => ({ kind: 'fixed', length })) },
);

function arbitraryType(depth = 3): fc.Arbitrary<DataType> {
  if (depth === 0) return arbitraryPrimitive;
  const key = fc.constantFrom('string', 'int', 'long').map((kind) => ({ name: 'key', type: { kind }, required: true }));
  return fc.oneof(
    { weight: 5, arbitrary: arbitraryPrimitive },
    { weight: 1, arbitrary: namedFields(depth - 1, 3).map((fields) => ({ kind: 'struct', fields })) },
    { weight: 1, arbitrary: field('element', depth - 1).map((element) => ({ kind: 'list', element })) },
    { weight: 1, arbitrary: fc.record({ kind: fc.constant('map'), key, value: field('value', depth - 1) }) },
  );
}

/** Named c0, c1, ..., with field ids. */
function arbitraryFields({ depth = 3, maxFields = 6 } = {}): fc.Arbitrary<Field[]> {
  return namedFields(depth, maxFields).map(withIds);
}

function arbitraryRows(fields: readonly Field[], { minRows = 0, maxRows = 60 } = {}): fc.Arbitrary<Row[]> {
  const row = arbitraryValue({ kind: 'struct', fields });
  const lengths = { minLength: minRows, maxLength: maxRows, size: 'max' } as const;
  // Half of the time a few rows repeat, so that dictionaries, runs and ties come about.
  const repeating = fc
    .array(row, { minLength: 1, maxLength: 5 })
    .chain((few) => fc.array(fc.constantFrom(...few), lengths));
  return fc.oneof(fc.array(row, lengths), repeating) as fc.Arbitrary<Row[]>;
}

export function arbitraryTable(
  options: { depth?: number; maxFields?: number; minRows?: number; maxRows?: number } = {},
) {
  return arbitraryFields(options).chain((fields) => arbitraryRows(fields, options).map((rows) => ({ fields, rows })));
}

function arbitraryFieldValue({ type, required }: Field): fc.Arbitrary<Value> {
  return required ? arbitraryValue(type) : fc.option(arbitraryValue(type), { freq: 4 });
}

/** Never null itself. */
export function arbitraryValue(type: DataType): fc.Arbitrary<Value> {
  switch (type.kind) {
    case 'boolean':
      return fc.boolean();
    case 'int':
      return fc.integer();
    case 'long':
      return fc.oneof(fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n }), fc.bigInt({ min: -99n, max: 99n }));
    case 'float':
      return fc.oneof(fc.float(), fc.constantFrom(NaN, -0, 0, 1.5, Infinity, -Infinity));
    case 'double':
      return fc.oneof(fc.double(), fc.constantFrom(NaN, -0, 0, 0.1, Infinity, -Infinity));
    case 'date':
      return fc.integer(DAYS);
    case 'time':
      return fc.bigInt({ min: 0n, max: 86_399_999_999n });
    case 'timestamp':
    case 'timestamp_ntz':
      return fc.bigInt(MICROS);
    case 'decimal': {
      const max = 10n ** BigInt(type.precision) - 1n;
      return fc.bigInt({ min: -max, max });
    }
    case 'string':
      return fc.oneof(
        fc.string(),
        fc.string({ unit: 'binary', maxLength: 90, size: 'max' }),
        fc.string({ unit: fc.constantFrom('a', '\0', '\u{d7ff}', '\u{10ffff}') }),
      );
    case 'json':
      return fc.json({ maxDepth: 1 });
    case 'binary':
      return fc.oneof(fc.uint8Array(), fc.uint8Array({ min: 254, maxLength: 90, size: 'max' }));
    case 'uuid':
      return fc.uint8Array({ minLength: 16, maxLength: 16 });
    case 'fixed':
      return fc.uint8Array({ minLength: type.length, maxLength: type.length });
    case 'struct':
      return fc.record(Object.fromEntries(type.fields.map((child) => [child.name, arbitraryFieldValue(child)])), {
        noNullPrototype: true,
      });
    case 'list':
      return fc.array(arbitraryFieldValue(type.element), { maxLength: 4 });
    case 'map':
      return fc.uniqueArray(arbitraryValue({ kind: 'struct', fields: [type.key, type.value] }), {
        maxLength: 3,
        selector: (entry) => (entry as Row).key,
      });
  }
}

/** Numbers the fields from 1, depth first. */
export function withIds(fields: readonly Field[]): Field[] {
  let lastId = 0;
  const number = (field: Field): Field => ({
    ...field,
    id: ++lastId,
    type: withChildren(field.type, childrenOf(field.type).map(number)),
  });
  return fields.map(number);
}

function field(name: string, depth: number): fc.Arbitrary<Field> {
  const required = fc.constantFrom(false, false, true);
  return fc.record({ name: fc.constant(name), type: arbitraryType(depth), required }, { noNullPrototype: true });
}

function namedFields(depth: number, maxLength: number): fc.Arbitrary<Field[]> {
  return fc
    .array(field('', depth), { minLength: 1, maxLength })
    .map((fields) => fields.map((child, index) => ({ ...child, name: `c${index}` })));
}
