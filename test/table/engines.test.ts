import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { formatType, type Field } from '../../core/columns/types.ts';
import type { Row, Scalar } from '../../core/columns/values.ts';
import { partitionBy, sortBy } from '../../core/config/table-terms.ts';
import { parseFieldType } from '../../core/config/type-text.ts';
import { nodeRuntime } from '../../core/node-runtime.ts';
import { decodeBound } from '../../core/table/bounds.ts';
import { commitRewrite } from '../../core/table/rewrite.ts';
import { reconcileFields } from '../../core/table/schema.ts';
import { Table } from '../../core/table/table.ts';
import { buildSpec, termsOf } from '../../core/table/terms.ts';
import { runUpkeep } from '../../core/table/upkeep/upkeep.ts';
import { python } from '../support/python.ts';
import { s3Location, services, uniqueName } from '../support/services.ts';
import { append, FIELDS, parquetFile } from './world.ts';

const access = { runtime: nodeRuntime() };
const catalog = { type: 'rest', uri: services.restUri } as const;
const folder = mkdtempSync(join(tmpdir(), 'varve-tables-'));
afterAll(() => rmSync(folder, { recursive: true }));

const fieldsOf = (text: string) => (parseFieldType(`struct<${text}>`).type as { fields: readonly Field[] }).fields;
const rows = (...ids: number[]): Row[] => ids.map((id) => ({ id: BigInt(id), shop: 1 }));

/** A column's type, a value, and a filter that finds it. */
const PARTITION_CASES: Record<string, [string, Scalar, string]> = {
  flag: ['boolean', true, 'flag = true'],
  small: ['int', -5, 'small = -5'],
  big: ['long', 9007199254740993n, 'big = 9007199254740993'],
  ratio: ['double', -2.5, 'ratio = -2.5'],
  price: ['decimal(9, 2)', -350n, 'price = -3.50'],
  wide: ['decimal(38, 0)', 10n ** 30n, 'wide is not null'],
  day: ['date', -1, "day = '1969-12-31'"],
  at: ['timestamp', 1_700_000_000_123_456n, "at = '2023-11-14T22:13:20.123456+00:00'"],
  '1 größe': ['string', 'é/😀', ''],
  raw: ['binary', Uint8Array.of(0, 255), 'raw is not null'],
};
const FILTERS = Object.values(PARTITION_CASES)
  .map(([, , filter]) => filter)
  .filter(Boolean);

/** Row 1 has a value in every partition field and row 2 has none. Their manifests have been merged. */
async function partitionedByEveryType(location: string) {
  const cases = Object.entries(PARTITION_CASES);
  const table = await Table.openOrCreate({ location }, access, {
    fields: [FIELDS[0], ...cases.map(([name, [type]]) => ({ name, ...parseFieldType(type) }))],
    partitionBy: cases.map(([column]) => ({ column, transform: { kind: 'identity' } })),
    properties: { 'commit.manifest.min-count-to-merge': '2' },
  });
  const values = cases.map(([, [, value]]) => value);
  await append(
    table,
    await parquetFile(
      table,
      [{ id: 1n, ...Object.fromEntries(cases.map(([name, [, value]]) => [name, value])) }],
      values,
    ),
  );
  await append(
    table,
    await parquetFile(
      table,
      [{ id: 2n }],
      cases.map(() => null),
    ),
  );
  await append(table);
  expect((await table.liveFiles()).at(-1)!.file.partition).toEqual(values);
  return table;
}

test('PyIceberg prunes rightly by partition values of every type', async () => {
  const table = await partitionedByEveryType(s3Location());
  const found = await python(
    `
    table = readers.pyiceberg_table(input["location"])
    result = [[task.file.file_path for task in table.scan(row_filter=where).plan_files()] for where in input["filters"]]`,
    { location: table.location, filters: [...FILTERS, 'small is null', 'small = 4'] },
  );
  const [second, first] = (await table.liveFiles()).map(({ file }) => file.location);
  expect(found).toEqual([...FILTERS.map(() => [first]), [second], []]);
});

test('three engines read a table after evolution, a rewrite, merging and expiry, in a folder and on S3', async () => {
  const locations = [join(folder, 'evolved'), s3Location()];
  for (const location of locations) {
    const table = await Table.openOrCreate({ location }, access, {
      fields: [],
      properties: { 'commit.manifest.min-count-to-merge': '2' },
    });
    await table.commit((draft) => draft.setSchema(reconcileFields([], FIELDS, 0).fields));
    for (const id of [1, 2]) await append(table, await parquetFile(table, rows(id)));
    await table.commit((draft) =>
      draft.setSpec(buildSpec(draft.layout().fields, partitionBy.parse('shop'), draft.state).spec),
    );
    const rewrite = {
      inputs: await table.liveFiles(),
      outputs: [await parquetFile(table, rows(1, 2), [1])],
      sequenceNumber: 2,
    };
    await append(table, await parquetFile(table, rows(3), [1]));
    await commitRewrite(table, rewrite);
    await append(table, await parquetFile(table, rows(4), [1]));
    expect(await runUpkeep(table, { keepHistoryMs: 0 })).toMatchObject({ snapshotsExpired: 4 });
  }
  const found = await python(
    `
    engines = [readers.pyiceberg_rows, readers.duckdb_rows, readers.clickhouse_rows]
    result = [sorted(row["id"] for row in read(location)) for location in input for read in engines]`,
    locations,
  );
  expect(found).toEqual(Array(6).fill([1, 2, 3, 4]));
});

