import { expect, test } from 'vitest';
import { formatScalar } from '../../core/columns/text.ts';
import { STEPS } from '../../core/table/scan/report.ts';
import { column, openLake, range } from '../compaction/lake.ts';
import { python } from '../support/python.ts';
import { seededRandom } from '../support/random.ts';
import { scanned } from './support.ts';

const HOUR = 3_600_000_000n;
const LONG_PREFIX = 'a long prefix that outruns the bounds of manifests, and those of Parquet too: ';
const decimal = (name, precision) => ({ name, type: { kind: 'decimal', precision, scale: 2 }, required: false });
const quoted = (text: string) => `'${text}'`;

/** For each column: its values, in order, and how SQL spells one. */
const COLUMNS: Record<string, { field: any; values: any[]; sql?(text: string): string }> = {
  i: { field: column('i', 'int'), values: [-(2 ** 31), ...range(40, -20).map((n) => n * 7), 2 ** 31 - 1] },
  n: { field: column('n', 'long'), values: range(900, -450).map((n) => BigInt(n) * 10_000_000_019n) },
  x: {
    field: column('x', 'double'),
    values: [-Infinity, ...range(9, -9), -0, 0, ...range(20, 1).map((n) => n / 4), Infinity, NaN],
    sql: (text) => `cast('${text}' as double)`,
  },
  s: {
    field: column('s', 'string'),
    values: [
      '',
      'a',
      ...range(9).map((n) => LONG_PREFIX + n),
      'ab',
      'abc',
      'abd',
      'b',
      'é',
      '\ue000',
      '😀',
      '\u{10ffff}'.repeat(70),
    ],
    sql: quoted,
  },
  d: { field: column('d', 'date'), values: range(40, -20).map((n) => n * 23), sql: (text) => `date '${text}'` },
  ts: {
    field: column('ts', 'timestamp'),
    values: range(24, -12).flatMap((n) => [-1n, 0n, 1n].map((nudge) => BigInt(n) * 6n * HOUR + nudge)),
    sql: (text) => `timestamptz '${text}'`,
  },
  price: { field: decimal('price', 9), values: range(60, -30).map((n) => BigInt(n * 35)) },
  wide: { field: decimal('wide', 25), values: range(60, -30).map((n) => BigInt(n) * 10n ** 21n + 5n) },
  flag: { field: column('flag', 'boolean'), values: [false, true] },
};
const NAMES = Object.keys(COLUMNS);
const FIELDS = [
  column('id', 'long'),
  ...NAMES.map((name) => COLUMNS[name].field),
  { name: 'geo', type: { kind: 'struct', fields: [column('zone', 'int')] }, required: false },
];
const LAYOUTS = [
  { partition_by: [], sort_by: ['n'] },
  { partition_by: ['day(ts)'], sort_by: ['s'] },
  { partition_by: ['hour(ts)'], sort_by: ['x desc'] },
  { partition_by: ['year(d)', 'bucket(3, n)'], sort_by: ['ts'] },
  { partition_by: ['month(ts)', 'truncate(2, s)'], sort_by: ['i'] },
  { partition_by: ['truncate(100, i)', 'flag'], sort_by: ['wide'] },
  { partition_by: ['truncate(500, price)', 'bucket(2, s)'], sort_by: ['d'] },
];

function randomCondition(random, depth: number): string {
  const { pick, below } = random;
  if (depth > 0 && below(3) > 0) {
    const [a, b] = [randomCondition(random, depth - 1), randomCondition(random, depth - 1)];
    return pick([`(${a} and ${b})`, `(${a} and ${b})`, `(${a} or ${b})`, `not (${a})`]);
  }
  const name = pick(NAMES);
  const { field, values, sql = String } = COLUMNS[name];
  const value = () => sql(formatScalar(pick(values), field.type));
  return pick([
    ...range(4).map(() => `${name} = ${value()}`),
    ...range(4).map(() => `${name} ${pick(['<', '<=', '>', '>=', '<>'])} ${value()}`),
    `${name} in (${range(pick([2, 12]))
      .map(value)
      .join()})`,
    `${name} between ${value()} and ${value()}`,
    `${pick([name, 'geo.zone'])} is ${pick(['', 'not '])}null`,
    `geo.zone ${pick(['=', '>'])} ${below(5)}`,
    pick([`s like '${pick(['a', 'ab', 'a_', LONG_PREFIX, '😀'])}%'`, `starts_with(s, 'ab')`, `s not like 'a%'`]),
    `cast(ts as date) = date '1970-01-0${1 + below(3)}'`,
  ]);
}

/** Each append draws from a window of each column's values, so that files differ. */
function randomRows(random, firstId: number, count: number) {
  const drawers = NAMES.map((name) => {
    const { values } = COLUMNS[name];
    const width = 1 + random.below(values.length);
    const start = random.below(values.length - width + 1);
    const nullShare = random.pick([0, 0, 0, 0.1, 0.1, 1]);
    return () => (random.random() < nullShare ? null : values[start + random.below(width)]);
  });
  return range(count, firstId).map((id) => ({
    id: BigInt(id),
    ...Object.fromEntries(NAMES.map((name, at) => [name, drawers[at]()])),
    geo: random.below(4) === 0 ? null : { zone: random.below(5) },
  }));
}

test('a scan with pruning gives the rows that one without it gives, and that DuckDB gives', async () => {
  const cases = [];
  const pruned = new Set<string>();
  for (const [seed, sink] of LAYOUTS.entries()) {
    const random = seededRandom(seed);
    const lake = await openLake({ fields: FIELDS, sink });
    for (const append of range(3)) {
      const bloomFilters = NAMES.filter(() => random.below(2) === 0);
      const settings = { rowGroupMaxRows: 120, pageBytes: 96, compression: 'none', bloomFilters };
      await lake.append(randomRows(random, append * 240, 240), settings);
    }
    const conditions = range(20).map(() => randomCondition(random, 2));
    const answers = [];
    for (const where of conditions) {
      const { ids, report } = await scanned(lake.table, { where, columns: ['id'] });
      expect(ids, `seed ${seed}: ${where}`).toEqual(
        (await scanned(lake.table, { where, columns: ['id'], prune: false })).ids,
      );
      expect(STEPS.reduce((sum, step) => sum + report.skipped[step].rows, report.read.rows)).toBe(720);
      for (const step of STEPS) if (report.skipped[step].rows > 0) pruned.add(step);
      answers.push(ids);
    }
    cases.push({ files: (await lake.table.liveFiles()).map(({ file }) => file.location), conditions, answers });
  }
  expect([...pruned].sort()).toEqual(STEPS.filter((step) => step !== 'columns' && step !== 'limit').sort());

  // DuckDB loads every row first, so that its answers owe nothing to the statistics.
  const theirs = await python(
    `
    db = readers.duckdb()
    result = []
    for case in input:
        db.execute("CREATE OR REPLACE TABLE t AS FROM read_parquet(?, hive_partitioning = false)", [case["files"]])
        result.append([[id for (id,) in db.sql(f"SELECT id FROM t WHERE {where} ORDER BY id").fetchall()] for where in case["conditions"]])
    `,
    cases,
  );
  for (const [seed, { conditions, answers }] of cases.entries()) {
    conditions.forEach((where, at) => expect(answers[at], `seed ${seed}: ${where}`).toEqual(theirs[seed][at]));
  }
});
