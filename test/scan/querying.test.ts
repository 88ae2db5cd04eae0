import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { column, openLake, range } from '../compaction/lake.ts';
import { python } from '../support/python.ts';
import { services, uniqueName } from '../support/services.ts';

const PAGE = readFileSync(join(import.meta.dirname, '../../docs/querying.md'), 'utf8');
const COUNTS = [
  ['a', 16],
  ['b', 16],
  ['c', 16],
];

/** The code under a heading of the page. */
function snippet(heading: string, replacements: Record<string, string>) {
  const code = PAGE.split(`\n### ${heading}\n`)[1]
    .split('```')[1]
    .replace(/^\w+\n/, '');
  return Object.entries(replacements).reduce((text, [from, to]) => text.replaceAll(from, to), code);
}

/** Three days of hourly rows. */
async function metricsTable() {
  const fields = [column('ts', 'timestamp'), column('host', 'string')];
  const lake = await openLake({ fields, sink: { sort_by: ['ts'], partition_by: ['day(ts)'] } });
  const rows = range(72).map((hour) => ({ ts: BigInt(Date.UTC(2026, 0, 1, hour)) * 1000n, host: 'abc'[hour % 3] }));
  await lake.append(rows, { bloomFilters: ['host'] });
  return { '/lake/metrics': join(lake.folder, 'table') };
}

test('the snippets for DuckDB, PyIceberg and ClickHouse run as the page has them', async () => {
  const place = await metricsTable();
  const answers = await python(
    `
    import chdb
    exec(input[1])
    tables = [readers.duckdb().sql(input[0]).to_arrow_table(), answer, chdb.query(input[2], "ArrowTable")]
    result = [[list(row.values()) for row in table.to_pylist()] for table in tables]
    `,
    ['DuckDB', 'PyIceberg', 'ClickHouse'].map((engine) => snippet(engine, place)),
  );
  expect(answers).toEqual([COUNTS, COUNTS, COUNTS]);
});

test("Spark runs the page's snippets, and joins two tables that are bucketed alike with no shuffle", async () => {
  const names = {};
  for (const [table, other, count] of [
    ['clicks', 'url', 600],
    ['users', 'country', 200],
  ] as const) {
    const name = `querying.${uniqueName(table)}`;
    const catalog = { type: 'rest', uri: services.restUri };
    const sink = { table: name, catalog, partition_by: ['bucket(8, user_id)'], sort_by: ['user_id'] };
    const lake = await openLake({ fields: [column('user_id', 'long'), column(other, 'string')], sink });
    const rows = range(count).map((row) => ({ user_id: BigInt(row % 200), [other]: `${other} ${row % 200}` }));
    await lake.append(rows, { bloomFilters: [other] });
    names[`lake.db.${table}`] = `rest.${name}`;
  }
  const { counts, plainPlan, plan, joined, found } = await python(
    `
    spark = readers.spark()
    plan_of = lambda frame: frame._jdf.queryExecution().executedPlan().toString()
    exec(input["count"])
    counts = [list(row) for row in answer.collect()]
    # Tables this small would be broadcast, and with one partition nothing needs a shuffle.
    spark.conf.set("spark.sql.autoBroadcastJoinThreshold", "-1")
    spark.conf.set("spark.sql.maxSinglePartitionBytes", "0")
    spark.conf.set("spark.sql.shuffle.partitions", "4")
    exec(input["join"].splitlines()[-1])
    plain_plan = plan_of(answer)
    exec(input["join"])
    result = {"counts": counts, "plainPlan": plain_plan, "plan": plan_of(answer), "joined": [list(row) for row in answer.collect()]}
    result["found"] = spark.sql(f"SELECT * FROM {input['clicks']} WHERE url = 'url 77'").count()
    `,
    {
      count: snippet('Spark', await metricsTable()),
      join: snippet('Spark joins with no shuffle', names),
      clicks: names['lake.db.clicks'],
    },
  );
  expect(counts).toEqual(COUNTS);
  expect(plainPlan).toContain('Exchange');
  expect(plan).toContain('SortMergeJoin');
  expect(plan).not.toContain('Exchange');
  expect(joined).toHaveLength(600);
  expect(joined.every(([id, url, country]) => url === `url ${id}` && country === `country ${id}`)).toBe(true);
  // Iceberg's own reader consults the bloom filters.
  expect(found).toBe(3);
});