test("PyIceberg's table is read, appended to, and still read by PyIceberg", async () => {
  const name = `${uniqueName('db')}.events`;
  const theirs = await python(
    `
    import datetime, pyarrow as pa
    from pyiceberg.transforms import DayTransform, IdentityTransform
    catalog = readers.pyiceberg_catalog()
    catalog.create_namespace(input.split(".")[0])
    schema = pa.schema([("id", pa.int64()), ("ts", pa.timestamp("us", "UTC")), ("tags", pa.map_(pa.string(), pa.list_(pa.float32())))])
    table = catalog.create_table(input, schema)
    with table.update_spec() as spec:
        spec.add_field("ts", DayTransform())
    with table.update_sort_order() as order:
        order.desc("id", IdentityTransform())
    for day in (2, 3, 4):
        table.append(pa.Table.from_pylist([{"id": day, "ts": datetime.datetime(1970, 1, day)}], schema))
    table.delete("id = 3")
    result = str(table.current_snapshot().snapshot_id)`,
    name,
  );
  const table = await Table.open({ catalog, name }, access);
  const { fields } = table.layout();
  expect(formatType({ kind: 'struct', fields })).toBe(
    'struct<id: long, ts: timestamp, tags: map<string, list<float>>>',
  );
  expect(termsOf(table.layout())).toEqual({
    partitionBy: partitionBy.parse('day(ts)'),
    sortBy: sortBy.parse('id desc'),
  });
  expect([String(table.currentSnapshot!.id), table.state.createdByVarve]).toEqual([theirs, false]);
  const files = (await table.liveFiles()).toSorted((a, b) => a.sequenceNumber - b.sequenceNumber);
  const facts = files.map(({ file, sequenceNumber }) => [
    sequenceNumber,
    file.partition[0],
    decodeBound(file.metrics.get(1)!.upper!, fields[0].type),
  ]);
  expect(facts).toEqual([
    [1, 1, 2n],
    [3, 3, 4n],
  ]);

  await table.commit((draft) => draft.setProperties({ 'commit.manifest.min-count-to-merge': '2' }));
  await append(table, await parquetFile(table, [{ id: 9n, ts: 0n }], [0]));
  const found = await python(
    `
    table = readers.pyiceberg_catalog().load_table(input)
    scans = [table.scan(row_filter=where) for where in ("id > 0", "id = 4", "ts < '1970-01-02T00:00:00+00:00'")]
    result = [[len(list(scan.plan_files())), sorted(scan.to_arrow()["id"].to_pylist())] for scan in scans]`,
    name,
  );
  expect(found).toEqual([
    [3, [2, 4, 9]],
    [1, [4]],
    [1, [9]],
  ]);
});

test("Spark reads these tables and works on one beside varve, and its deletes survive varve's rewrite", async () => {
  const partitioned = await partitionedByEveryType(join(folder, 'partitioned'));

  const clashing = await Table.openOrCreate({ location: join(folder, 'clashing') }, access, {
    fields: fieldsOf('id: long, ts: timestamp'),
    partitionBy: partitionBy.parse('day(ts)'),
  });
  await append(clashing, await parquetFile(clashing, [{ id: 7n, ts: 0n }], [0]));
  await clashing.commit((draft) =>
    draft.setSchema(reconcileFields(draft.layout().fields, fieldsOf('ts_day: string'), 2).fields),
  );

  const name = `${uniqueName('db')}.events`;
  const table = await Table.openOrCreate({ catalog, name }, access, {
    fields: FIELDS,
    properties: { 'write.delete.mode': 'merge-on-read' },
  });
  for (const ids of [
    [1, 2],
    [3, 4],
    [5, 6],
  ])
    await append(table, await parquetFile(table, rows(...ids)));
  const [untouched, second, first] = await table.liveFiles();
  await commitRewrite(table, {
    inputs: [untouched],
    outputs: [await parquetFile(table, rows(5, 6))],
    sequenceNumber: 3,
  });
  const stale = { inputs: [first, second], outputs: [await parquetFile(table, rows(1, 2, 3, 4))], sequenceNumber: 3 };

  const found = await python(
    `
    ids = lambda location, where="true": sorted(row["id"] for row in readers.spark_rows(location, "SELECT id FROM {table} WHERE " + where))
    result = [[ids(input["partitioned"], where) for where in input["filters"]], ids(input["clashing"], "ts < '1971-01-01'")]
    readers.spark().sql(f"DELETE FROM rest.{input['name']} WHERE id = 1")
    readers.spark().sql(f"CALL rest.system.rewrite_manifests('{input['name']}')")`,
    { partitioned: partitioned.location, clashing: clashing.location, filters: FILTERS, name },
  );
  expect(found).toEqual([FILTERS.map(() => [1]), [7]]);

  await expect(commitRewrite(table, stale)).rejects.toMatchObject({ kind: 'fenced' });
  const inputs = (await table.liveFiles()).filter(({ deletes }) => deletes.length > 0);
  expect(inputs).toMatchObject([
    { file: { location: first.file.location }, deletes: [{ content: 'positionDeletes', rowCount: 1 }] },
  ]);
  await commitRewrite(table, {
    inputs,
    outputs: [await parquetFile(table, rows(2))],
    sequenceNumber: table.currentSnapshot!.sequenceNumber,
  });
  expect(table.currentSnapshot!.summary).toMatchObject({ 'total-delete-files': '0', 'total-records': '5' });
  const ids = await python(
    'result = sorted(readers.pyiceberg_catalog().load_table(input).scan().to_arrow()["id"].to_pylist())',
    name,
  );
  expect(ids).toEqual([2, 3, 4, 5, 6]);
});
