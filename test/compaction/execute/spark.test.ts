import { expect, test } from 'vitest';
import { nodeRuntime } from '../../../core/node-runtime.ts';
import { Table } from '../../../core/table/table.ts';
import { python } from '../../support/python.ts';
import { services, uniqueName } from '../../support/services.ts';
import { openLake } from './lake.ts';

test("Spark's files and deletes, over changes of schema and spec, come out as Spark reads them", async () => {
  const name = `${uniqueName('rewrite').replaceAll('-', '_')}.orders`;
  const expected = await python(
    `
    sql, table = readers.spark().sql, f"rest.{input}"
    sql(f"CREATE NAMESPACE {table.rsplit('.', 1)[0]}")
    sql(f"""CREATE TABLE {table} (id int, shop string, items array<struct<sku: string, count: int>>) USING iceberg
        TBLPROPERTIES ('format-version' = '2', 'write.delete.mode' = 'merge-on-read', 'write.update.mode' = 'merge-on-read')""")
    rows = "SELECT id * 7 % 3000 + {}, concat('s', id % 2), if(id % 5 = 0, null, array(named_struct('sku', concat('k', id), 'count', id % 9))) {} FROM range(3000)"
    sql(f"INSERT INTO {table} " + rows.format(0, ""))
    sql(f"DELETE FROM {table} WHERE id % 10 = 3")
    sql(f"ALTER TABLE {table} ALTER COLUMN id TYPE bigint")
    sql(f"ALTER TABLE {table} RENAME COLUMN items.element.sku TO code")
    sql(f"ALTER TABLE {table} ADD COLUMN note string")
    sql(f"ALTER TABLE {table} ADD PARTITION FIELD shop")
    sql(f"ALTER TABLE {table} WRITE ORDERED BY id DESC")
    sql(f"INSERT INTO {table} " + rows.format(3000, ", 'new'").replace("'sku'", "'code'"))
    sql(f"UPDATE {table} SET note = 'changed' WHERE id % 100 = 1")
    result = [row.asDict(recursive=True) for row in sql(f"SELECT * FROM {table} ORDER BY shop, id DESC").collect()]`,
    name,
  );
  const runtime = nodeRuntime();
  const table = await Table.open({ catalog: { type: 'rest', uri: services.restUri }, name }, { runtime });
  const files = (await table.liveFiles()).map(({ file, deletes }) => ({ file, deletes }));
  const output = await openLake(table.store).rewrite(table.state.layout(), files, { specs: table.state.specs });

  expect(output).toMatchObject({ rowsRead: 6060, rowsDeleted: 360 });
  expect(output.files.map((file) => file.partition)).toEqual([['s0'], ['s1']]);
  expect(output.rows.map((row) => ({ ...row, id: Number(row.id) }))).toEqual(expected);
});
