import { expect, test } from 'vitest';
import { formatFieldType } from '../../core/columns/types.ts';
import { parseByteSize, parseDuration } from '../../core/config/options.ts';
import { formatTerms, partitionBy, sortBy } from '../../core/config/table-terms.ts';
import { parseFieldType } from '../../core/config/type-text.ts';

test('reads sizes and durations as people write them', () => {
  expect(['128MiB', '128 MB', '128m', 134217728, '0.125gb'].map(parseByteSize)).toEqual(Array(5).fill(134217728));
  expect(['90s', '1m30s', '1.5 minutes', '1M 30S', '90000ms'].map(parseDuration)).toEqual(Array(5).fill(90_000));
});

test.each(['', '0', '-1MB', '1,5GB', '12 parsecs', '9999999TiB'])('refuses the size "%s"', (text) => {
  expect(() => parseByteSize(text)).toThrow('is not a size');
});

test.each(['', '60', '-5s', '1m30', '1 month', '1,5s'])('refuses the duration "%s"', (text) => {
  expect(() => parseDuration(text)).toThrow('is not a duration');
});

test.each([
  ['BIGINT  NOT NULL', 'long not null'],
  ['Numeric(10)', 'decimal(10, 0)'],
  ['timestamptz(millis)', 'timestamp(ms)'],
  [
    'array<struct<a int,b:map<text,decimal(3,2) not null>>>',
    'list<struct<a: int, b: map<string, decimal(3, 2) not null>>>',
  ],
])('reads the type %s', (text, spelled) => {
  expect(formatFieldType(parseFieldType(text))).toBe(spelled);
  expect(parseFieldType(spelled)).toEqual(parseFieldType(text));
});

test.each([
  ['decimal', 'a decimal needs'],
  ['decimal(60, 2)', '1 to 38 digits'],
  ['decimal(2, 3)', 'at most that many'],
  ['timestamp(3)', 'not a unit of time'],
  ['struct<a: int, A: int>', 'appears twice'],
  ['list<'.repeat(40) + 'int' + '>'.repeat(40), 'at most 32 deep'],
])('refuses the type %s', (text, cause) => {
  expect(() => parseFieldType(text)).toThrow(cause);
});

test('spells terms back so that they read the same', () => {
  const partitions = partitionBy.parse('Days(ts), bucket(id, 16), truncate(4, "a, b"), geo.country');
  expect(formatTerms(partitions)).toBe('day(ts), bucket(16, id), truncate(4, "a, b"), geo.country');
  const order = sortBy.parse(['a ASC', 'b desc', 'c nulls last', 'hour(d) desc nulls first']);
  expect(order.map(({ descending, nullsFirst }) => [descending, nullsFirst])).toEqual([
    [false, true],
    [true, false],
    [false, false],
    [true, true],
  ]);
  expect(sortBy.parse(formatTerms(order))).toEqual(order);
});
