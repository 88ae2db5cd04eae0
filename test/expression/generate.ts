import { parseScalar } from '../../core/columns/parse/text-writers.ts';
import { parseFieldType } from '../../core/config/type-text.ts';
import { batchOf } from '../../core/columns/values.ts';
import { seededRandom } from '../support/random.ts';

/** For each column: its type here, its type in DuckDB, and the values that it takes besides null. */
export const COLUMNS = {
  i: [
    'long',
    'BIGINT',
    ['0', '1', '-1', '2', '7', '-15', '100', '2147483648', '9007199254740993', '-9223372036854775807'],
  ],
  j: ['long', 'BIGINT', ['0', '1', '3', '-2', '25', '1000']],
  x: ['double', 'DOUBLE', ['0', '0.5', '-2.5', '1.5', '3.14159', '1e18', '-0.00001', '1e300', 'NaN', 'Infinity', '7']],
  d: ['decimal(12, 2)', 'DECIMAL(12, 2)', ['0', '0.50', '-3.50', '88.10', '-0.01', '9999999999.99', '2.45']],
  w: ['decimal(30, 4)', 'DECIMAL(30, 4)', ['0', '1.2345', '-7.5', '12345678901234567890.1234']],
  s: ['string', 'VARCHAR', ['', 'a', 'Ab', ' pad ', 'a,b,c', '김민준', '😀a', '50%', 'a_b', 'abab', '42', 'ｚ']],
  t: ['string', 'VARCHAR', ['', 'a', 'b', ',', 'ab', '%a%', '_b']],
  b: ['boolean', 'BOOLEAN', ['true', 'false']],
  ts: [
    'timestamp',
    'TIMESTAMPTZ',
    [
      '2026-01-31 23:59:59.999999Z',
      '2024-02-29 00:00:00Z',
      '1969-12-31 12:30:15.5Z',
      '2999-07-04 01:02:03.000004Z',
      '2026-01-04 10:00:00Z',
    ],
  ],
  day: ['date', 'DATE', ['2026-01-31', '1969-12-31', '2024-02-29']],
} as const;

export const FIELDS = Object.entries(COLUMNS).map(([name, [type]]) => ({ name, ...parseFieldType(type) }));

export function randomTexts(seed: number, count: number): (string | null)[][] {
  const { pick, random } = seededRandom(seed);
  return Array.from({ length: count }, () =>
    Object.values(COLUMNS).map(([, , values]) => (random() < 0.15 ? null : pick(values))),
  );
}

export function batchFromTexts(rows: (string | null)[][]) {
  const valueOf = (text: string | null, index: number) => text && (parseScalar(text, FIELDS[index].type) as any).value;
  return batchOf(
    FIELDS,
    rows.map((row) => Object.fromEntries(row.map((text, index) => [FIELDS[index].name, valueOf(text, index)]))),
  );
}

