import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { childrenOf, elementTypeOf, type DataType } from '../../core/columns/types.ts';
import { batchOf, type Row, type Scalar, type Value } from '../../core/columns/values.ts';
import {
  BoundaryOrder,
  chunkStart,
  ColumnIndex,
  Encoding,
  OffsetIndex,
  PageHeader,
} from '../../core/parquet/format.ts';
import { parquetSchemaOf } from '../../core/parquet/schema.ts';
import { scalarOfStatistic } from '../../core/parquet/statistics.ts';
import { decodeStruct } from '../../core/parquet/thrift.ts';
import { ParquetWriter } from '../../core/parquet/write/file-writer.ts';
import { compareScalars } from '../../core/table/bounds.ts';
import { KiB } from '../../core/units.ts';
import { arbitraryTable } from '../support/arbitrary.ts';
import { python } from '../support/python.ts';
import { seededRandom } from '../support/random.ts';
import { encodeFile, fieldsOf, footerOf, scratchFiles, SETTINGS } from './support.ts';

const save = scratchFiles();
const CODECS = ['zstd', 'snappy', 'gzip', 'lz4', 'none'] as const;

const tables = await fc.sample(arbitraryTable({ minRows: 1, maxRows: 200 }), { seed: 7, numRuns: 180 });
const cases = tables.map(({ fields, rows }, at) => {
  const settings = {
    compression: CODECS[at % 5],
    encodings: at % 2 ? 'modern' : 'compatible',
    pageBytes: [40, 300, 1 << 20][at % 3],
    rowGroupBytes: [2000, 1 << 20][(at >> 1) % 2],
    rowGroupMaxRows: at % 7 ? 1000 : 9,
  } as const;
  return { fields, rows, bytes: encodeFile(fields, rows, settings) };
});

/** Spells a value as `READ_BACK` does, with nothing rounded. */
function spell(value: Value, type: DataType): unknown {
  if (value === null) return null;
  if (type.kind === 'struct') return type.fields.map((field) => spell((value as Row)[field.name], field.type));
  if (type.kind === 'list' || type.kind === 'map')
    return (value as Value[]).map((item) => spell(item, elementTypeOf(type)));
  if (value instanceof Uint8Array) return Buffer.from(value).toString('hex');
  if (type.kind !== 'float' && type.kind !== 'double') return String(value);
  return Number.isNaN(value) ? 'NaN' : Buffer.from(Float64Array.of(value as number).buffer).toString('hex');
}

const READ_BACK = `
  import decimal, math, struct, uuid, pyarrow.parquet as pq
  decimal.getcontext().prec = 60
  def spell(scalar, type):
      kind = type["kind"]
      if not scalar.is_valid: return None
      if kind == "struct": return [spell(scalar[at], field["type"]) for at, field in enumerate(type["fields"])]
      if kind == "list": return [spell(item, type["element"]["type"]) for item in scalar.values]
      if kind == "map": return [spell(item, {"kind": "struct", "fields": [type["key"], type["value"]]}) for item in scalar.values]
      if kind in ("date", "time", "timestamp", "timestamp_ntz"): return str(scalar.value)
      value = scalar.as_py()
      if kind == "uuid": return uuid.UUID(str(value)).hex
      if kind == "decimal": return str(int(value.scaleb(type["scale"])))
      if isinstance(value, float): return "NaN" if math.isnan(value) else struct.pack("<d", value).hex()
      return value.hex() if isinstance(value, bytes) else str(value).lower() if kind == "boolean" else str(value)
  def read(path):
      if input["engine"] == "pyarrow": return pq.ParquetFile(path, page_checksum_verification=True).read()
      return readers.duckdb().read_parquet(path).to_arrow_table()
  result = [
      [[spell(scalar, field["type"]) for scalar in column] for column, field in zip(read(file["path"]).columns, file["fields"])]
      for file in input["files"]
  ]`;

