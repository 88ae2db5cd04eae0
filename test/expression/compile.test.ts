import { expect, test } from 'vitest';
import { formatType, REST_FIELD } from '../../core/columns/types.ts';
import { batchOf, valueAt } from '../../core/columns/values.ts';
import { parseType } from '../../core/config/type-text.ts';
import { compileCondition, compileExpression, compileForIncoming } from '../../core/expression/compile.ts';

const { fields } = parseType(`struct<userId: long, user: struct<geo: struct<lat: double>>, offset: long, name: string,
  items: list<struct<sku: string, tags: list<string>>>, labels: map<string, long>, payload: json>`) as any;
const batch = batchOf(fields, [
  {
    userId: 2n ** 63n - 1n,
    user: { geo: { lat: 1.5 } },
    offset: 3n,
    name: '12',
    items: [{ sku: 'a', tags: ['x', 'y'] }, { sku: 'b' }],
    labels: [{ key: 'team', value: 7n }],
    payload: '{"a": {"b": [9007199254740993, "text"]}}',
  },
  { userId: 1n, name: 'twelve', items: [], payload: '[]' },
]);

function evaluate(text, fail?) {
  const expression = compileExpression(text, fields);
  const column = expression.evaluate(batch, { nowMs: 5, fail });
  return [0, 1].map((row) => valueAt(column, expression.type, row));
}

test.each([
  ['USERID > 1', [true, false]],
  ['user.geo.lat * offset', [4.5, null]],
  ['items[1].tags[-1]', ['y', null]],
  ['items[2].sku', ['b', null]],
  ['items[3]', [null, null]],
  ['len(items)', [2n, 0n]],
  ["labels['team'] + labels.team", [14n, null]],
  ["labels['other']", [null, null]],
  ["json_extract_string(payload, '$.a.b[0]')", ['9007199254740993', null]],
  ["json_extract_string(payload, '$.length')", [null, null]],
  ['try(cast(name as long))', [12n, null]],
  ["case when name = '12' then cast(name as long) end", [12n, null]],
  ['userId < 5 and userId + 1 = 2', [false, true]],
  ['now()', [5000n, 5000n]],
  ["'select order' || name", ['select order12', 'select ordertwelve']],
])('%s', (text, expected) => expect(evaluate(text)).toEqual(expected));

test('a row with no answer is reported without its value, and never wraps around', () => {
  const failures: unknown[] = [];
  expect(evaluate('userId + cast(name as long)', (...failure) => failures.push(failure))).toEqual([null, null]);
  expect(failures).toEqual([
    [1, 'in "userId + cast(name as long)": cannot cast to long: the text is not a number'],
    [0, 'in "userId + cast(name as long)": the result is too large for long'],
  ]);
  expect(() => evaluate('userId + 1')).toThrow('too large');
});

test('whole numbers stay whole and decimals stay exact', () => {
  const typeOf = (text) => formatType(compileExpression(text, fields).type);
  expect(['1 + 1', 'userId / 2', '1.50 * 2.5', '1e0'].map(typeOf)).toEqual([
    'long',
    'double',
    'decimal(5, 3)',
    'double',
  ]);
});

test.each([
  ['usrId = 1', 'there is no column "usrid"', 'did you mean "userId"?'],
  ['name = "Ann"', 'there is no column "Ann"', 'single quotes'],
  ['name = 1', 'mixes string and int', 'cast'],
  ["userId = 'x'", "'x' is not a long", 'correct the constant'],
  ['lowr(name) = name', 'there is no function lowr()', '"lower"'],
  ['userId + 1', 'not a condition', 'compare'],
  ['userId = = 1', 'syntax error at or near "="', 'check the SQL'],
  ['true; drop table x', 'syntax error', 'check the SQL'],
  ['true from secrets', 'not one SQL expression', 'check the SQL'],
  ['userId in (select 1)', 'subquery', 'docs/processors.md'],
  ['', 'not one SQL expression', 'check the SQL'],
  [`${'not '.repeat(600)}true`, 'nested too deeply', 'derive'],
])('%s is refused with its cause and fix', (text, message, fix) => {
  expect(() => compileCondition(text, fields)).toThrow(
    expect.objectContaining({
      kind: 'config',
      message: expect.stringContaining(message),
      fix: expect.stringContaining(fix),
    }),
  );
});

test('a pattern with many wildcards does not backtrack', () => {
  const long = batchOf(fields, [{ name: 'a'.repeat(100_000) }]);
  const condition = compileCondition(`name like '${'%a'.repeat(30)}%b'`, fields);
  expect(valueAt(condition.evaluate(long, { nowMs: 0 }), condition.type, 0)).toBe(false);
});

test.each([
  ["user['geo']['lat'] > 0", '{"user":{"geo":{"lat":"north"}}}'],
  ["items[1].sku = 'a'", '{"items":[{"sku":1}]}'],
  ["labels['team'] = 7", '{"labels":{"team":"seven"}}'],
])('in a processor, %s fails for a value that went to _rest, and does not take it for null', (text, _rest) => {
  const withRest = [...fields, REST_FIELD];
  const failed: number[] = [];
  const rows = batchOf(withRest, [{ _rest: '{"other":1}' }, { _rest }]);
  compileForIncoming(text, withRest, 'condition').evaluate(rows, { nowMs: 0, fail: (row) => failed.push(row) });
  expect(failed).toEqual([1]);
});
