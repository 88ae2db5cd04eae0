import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parseScalar } from '../../core/columns/parse/text-writers.ts';
import { TimeZone } from '../../core/columns/parse/zone.ts';
import { formatScalar, toPlain } from '../../core/columns/text.ts';
import { parseType } from '../../core/config/type-text.ts';
import { arbitraryPrimitive, arbitraryValue } from '../support/arbitrary.ts';

function parsed(text, type, zone) {
  const result = parseScalar(text, parseType(type), zone && new TimeZone(zone));
  return 'value' in result ? result.value : undefined;
}

function shown(text, type, zone) {
  const value = parsed(text, type, zone);
  return value === undefined ? undefined : formatScalar(value, parseType(type));
}

const digits = (maxLength) =>
  fc.string({ unit: fc.constantFrom(...'00123456789'), minLength: 1, maxLength, size: 'max' });
const numeral = fc.record({
  sign: fc.constantFrom('', '-'),
  whole: digits(22),
  fraction: fc.oneof(fc.constant(''), fc.constant('000'), digits(20)),
  exponent: fc.oneof(fc.constant(0), fc.integer({ min: -30, max: 30 }), fc.integer({ min: -340, max: 280 })),
});

function spelled({ sign, whole, fraction, exponent }) {
  return `${sign}${whole}${fraction && `.${fraction}`}${exponent ? `e${exponent}` : ''}`;
}

function scaled({ sign, whole, fraction, exponent }, places) {
  const shift = exponent + places - fraction.length;
  const value = BigInt(sign + whole + fraction) * 10n ** BigInt(Math.max(shift, 0));
  const divisor = 10n ** BigInt(Math.max(-shift, 0));
  const remainder = ((value % divisor) + divisor) % divisor;
  return { floor: (value - remainder) / divisor, isExact: remainder === 0n };
}

test('the text of any value reads back as that value', async () => {
  const typed = arbitraryPrimitive.chain((type) => fc.tuple(fc.constant(type), arbitraryValue(type)));
  const property = fc.property(typed, ([type, value]) => {
    expect(parseScalar(formatScalar(value, type), type)).toEqual({ value });
  });
  await fc.assert(property, { seed: 1, numRuns: 5000 });
});

describe('numbers', () => {
  test('doubles are rounded as the language rounds them', async () => {
    const text = fc.oneof(numeral.map(spelled), fc.double({ min: 1e-40, max: 1e40, noNaN: true }).map(String));
    await fc.assert(
      fc.property(text, (text) => Object.is(parsed(text, 'double'), Number(text))),
      { seed: 2, numRuns: 30_000 },
    );
  });

  test.each(['9007199254740993', '9007199254740993.0000001', '4503599627370497.5', '1e23', '2.4703282292062328e-324'])(
    '%s, at or near a tie, is rounded correctly',
    (text) => expect(parsed(text, 'double')).toBe(Number(text)),
  );

  test('a float is rounded once, not by way of a double', () => {
    expect(parsed('16777217.000000001', 'float')).toBe(16777218);
    expect(parsed('-16777218.999999999', 'float')).toBe(-16777218);
    expect(parsed('16777217', 'float')).toBe(16777216);
  });

  test.each([
    ['int', 0, -(2n ** 31n), 2n ** 31n - 1n],
    ['long', 0, -(2n ** 63n), 2n ** 63n - 1n],
    ['decimal(9, 2)', 2, 1n - 10n ** 9n, 10n ** 9n - 1n],
    ['decimal(18, 3)', 3, 1n - 10n ** 18n, 10n ** 18n - 1n],
    ['decimal(38, 10)', 10, 1n - 10n ** 38n, 10n ** 38n - 1n],
  ])('%s is exact or refused', async (type, places, min, max) => {
    const edges = [min - 1n, min, max, max + 1n].map((edge) => ({
      sign: '',
      whole: `${edge}`,
      fraction: '',
      exponent: -places,
    }));
    const property = fc.property(numeral, (number) => {
      const { floor, isExact } = scaled(number, places);
      const value = parsed(spelled(number), type);
      return (
        (value === undefined ? value : BigInt(value)) === (isExact && floor >= min && floor <= max ? floor : undefined)
      );
    });
    await fc.assert(property, { seed: 3, numRuns: 4000, examples: edges.map((edge) => [edge]) });
  });

  test.each([
    ['s', 6],
    ['ms', 3],
    ['us', 0],
    ['ns', -3],
  ])('a count of %s is rounded down to microseconds, within the years 1 to 9999', async (unit, places) => {
    const [min, max] = [-62_135_596_800_000_000n, 253_402_300_799_999_999n];
    const edges = [min - 1n, min, max, max + 1n].map((edge) => ({
      sign: '',
      whole: `${edge}`,
      fraction: '',
      exponent: -places,
    }));
    const property = fc.property(numeral, (number) => {
      const { floor } = scaled(number, places);
      return parsed(spelled(number), `timestamp(${unit})`) === (floor >= min && floor <= max ? floor : undefined);
    });
    await fc.assert(property, { seed: 4, numRuns: 3000, examples: edges.map((edge) => [edge]) });
  });

  test.each(['', '-', '.', '1e', '1,234', '1 234', '0x10', '1.2.3', '12%', '1e999'])('"%s" is no double', (text) => {
    expect(parsed(text, 'double')).toBeUndefined();
  });
});

