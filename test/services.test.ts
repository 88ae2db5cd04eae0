import { expect, test } from 'vitest';
import { python } from './support/python.ts';
import { uniqueName } from './support/services.ts';

test('values that JSON cannot hold survive the trip through Python', async () => {
  const code = `
    import decimal
    result = [input + 2, decimal.Decimal("1.50"), b"\\xff", float("-inf")]`;
  expect(await python(code, 2n ** 53n + 1n)).toEqual(['9007199254740995', '1.50', 'ff', '-Infinity']);
});

test('the readers agree on a table that PyIceberg writes to the bucket through the REST catalog', async () => {
  const code = `
    import pyarrow
    rows = pyarrow.table({"id": [7]})
    catalog = readers.pyiceberg_catalog()
    catalog.create_namespace(input)
    table = catalog.create_table(f"{input}.rows", rows.schema)
    table.append(rows)
    result = [
        readers.pyiceberg_rows(table.metadata_location),
        readers.duckdb_rows(table.metadata_location),
        readers.clickhouse_rows(table.location()),
    ]`;
  expect(await python(code, uniqueName('db'))).toEqual([[{ id: 7 }], [{ id: 7 }], [{ id: 7 }]]);
});