async function expectReadBack(engine: string, files: typeof cases) {
  const read = await python(READ_BACK, {
    engine,
    files: files.map(({ fields, bytes }) => ({ fields, path: save(bytes) })),
  });
  files.forEach(({ fields, rows }, at) => {
    const expected = fields.map(({ name, type }) => rows.map((row) => spell(row[name], type)));
    expect(read[at], `file ${at}`).toEqual(expected);
  });
}

/** A leaf's entries in one row, with null for each null or empty list on the way to it. */
function entriesOf(value: Value, type: DataType, id: number): (Scalar | null)[] {
  const holds = (field: any): boolean => field.id === id || childrenOf(field.type).some(holds);
  if (value === null) return [null];
  if (type.kind === 'struct') {
    const field = type.fields.find(holds)!;
    return entriesOf((value as Row)[field.name], field.type, id);
  }
  if (type.kind !== 'list' && type.kind !== 'map') return [value as Scalar];
  const items = value as Value[];
  return items.length === 0 ? [null] : items.flatMap((item) => entriesOf(item, elementTypeOf(type), id));
}

function* chunksOf({ fields, rows, bytes }: (typeof cases)[number]) {
  const { leaves } = parquetSchemaOf(fields);
  let first = 0;
  for (const group of footerOf(bytes).row_groups) {
    const groupRows = rows.slice(first, (first += group.num_rows));
    for (const [at, { field, type }] of leaves.entries()) {
      const entries = groupRows.map((row) => entriesOf(row, { kind: 'struct', fields }, field.id!));
      yield { bytes, type, entries, chunk: group.columns[at], meta: group.columns[at].meta_data! };
    }
  }
}

/** Bounds must hold every value, and be the very least and greatest unless they were cut or are zeros. */
function expectBounds(entries: (Scalar | null)[], type: any, min?: Uint8Array, max?: Uint8Array) {
  const values = entries
    .filter((value) => value !== null && !Number.isNaN(value))
    .toSorted(compareScalars as any) as Scalar[];
  if (values.length === 0) return expect([min?.length ?? 0, max?.length ?? 0]).toEqual([0, 0]);
  const [lower, upper] = [scalarOfStatistic(min!, type), scalarOfStatistic(max!, type)];
  const isLoose = (value: any) => value === 0 || value.length > 64;
  expect(Math.sign(compareScalars(lower, values[0]))).toBeOneOf(isLoose(values[0]) ? [-1, 0] : [0]);
  expect(Math.sign(compareScalars(upper, values.at(-1)!))).toBeOneOf(isLoose(values.at(-1)) ? [0, 1] : [0]);
}

const nullsIn = (entries: unknown[]) => entries.filter((value) => value === null).length;

describe('random schemas and rows, in every codec and both sets of encodings', () => {
  test.each(['pyarrow', 'duckdb'])('%s reads them back equal', (engine) => expectReadBack(engine, cases));

  test('the files use every encoding', () => {
    const used = new Set(cases.flatMap((file) => [...chunksOf(file)].flatMap(({ meta }) => meta.encodings)));
    const { BIT_PACKED: _old, DELTA_BYTE_ARRAY: _prefixes, ...written } = Encoding;
    expect(used).toEqual(new Set(Object.values(written)));
  });

  test("each chunk's statistics are those of its values", () => {
    for (const { meta, entries, type } of cases.flatMap((file) => [...chunksOf(file)])) {
      const { null_count, nan_count = 0, min_value, max_value } = meta.statistics!;
      const all = entries.flat();
      expect([meta.num_values, null_count, nan_count]).toEqual([
        all.length,
        nullsIn(all),
        all.filter(Number.isNaN).length,
      ]);
      expectBounds(nan_count > 0 ? [] : all, type, min_value, max_value);
    }
  });

  test('page indexes locate and describe each page', () => {
    for (const { bytes, chunk, meta, entries, type } of cases.flatMap((file) => [...chunksOf(file)])) {
      const pages = decodeStruct(OffsetIndex, bytes, chunk.offset_index_offset).value.page_locations;
      expect(chunk.column_index_offset === undefined).toBe(entries.flat().some(Number.isNaN));
      const index = chunk.column_index_offset && decodeStruct(ColumnIndex, bytes, chunk.column_index_offset).value;
      let offset = meta.data_page_offset;
      pages.forEach((page, at) => {
        const held = entries.slice(page.first_row_index, pages[at + 1]?.first_row_index).flat();
        const { value: header, end } = decodeStruct(PageHeader, bytes, offset);
        const { num_values } = header.data_page_header ?? header.data_page_header_v2!;
        expect([page.offset, num_values]).toEqual([offset, held.length]);
        offset += page.compressed_page_size;
        expect(end + header.compressed_page_size).toBe(offset);
        if (!index) return;
        expect([index.null_counts![at], index.null_pages[at]]).toEqual([nullsIn(held), nullsIn(held) === held.length]);
        expectBounds(held, type, index.min_values[at], index.max_values[at]);
      });
      expect(offset).toBe(chunkStart(meta) + meta.total_compressed_size);
      if (!index || index.boundary_order === BoundaryOrder.UNORDERED) continue;
      for (const bounds of [index.min_values, index.max_values]) {
        const values = bounds.filter((_, at) => !index.null_pages[at]).map((bound) => scalarOfStatistic(bound, type));
        if (index.boundary_order === BoundaryOrder.DESCENDING) values.reverse();
        expect(values).toEqual(values.toSorted(compareScalars));
      }
    }
  });
});

