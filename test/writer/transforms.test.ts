import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { formatType } from '../../core/columns/types.ts';
import { compareScalars, decodeBound, encodeBound, truncateLower, truncateUpper } from '../../core/table/bounds.ts';
import { partitionPath } from '../../core/table/partitioning.ts';
import { appliesTo, formatTransform, parseTransform, transformScalar } from '../../core/table/transforms.ts';
import { arbitraryPrimitive, arbitraryValue } from '../support/arbitrary.ts';
import { python } from '../support/python.ts';
import { fieldsOf, layoutOf } from './support.ts';

const typeOf = (type: any) => (typeof type === 'string' ? { kind: type } : type);
const apply = (text: string, value: any, type: any) => transformScalar(parseTransform(text)!, value, typeOf(type));
const hex = (bytes: Uint8Array) => Buffer.from(bytes).toString('hex');
const typedValues = await fc.sample(
  arbitraryPrimitive.chain((type) => arbitraryValue(type).map((value: any) => ({ type, value }))),
  { seed: 5, numRuns: 1500 },
);

test.each([
  [34, 'int', 2017239379],
  [34n, 'long', 2017239379],
  ['iceberg', 'string', 1210000089],
  [1420n, { kind: 'decimal', precision: 4, scale: 2 }, -500754589],
  [1420n, { kind: 'decimal', precision: 38, scale: 2 }, -500754589],
  [17486, 'date', -653330422],
])("%o as %j hashes as Iceberg's specification says", (value, type, hash) => {
  expect(apply('bucket[2147483647]', value, type)).toBe(hash & 0x7fffffff);
});

test.each([
  ['day', -1n, 'timestamp', -1],
  ['hour', -1n, 'timestamp', -1],
  ['month', -1, 'date', -1],
  ['year', 365, 'date', 1],
  ['hour', 253402300799999999n, 'timestamp', 70389527],
  ['truncate[10]', -1, 'int', -10],
  ['truncate[2147483647]', 2n ** 63n - 1n, 'long', 2n ** 63n - 2n],
  ['truncate[1000]', -(2n ** 62n), 'long', -4_611_686_018_427_388_000n],
  ['truncate[2]', '😀é!', 'string', '😀é'],
  ['day', null, 'timestamp', null],
  ['void', 'x', 'string', null],
])('%s of %o is floored, not rounded', (text, value, type, expected) => {
  expect(apply(text, value, type)).toBe(expected);
});

test('transforms and bounds agree with PyIceberg on random values', async () => {
  const spell = (value: any) => (value instanceof Uint8Array ? hex(value) : String(value));
  const transforms = ['bucket[1000]', 'truncate[3]', 'year', 'month', 'day', 'hour'];
  // Truncating the least integers wraps around in Java and here, but not in Python.
  const isLeast = (value: any) => value < -(2n ** 63n) + 3n || (typeof value === 'number' && value < -(2 ** 31) + 3);
  const values = typedValues.filter(
    ({ type, value }) => appliesTo(parseTransform('bucket[1]')!, type) && !isLeast(value),
  );
  const input = values.map(({ type, value }) => ({
    type:
      { timestamp_ntz: 'timestamp', json: 'string' }[type.kind as string] ??
      formatType(type).replace(/fixed\((\d+)\)/, 'fixed[$1]'),
    bound: hex(encodeBound(value, type)),
    transforms: transforms.filter((text) => appliesTo(parseTransform(text)!, type)),
  }));
  const code = `
    import decimal
    from pyiceberg.conversions import from_bytes
    from pyiceberg.transforms import parse_transform
    from pyiceberg.types import NestedField
    decimal.getcontext().prec = 60
    def spell(value, type):
        if isinstance(value, decimal.Decimal): return str(int(value.scaleb(type.scale)))
        return value.hex() if isinstance(value, bytes) else str(value)
    result = []
    for case in input:
        type = NestedField.model_validate({"id": 1, "name": "c", "type": case["type"], "required": False}).field_type
        value = from_bytes(type, bytes.fromhex(case["bound"]))
        result.append([spell(item, type) for item in [value, *(parse_transform(text).transform(type)(value) for text in case["transforms"])]])`;
  const ours = values.map(({ type, value }, at) =>
    [value, ...input[at].transforms.map((text) => apply(text, value, type))].map(spell),
  );
  expect(ours).toEqual(await python(code, input));
});

test('spellings go both ways, and unknown ones are not guessed at', () => {
  for (const text of ['identity', 'void', 'day', 'bucket[16]', 'truncate[4]'])
    expect(formatTransform(parseTransform(text)!)).toBe(text);
  for (const text of ['zorder', 'bucket[0]', 'bucket[4294967296]', 'truncate'])
    expect(parseTransform(text)).toBeUndefined();
  expect(() => apply('hour', 1, 'date')).toThrow('hour does not apply to a date column');
});

test('bounds decode to the value, also after their column was widened', () => {
  for (const { type, value } of typedValues) expect(decodeBound(encodeBound(value, type), type)).toEqual(value);
  expect(decodeBound(encodeBound(-7, { kind: 'int' }), { kind: 'long' })).toBe(-7n);
  expect(decodeBound(encodeBound(1.5, { kind: 'float' }), { kind: 'double' })).toBe(1.5);
});

test('cut bounds still hold their value, and are whole characters', () => {
  for (const { value } of typedValues) {
    const [lower, upper = value] = [truncateLower(value, 3), truncateUpper(value, 3)];
    expect([compareScalars(lower, value) <= 0, compareScalars(upper, value) >= 0]).toEqual([true, true]);
    if (typeof value === 'string') expect(lower.isWellFormed() && upper.isWellFormed()).toBe(true);
  }
  expect(truncateUpper('a\u{d7ff}z', 2)).toBe('a\u{e000}');
  expect(truncateUpper('a\u{10ffff}z', 2)).toBe('b');
  expect(truncateUpper(Uint8Array.of(255, 255, 1), 2)).toBeUndefined();
});

test('partition folders read well, and no value can leave its own', () => {
  const partitionBy = [
    [1, 'year'],
    [1, 'month'],
    [1, 'day'],
    [1, 'hour'],
    [2, 'identity'],
    [2, 'bucket[4]'],
  ] as [number, string][];
  const layout = layoutOf(fieldsOf({ ts: 'timestamp', shop: 'string' }), { partitionBy });
  expect(partitionPath(layout, [-1, -1, -1, -1, '../a b%/?', null])).toBe(
    'p0=1969/p1=1969-12/p2=1969-12-31/p3=1969-12-31-23/p4=.._a_b___/p5=null',
  );
  expect(partitionPath(layout, [0, 0, 2 ** 31 - 1, 0, 'x'.repeat(999), 0]).length).toBeLessThan(150);
});
