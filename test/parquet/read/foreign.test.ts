import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { formatType } from '../../../core/columns/types.ts';
import { compress } from '../../../core/parquet/codecs.ts';
import { Codec, ConvertedType, Encoding, PhysicalType, Repetition } from '../../../core/parquet/format.ts';
import { chunkBounds } from '../../../core/parquet/read/statistics.ts';
import { fieldsOf } from '../../support/decoding.ts';
import { python, spelled } from '../../support/python.ts';
import { fileOfPage, openBytes, parquetOf, readBytes, rowsFrom, withFooter } from './files.ts';

describe('files from pyarrow and DuckDB', () => {
  let folder: string;
  let expected: { types: Record<string, string>; values: Record<string, unknown[]> };
  const open = async (name: string) => (await openBytes(await readFile(join(folder, `${name}.parquet`)))).reader;

  beforeAll(async () => {
    folder = await mkdtemp(join(tmpdir(), 'varve-foreign-'));
    expected = await python('import foreign_files; result = foreign_files.write_all(input)', folder);
  });
  afterAll(() => rm(folder, { recursive: true }));

  test.each([
    'none',
    'snappy',
    'gzip',
    'brotli',
    'lz4',
    'zstd',
    'plain',
    'dictionary-given-up',
    'v2-pages',
    'integer-decimals',
    'page-index',
    'delta',
    'delta-length',
    'delta-prefix',
    'byte-stream-split',
    'rle-booleans',
    'int96',
    'duckdb-v1',
    'duckdb-v2',
  ])('%s gives every type and value', async (name) => {
    const reader = await open(name);
    expect(reader.fields.length).toBeGreaterThan(2);
    for (const options of [{}, { batchBytes: 30_000 }]) {
      const rows = await rowsFrom(reader.read(options));
      for (const { name: column, type } of reader.fields) {
        expect(formatType(type), column).toBe(expected.types[column]);
        expect(spelled(rows.map((row) => row[column])), column).toEqual(expected.values[column]);
      }
    }
  });

  test.each(['page-index', 'dictionary-given-up', 'delta'])('%s gives a range of rows', async (name) => {
    const reader = await open(name);
    const rows = await rowsFrom(reader.readRowGroup(0, { rows: { start: 215, end: 480 } }));
    for (const [column, values] of Object.entries(expected.values)) {
      expect(spelled(rows.map((row) => row[column])), column).toEqual(values.slice(215, 480));
    }
  });

  test('bounds come in the order and unit of the type', async () => {
    const { footer, leaves } = await open('zstd');
    for (const column of ['uint32', 'uint64', 'int64', 'instant_ms', 'instant_ns', 'decimal9', 'decimal38']) {
      const leaf = leaves.find(({ field }) => field.name === column)!;
      const values = expected.values[column]
        .slice(0, 500)
        .flatMap((value) => (value === null ? [] : BigInt(value as string)));
      values.sort((a, b) => Number(a - b));
      const bounds = chunkBounds(footer, leaf, footer.row_groups[0].columns[leaf.index].meta_data!);
      expect(bounds, column).toEqual({ lower: values[0], upper: values.at(-1) });
    }
  });
});

describe('layouts of older writers', () => {
  const repeated = { repetition_type: Repetition.REPEATED };
  const int = { name: 'n', type: PhysicalType.INT32, repetition_type: Repetition.REQUIRED };
  const list = { name: 'a', num_children: 1, repetition_type: Repetition.REQUIRED, converted_type: ConvertedType.LIST };
  const values = [[1, 2], [], [3]];
  const structs = values.map((row) => row.map((n) => ({ n })));

  // Each of these has the levels of a required list of required ints.
  test.each([
    ['a bare repeated field', [{ ...int, ...repeated, name: 'a' }], values],
    ['a bare repeated group', [{ name: 'a', num_children: 1, ...repeated }, int], structs],
    ['a two-level list', [list, { ...int, ...repeated }], values],
    ['a group named array', [list, { name: 'array', num_children: 1, ...repeated }, int], structs],
    ['a group named as a tuple', [list, { name: 'a_tuple', num_children: 1, ...repeated }, int], structs],
    ['a group named bag', [list, { name: 'bag', num_children: 1, ...repeated }, int], values],
    [
      'a map with only keys',
      [{ ...list, converted_type: ConvertedType.MAP }, { name: 'map', num_children: 1, ...repeated }, int],
      values,
    ],
  ])('%s is a list', async (_, elements, rows) => {
    const modern = parquetOf(
      fieldsOf({ a: 'list<int not null> not null' }),
      values.map((a) => ({ a })),
    );
    const legacy = withFooter(modern, (footer) => footer.schema.splice(1, Infinity, ...elements));
    expect(await readBytes(legacy)).toEqual(rows.map((a) => ({ a })));
  });

  test('MAP_KEY_VALUE marks a map', async () => {
    const rows = [{ m: [{ key: 'a', value: 1 }] }, { m: null }];
    const bytes = withFooter(parquetOf(fieldsOf({ m: 'map<string, int>' }), rows), ({ schema }) => {
      Object.assign(schema[1], { converted_type: ConvertedType.MAP_KEY_VALUE, logicalType: undefined });
    });
    expect(await readBytes(bytes)).toEqual(rows);
  });

  const plain = Buffer.from(Int32Array.of(1, 2, 3, 4).buffer);
  const halves = [plain.subarray(0, 8), plain.subarray(8)];
  const hadoopBlock = (half: Buffer) => {
    const block = compress(Codec.LZ4_RAW, half);
    return Buffer.concat([Buffer.from(Int32Array.of(half.length, block.length).buffer).swap32(), block]);
  };
  test.each([
    ['several gzip members', Codec.GZIP, Buffer.concat(halves.map((half) => gzipSync(half)))],
    ["Hadoop's LZ4 blocks", Codec.LZ4, Buffer.concat(halves.map(hadoopBlock))],
    ['a bare block under the old LZ4 codec', Codec.LZ4, compress(Codec.LZ4_RAW, plain)],
  ])('a page may be %s', async (_, codec, body) => {
    const rows = await readBytes(fileOfPage({ column: int, codec, body, size: plain.length, rowCount: 4 }));
    expect(rows.map((row) => row.n)).toEqual([1, 2, 3, 4]);
  });

  test('BIT_PACKED levels start at the high bit', async () => {
    const column = { ...int, repetition_type: Repetition.OPTIONAL };
    const body = Buffer.concat([Buffer.of(0b1011_0100), plain]);
    const rows = await readBytes(fileOfPage({ column, body, rowCount: 6, levelEncoding: Encoding.BIT_PACKED }));
    expect(rows.map((row) => row.n)).toEqual([1, null, 2, 3, null, 4]);
  });

  test('decimals may be byte arrays of any length', async () => {
    const column = {
      ...int,
      type: PhysicalType.BYTE_ARRAY,
      converted_type: ConvertedType.DECIMAL,
      precision: 9,
      scale: 2,
    };
    const body = Buffer.from(['01000000ff', '020000000080', '09000000ffffffffffffffff00'].join(''), 'hex');
    expect((await readBytes(fileOfPage({ column, body, rowCount: 3 }))).map((row) => row.n)).toEqual([
      -1n,
      128n,
      -256n,
    ]);
  });
});