describe('dictionaries', () => {
  const fields = fieldsOf({
    few: 'string',
    unique: 'string',
    turning: 'string',
    sparse: 'long',
    late: 'double',
    none: 'int',
  });
  const rows = Array.from({ length: 45_000 }, (_, row) => ({
    few: `kind ${row % 300}`,
    unique: `id ${row}`,
    turning: row < 25_000 ? 'steady' : `${row}`.padEnd(200, '.'),
    sparse: row % 5000 ? null : BigInt(row % 3),
    late: row < 41_000 ? null : row,
    none: null,
  }));
  const files = (['compatible', 'modern'] as const).map((encodings) => ({
    fields,
    rows,
    bytes: encodeFile(fields, rows, { encodings }),
  }));

  test('are kept where values repeat, and given up where they do not or no longer do', () => {
    const encodings = footerOf(files[0].bytes).row_groups[0].columns.map((chunk) => chunk.meta_data!.encodings);
    const [coded, plain] = [
      [Encoding.PLAIN_DICTIONARY, Encoding.RLE],
      [Encoding.PLAIN, Encoding.RLE],
    ];
    const both = [Encoding.PLAIN_DICTIONARY, ...plain];
    expect(encodings).toEqual([coded, plain, both, coded, both, coded]);
  });

  test('are not used for sorted values that repeat only side by side', () => {
    const rows = Array.from({ length: 5000 }, (_, row) => ({ ts: BigInt(row >> 2) }));
    const [chunk] = footerOf(encodeFile(fieldsOf({ ts: 'timestamp' }), rows)).row_groups[0].columns;
    expect(chunk.meta_data!.dictionary_page_offset).toBeUndefined();
  });

  test('are not given up on a short first page that already has repeats', () => {
    const prices = fieldsOf({ price: 'double' });
    const { below } = seededRandom(1);
    const writer = new ParquetWriter(prices, SETTINGS);
    for (let page = 0; page < 4; page++) {
      writer.write(
        batchOf(
          prices,
          Array.from({ length: 8000 }, () => ({ price: below(20_000) / 100 })),
        ),
      );
    }
    expect(writer.finish().row_groups[0].columns[0].meta_data!.encodings).not.toContain(Encoding.PLAIN);
  });

  test.each(['pyarrow', 'duckdb'])('%s reads chunks that change encoding, or hold only nulls', (engine) =>
    expectReadBack(engine, files),
  );
});

