import { gzipSync } from 'node:zlib';
import { beforeAll, expect, test } from 'vitest';
import { parquetFormat } from '../../connectors/formats/parquet/format.ts';
import { decodeLearning, fieldsOf, plainRows } from '../support/decoding.ts';
import { configured, fileProbe, folderWith, readFile } from '../support/files.ts';
import { python } from '../support/python.ts';
import { rawBatchOf } from '../../core/pipeline/raw-batch.ts';

const parquet = configured(parquetFormat);
const rows = Array.from({ length: 25 }, (_, id) => ({
  id,
  at: `2026-05-04T10:00:${10 + id}Z`,
  tags: id % 2 ? ['a', null] : null,
  labels: { k: id },
  geo: { lat: id / 2 },
}));
let content;

beforeAll(async () => {
  const hex = await python(`
import datetime, pyarrow as pa, pyarrow.parquet as pq
schema = pa.schema({"id": pa.int32(), "at": pa.timestamp("ms", "UTC"), "tags": pa.list_(pa.string()),
                    "labels": pa.map_(pa.string(), pa.int64()), "geo": pa.struct({"lat": pa.float64()})})
rows = [{"id": i, "at": datetime.datetime(2026, 5, 4, 10, 0, 10 + i), "tags": ["a", None] if i % 2 else None,
         "labels": [("k", i)], "geo": {"lat": i / 2}} for i in range(25)]
sink = pa.BufferOutputStream()
pq.write_table(pa.Table.from_pylist(rows, schema), sink, row_group_size=10)
result = sink.getvalue().to_pybytes().hex()`);
  content = Buffer.from(hex, 'hex');
});

test("pyarrow's rows come back equal, in columns taken from the file", async () => {
  const { format, batches } = await readFile(content, parquet);
  expect(batches.flatMap((raw) => plainRows(decodeLearning(format, raw)))).toEqual(rows);
});

test('rows are fitted to declared fields, and a bad one is named by its number', async () => {
  const { format, batches } = await readFile(content, parquet);
  const decoded = format.decoder(fieldsOf({ id: 'long', tags: 'list<string> not null' }), 'ignore').decode(batches[2]);
  expect(plainRows(decoded)).toEqual([21, 23].map((id) => ({ id, tags: ['a', null] })));
  expect(batches[2].describe(decoded.bad[0].record).place).toMatch(/input, row 21$/);
});

test('reading starts and stops inside row groups', async () => {
  const probe = fileProbe(folderWith({ a: content }), 'a', parquet);
  const [split] = await probe.discover();
  const reader = await probe.openReader([{ split, from: 13, until: 16 }]);
  let raw;
  while (!raw) raw = await reader.read();
  expect(split.end).toBe(rows.length);
  expect(plainRows(decodeLearning(await parquetFormat.open({}), raw))).toEqual(rows.slice(13, 16));
});

test('packed files, other files and single records are refused with the cause', async () => {
  await expect(readFile(gzipSync(content), parquet)).rejects.toMatchObject({ fix: 'unpack it' });
  await expect(readFile('{"id":1}\n{"id":2}\n', parquet)).rejects.toThrow(/input.*Parquet/);
  const decoder = (await parquetFormat.open({})).decoder([], 'add');
  expect(() => decoder.decode(rawBatchOf([content]))).toThrow('reads only files');
});