describe('timestamps', () => {
  test.each([
    '2026-05-04 10:00:00',
    '2026-05-04T10:00:00Z',
    '2026-05-04t10:00z',
    '2026-05-04T19:00:00+0900',
    '2026-05-04 19:00:00 +09',
    '2026-05-04T04:30:00.000-05:30',
    '2026/05/04 10:00:00 UTC',
  ])('%s is the same instant', (text) => expect(shown(text, 'timestamp')).toBe('2026-05-04T10:00:00Z'));

  test('microseconds survive an offset, and finer digits are cut off', () => {
    expect(shown('2026-05-04T10:00:00.123456789+05:30', 'timestamp')).toBe('2026-05-04T04:30:00.123456Z');
  });

  test.each([
    '2026-02-29',
    '2100-02-29',
    '2026-13-01',
    '0000-00-00',
    '01/02/2024',
    '2026-05-04T24:00',
    '2026-05-04T10',
    '2026-05-04T10:00:00.',
    '2026-05-04T10:00+9',
    '2026-05-04 10:00 KST',
    '2026-05-04 1:00 PM',
  ])('%s is refused', (text) => expect(parsed(text, 'timestamp')).toBeUndefined());

  test.each([
    ['Asia/Seoul', '2026-05-04 19:00', '2026-05-04T10:00:00Z'],
    ['Asia/Seoul', '2026-05-04 19:00Z', '2026-05-04T19:00:00Z'],
    ['-03:30', '2026-05-04', '2026-05-04T03:30:00Z'],
    ['Europe/Berlin', '2026-03-29 01:59:59', '2026-03-29T00:59:59Z'],
    ['Europe/Berlin', '2026-03-29 02:30', '2026-03-29T01:30:00Z'],
    ['Europe/Berlin', '2026-03-29 03:00', '2026-03-29T01:00:00Z'],
    ['Europe/Berlin', '2026-10-25 02:30', '2026-10-25T00:30:00Z'],
    ['Europe/Berlin', '2026-10-25 03:00', '2026-10-25T02:00:00Z'],
  ])('in %s, %s is %s', (zone, text, instant) => expect(shown(text, 'timestamp', zone)).toBe(instant));

  test('timestamp_ntz keeps the wall clock, and refuses to drop a zone', () => {
    expect(shown('2026-05-04 19:00', 'timestamp_ntz', 'Asia/Seoul')).toBe('2026-05-04T19:00:00');
    expect(parsed('2026-05-04T19:00Z', 'timestamp_ntz')).toBeUndefined();
  });
});

test.each([
  ['binary', 'a!b='],
  ['binary', 'aGVsb'],
  ['fixed(2)', 'aGVsbG8='],
  ['uuid', 'f79c3e09-677c-4bbd-a479-3f349cb785eg'],
  ['boolean', 'yes'],
  ['time', '10:60'],
])('%s refuses %s', (type, text) => expect(parsed(text, type)).toBeUndefined());

test('plain values keep every digit in JSON', () => {
  const type = parseType('struct<id: long, price: decimal(5, 2), ratio: float, extra: json, tags: map<int, double>>');
  const row = {
    id: 2n ** 63n - 1n,
    price: -50n,
    ratio: Math.fround(0.1),
    extra: '[9007199254740993]',
    tags: [{ key: 1, value: NaN }],
  };
  expect(JSON.stringify(toPlain(row, type))).toBe(
    '{"id":9223372036854775807,"price":-0.50,"ratio":0.1,"extra":[9007199254740993],"tags":{"1":"NaN"}}',
  );
});