/** A grammar: `{kind}` stands for any expression of that kind. The leaves come first. */
const GRAMMAR: Record<string, { leaves: string[]; forms: string[] }> = {
  long: {
    leaves: ['i', 'j', 'j', '3::bigint', '0::bigint', '(-4)::bigint'],
    forms: [
      ...['+', '-', '*', '%'].map((operator) => `({long} ${operator} {long})`),
      ...['year', 'quarter', 'month', 'day', 'hour', 'minute', 'second', 'dayofweek', 'dayofyear', 'epoch_ms'].map(
        (name) => `${name}({time})`,
      ),
      'abs({long})',
      '(- {long})',
      'divide({long}, {long})',
      'length({text})',
      'strpos({text}, {text})',
      'round(j * 5, -1)',
      'cast({double} as bigint)',
      'cast({decimal} as bigint)',
      'extract(dow from {time})',
      "(day - date '2020-01-01')",
    ],
  },
  double: {
    leaves: ['x', 'x', '2.5e0', '1e-1'],
    forms: [
      ...['+', '-', '*', '/'].map((operator) => `({double} ${operator} {double})`),
      '({long} / {long})',
      '({double} * {long})',
      '({double} + d)',
      'abs({double})',
      'floor({double})',
      'ceil({double})',
      'round({double})',
      'round({double}, 1)',
      'sqrt({double})',
      'cast(d as double)',
      '({double} % 2)',
    ],
  },
  decimal: {
    leaves: ['d', 'd', 'w', '1.25', '0.5'],
    forms: [
      '({decimal} + {decimal})',
      '({decimal} - j)',
      '(d * 1.5)',
      '(d * j)',
      'round({decimal}, 1)',
      'floor({decimal})',
      'ceil({decimal})',
      'abs({decimal})',
      'cast({decimal} as decimal(10, 1))',
      'cast({long} as decimal(20, 2))',
    ],
  },
  text: {
    leaves: ['s', 's', 't', "'a'", "''"],
    forms: [
      ...['lower', 'upper', 'trim', 'ltrim', 'rtrim', 'md5', 'sha256'].map((name) => `${name}({text})`),
      '({text} || {text})',
      'concat({text}, {long}, {text})',
      'replace({text}, {text}, {text})',
      'trim({text}, {text})',
      'substr({text}, {small})',
      'substr({text}, {small}, {small})',
      'left({text}, {small})',
      'right({text}, {small})',
      'split_part({text}, {text}, {small})',
      "regexp_extract({text}, '(a+)(b?)', 1)",
      "strftime({time}, '%Y/%m/%d %H:%M:%S.%f %j%%')",
      ...['{long}', 'x', 'd', 'b', 'ts', 'day'].map((value) => `cast(${value} as varchar)`),
    ],
  },
  time: {
    leaves: ['ts', 'ts', 'cast(day as timestamptz)'],
    forms: [
      ...['second', 'minute', 'hour', 'day', 'week', 'month', 'quarter', 'year'].map(
        (unit) => `date_trunc('${unit}', {time})`,
      ),
      "({time} + interval '1 month')",
      "({time} - interval '36 hours')",
      "({time} + interval '1' year)",
      'to_timestamp(j)',
    ],
  },
  bool: {
    leaves: ['b', 'b', 'true', '(j > 1)'],
    forms: [
      ...['long', 'double', 'decimal', 'text', 'time'].flatMap((kind) => [
        `({${kind}} {comparison} {${kind}})`,
        `({${kind}} {not}between {${kind}} and {${kind}})`,
        `({${kind}} {not}in ({${kind}}, {${kind}}))`,
        `({${kind}} is {not}null)`,
        `({${kind}} is {not}distinct from {${kind}})`,
      ]),
      '({bool} and {bool})',
      '({bool} or {bool})',
      '({bool} and {bool} or not {bool})',
      '(not {bool})',
      '({bool} is {not}true)',
      '({long} {comparison} {decimal})',
      '({long} {comparison} {double})',
      "({time} {comparison} '2026-01-04 10:00:00')",
      '({text} {not}like {text})',
      "({text} ilike 'A%')",
      "({text} like '%a_%b')",
      "({text} like '%!%' escape '!')",
      'starts_with({text}, {text})',
      'contains({text}, {text})',
      '(j {not}in (0, 1, 2, 3, 4, 5, 6, 7, 8, 9))',
      '(j in (1, null))',
      '(day {comparison} {time})',
      "regexp_matches({text}, '^a.')",
    ],
  },
  small: { leaves: ['-3', '-1', '0', '1', '2', '5'], forms: [] },
  comparison: { leaves: ['=', '<>', '<', '<=', '>', '>='], forms: [] },
  not: { leaves: ['', 'not '], forms: [] },
};

const FOR_ANY_KIND = [
  'case when {bool} then {self} else {self} end',
  'case j when 1 then {self} when 3 then {self} end',
  'coalesce({self}, {self})',
  'nullif({self}, {self})',
  'greatest({self}, {self}, {self})',
  'least({self}, {self})',
];

export function randomExpressions(
  seed: number,
  count: number,
  kinds = ['long', 'double', 'decimal', 'text', 'time', 'bool', 'bool'],
) {
  const { pick, random } = seededRandom(seed);
  function expand(kind: string, depth: number): string {
    const { leaves, forms } = GRAMMAR[kind];
    if (forms.length === 0 || depth === 0) return pick(leaves);
    const form = random() < 0.2 ? pick(FOR_ANY_KIND) : pick(forms);
    return form.replace(/\{(\w+)\}/g, (_, inner) =>
      expand(inner === 'self' ? kind : inner, Math.floor(random() * depth)),
    );
  }
  return Array.from({ length: count }, () => expand(pick(kinds), 3));
}
