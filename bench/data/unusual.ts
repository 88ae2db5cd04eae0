// Data sets that each press on one weak spot of a decoder or a writer.
import { hash } from 'node:crypto';
import { oneOf, range, START_MS, type Dataset } from './dataset.ts';
import { clicks } from './headline.ts';

const { ts, user_id, event } = clicks.columns;

const KEY_ORDER_COUNT = 64;
const KOREAN_WORDS =
  '주문 배송이 완료되었습니다 고객님의 상품 서울특별시 결제 감사합니다 빠르고 좋아요 다시 구매할게요'.split(' ');
const AWKWARD_WORDS = [
  '"quoted"',
  'C:\\temp\\new',
  'line\nbreak',
  'tab\there',
  'café',
  '😀',
  ...KOREAN_WORDS.slice(0, 6),
];
const SENTENCE_WORDS = 10;
const SPARSE = { groups: 10, columnsInGroup: 50 };
const NESTING_DEPTH = 12;
const LINES_IN_100_KB = 1130;

/** `clicks` with its keys in one of 64 orders, and each but `ts` missing from a fifth of the records. */
export const shuffled: Dataset = {
  name: 'shuffled',
  columns: Object.fromEntries(
    Object.entries(clicks.columns).map(([name, [type, sql]], index) => [
      name,
      [type, name === 'ts' ? sql : `if(pick(i, ${20 + index}, 5) = 0, NULL, ${sql})`],
    ]),
  ),
  json: `CASE pick(i, 19, ${KEY_ORDER_COUNT}) ${range(KEY_ORDER_COUNT).map(keyOrder).join(' ')} END`,
};

export const korean: Dataset = {
  name: 'korean',
  columns: { ts, user_id, title: ['string', sentence(KOREAN_WORDS, 2)], review: ['string', sentence(KOREAN_WORDS)] },
};

/** As Python writes JSON, with all but ASCII escaped. */
export const escaped: Dataset = {
  name: 'escaped',
  columns: { ts, user_id, message: ['string', sentence(AWKWARD_WORDS)] },
  json: objectOf({ ts: 'ts', user_id: 'user_id', message: quoted(sentence(AWKWARD_WORDS.map(escape))) }),
};

export const doubles: Dataset = {
  name: 'doubles',
  columns: {
    ts,
    ...numbered('x', 10, (index) => ['double', `(1 + pick(i, ${index + 1}, 1e15::BIGINT) / 1.1e15) * 100`]),
  },
};

export const isoTimes: Dataset = {
  name: 'iso-times',
  columns: {
    ts: ['timestamp', `make_timestamptz((${ts[1]}) * 1000)`],
    user_id,
    ...numbered('at', 3, (index) => [
      'timestamp',
      `make_timestamptz(${START_MS}000 + i * 10000 - pick(i, ${index + 2}, 1e12::BIGINT))`,
    ]),
  },
  json: objectOf({
    ts: quoted(`strftime(ts::TIMESTAMP, '%Y-%m-%dT%H:%M:%S.%gZ')`),
    user_id: 'user_id',
    ...numbered('at', 3, (index) => quoted(`strftime(at${index}::TIMESTAMP, '%Y-%m-%dT%H:%M:%S.%fZ')`)),
  }),
};

const decimalColumns: Dataset['columns'] = {
  ts,
  ...numbered('amount', 4, (index) => ['decimal(12, 2)', `(pick(i, ${index + 1}, 10000000) * 0.01)::DECIMAL(12, 2)`]),
  rate: ['decimal(18, 8)', '(pick(i, 5, 1e10::BIGINT) * 0.00000001)::DECIMAL(18, 8)'],
  balance: ['decimal(38, 18)', `(pick(i, 6, 1000000) || '.' || pick(i, 7, 1e18::BIGINT))::DECIMAL(38, 18)`],
};

export const decimals: Dataset = {
  name: 'decimals',
  columns: decimalColumns,
  json: objectOf(Object.fromEntries(Object.keys(decimalColumns).map((name) => [name, name]))),
};