test('pages hold at most page_size bytes and 20,000 rows, but never part of a row', () => {
  const fields = fieldsOf({ text: 'string', flag: 'boolean' });
  const rows = Array.from({ length: 30_000 }, (_, row) => ({
    text: `${row}`.repeat(row === 9 ? 99_000 : 4),
    flag: true,
  }));
  const bytes = encodeFile(fields, rows, { pageBytes: 32 * KiB });
  const [text, flag] = footerOf(bytes).row_groups[0].columns.map((chunk) => {
    const pages = decodeStruct(OffsetIndex, bytes, chunk.offset_index_offset).value.page_locations;
    return pages.map((page) => decodeStruct(PageHeader, bytes, page.offset).value);
  });
  const oversized = text.filter((page) => page.uncompressed_page_size > 32 * KiB);
  expect(oversized.map((page) => page.data_page_header!.num_values)).toEqual([1]);
  expect(text.filter((page) => page.uncompressed_page_size > 31 * KiB).length).toBeGreaterThan(15);
  expect(flag.map((page) => page.data_page_header!.num_values)).toEqual([20_000, 10_000]);
});

test('pyarrow notices a flipped bit by the page checksum', async () => {
  const bytes = encodeFile(fieldsOf({ text: 'string' }), [{ text: 'intact' }], { compression: 'none' });
  bytes[bytes.indexOf('intact')] ^= 1;
  const code = `import pyarrow.parquet as pq; pq.ParquetFile(input, page_checksum_verification=True).read()`;
  await expect(python(code, save(bytes))).rejects.toThrow('CRC checksum verification failed');
});

test('the footer has field ids, sorting columns and key-value pairs', async () => {
  const fields = fieldsOf({ a: 'int', b: 'timestamp_ntz' });
  const writer = new ParquetWriter(fields, { ...SETTINGS, metadata: { team: '성장', source: 'user' } });
  writer.sortingColumns = [{ column_idx: 1, descending: true, nulls_first: false }];
  writer.write(batchOf(fields, [{ a: 1, b: 2n }]));
  writer.finish({ source: 'varve' });
  const code = `
    import pyarrow.parquet as pq
    file = pq.ParquetFile(input)
    result = {
        "fields": [f"{field.metadata[b'PARQUET:field_id'].decode()} {field.type}" for field in file.schema_arrow],
        "sorting": [key.to_dict() for key in file.metadata.row_group(0).sorting_columns],
        "pairs": {key.decode(): value.decode() for key, value in file.metadata.metadata.items()},
    }`;
  expect(await python(code, save(Buffer.concat(writer.takeOutput())))).toEqual({
    fields: ['1 int32', '2 timestamp[us]'],
    sorting: [{ column_index: 1, descending: true, nulls_first: false }],
    pairs: { team: '성장', source: 'varve' },
  });
});

test('a null in a required column is refused by name, unless its parent is null too', () => {
  const fields = fieldsOf({
    geo: { kind: 'struct', fields: [{ name: 'lat', type: { kind: 'double' }, required: true }] },
  });
  expect(footerOf(encodeFile(fields, [{ geo: null }])).num_rows).toBe(1);
  expect(() => encodeFile(fields, [{ geo: { lat: null } }])).toThrow('column geo.lat is required');
});

test("Spark's filters, which skip pages by their indexes, lose no row", async () => {
  const fields = fieldsOf({
    id: 'long',
    name: 'string',
    price: { kind: 'decimal', precision: 30, scale: 0 },
    ratio: 'double',
  });
  const rows = Array.from({ length: 5000 }, (_, row) => ({
    id: row % 900 < 200 ? null : BigInt(row - 2500),
    name: `${String(9999 - row)}${'é'.repeat(80)}`,
    price: BigInt(row - 2500) * 10n ** 20n,
    ratio: row === 4000 ? NaN : 1,
  }));
  const paths = (['compatible', 'modern'] as const).map((encodings) =>
    save(encodeFile(fields, rows, { pageBytes: 600, encodings })),
  );
  const counts = {
    'id between -10 and 10': 21,
    'id is null': 1200,
    [`name = '${rows[1234].name}'`]: 1,
    'price < -249800000000000000000000': 2,
    'isnan(ratio)': 1,
  };
  const code = `result = [[readers.spark().read.parquet(path).where(where).count() for where in input["filters"]] for path in input["paths"]]`;
  expect(await python(code, { paths, filters: Object.keys(counts) })).toEqual(paths.map(() => Object.values(counts)));
});