/** 500 columns in ten groups. A record has one column of each group. */
export const sparse: Dataset = {
  name: 'sparse',
  columns: {
    ts,
    ...numbered('c', SPARSE.groups * SPARSE.columnsInGroup, (index) => {
      const { type, value, column } = sparseGroup(Math.floor(index / SPARSE.columnsInGroup));
      return [type, `if(${column} = ${index}, ${value}, NULL)`];
    }),
  },
  json: `concat('{"ts":', ts, ${range(SPARSE.groups).map(sparseMember).join(', ')}, '}')`,
};

export const deep: Dataset = { name: 'deep', columns: { ts, root: nested(1) } };

/** 40 bytes. */
export const tiny: Dataset = {
  name: 'tiny',
  columns: { ts, id: ['long', '10000 + pick(i, 1, 90000)'], ms: ['long', '100 + pick(i, 2, 900)'] },
};

/** 100 KB, nearly all in one log. */
export const huge: Dataset = {
  name: 'huge',
  columns: {
    ts,
    event,
    log: [
      'string',
      `array_to_string([concat('INFO worker-', pick(i * 2000 + k, 1, 16), ' finished GET /api/v2/items/',
        skewed(i * 2000 + k, 2, 50000), ' with status 200 from the cache in ', pick(i * 2000 + k, 3, 900), ' millis')
        FOR k IN range(${LINES_IN_100_KB})], chr(10))`,
    ],
  },
};

function keyOrder(order: number): string {
  const rank = (name: string): string => hash('sha1', `${order} ${name}`);
  const names = Object.keys(clicks.columns).toSorted((left, right) => rank(left).localeCompare(rank(right)));
  // A null makes its member null, and concat_ws leaves that out.
  const members = names.map((name) => `'"${name}":' || ${clicks.columns[name][0] === 'string' ? quoted(name) : name}`);
  return `WHEN ${order} THEN '{' || concat_ws(',', ${members.join(', ')}) || '}'`;
}

function sentence(words: readonly string[], length = SENTENCE_WORDS): string {
  const picks = range(length).map((place) => oneOf(words, `pick(i, ${length + place}, ${words.length})`));
  return `concat_ws(' ', ${picks.join(', ')})`;
}

function escape(word: string): string {
  const escapeUnit = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return JSON.stringify(word)
    .slice(1, -1)
    .replace(/[^ -~]/g, escapeUnit);
}

function sparseGroup(group: number): { type: string; value: string; column: string } {
  const number = `pick(i, ${20 + group}, 5000)`;
  const [type, value] = [
    ['long', number],
    ['double', `${number} / 100`],
    ['string', `'value-' || ${number}`],
  ][group % 3];
  return { type, value, column: `${group * SPARSE.columnsInGroup} + pick(i, ${1 + group}, ${SPARSE.columnsInGroup})` };
}

function sparseMember(group: number): string {
  const { value, column } = sparseGroup(group);
  return `',"c', ${column}, '":', to_json(${value})`;
}

/** Structs within structs, with a list of one or two at every fourth level. */
function nested(level: number): [type: string, sql: string] {
  if (level > NESTING_DEPTH) return ['string', `'leaf-' || pick(i, 1, 100)`];
  const [innerType, innerSql] = nested(level + 1);
  const [type, sql] = [`struct<n: long, sub: ${innerType}>`, `{n: pick(i, ${1 + level}, 1000), sub: ${innerSql}}`];
  return level % 4 === 0 ? [`list<${type}>`, `repeat([${sql}], 1 + pick(i, ${20 + level}, 4) // 3)`] : [type, sql];
}

function numbered<const T>(prefix: string, count: number, make: (index: number) => T): Record<string, T> {
  return Object.fromEntries(range(count).map((index) => [prefix + index, make(index)]));
}

/** SQL for a JSON object, from SQL for the text of each member. */
function objectOf(members: Record<string, string>): string {
  const parts = Object.entries(members).map(([name, sql], index) => `'${index ? ',' : '{'}"${name}":', ${sql}`);
  return `concat(${parts.join(', ')}, '}')`;
}

function quoted(sql: string): string {
  return `'"' || ${sql} || '"'`;
}
