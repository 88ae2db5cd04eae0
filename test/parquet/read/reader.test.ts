import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { batchBytes } from '../../../core/columns/batch.ts';
import { Codec, ConvertedType, Encoding, PhysicalType, Repetition } from '../../../core/parquet/format.ts';
import { ParquetReader } from '../../../core/parquet/read/file-reader.ts';
import { GiB, KiB } from '../../../core/units.ts';
import { arbitraryTable } from '../../support/arbitrary.ts';
import { fieldsOf } from '../../support/decoding.ts';
import { seededRandom } from '../../support/random.ts';
import { memoryStore } from '../../support/stores.ts';
import { fileOfPage, openBytes, parquetOf, readBytes, rowsFrom, withFooter } from './files.ts';

test("any rows come back from varve's writer, whole or as a range", async () => {
  const settings = fc.record({
    compression: fc.constantFrom('zstd', 'snappy', 'gzip', 'lz4', 'none'),
    encodings: fc.constantFrom('compatible', 'modern'),
    pageBytes: fc.constantFrom(16, 200, 100_000),
  });
  const sizes = fc.constantFrom(1, 1000, 1_000_000);
  const property = fc.asyncProperty(
    arbitraryTable({ minRows: 1 }),
    settings,
    sizes,
    fc.nat(),
    fc.nat(),
    async ({ fields, rows }, chosen, size, a, b) => {
      const { reader } = await openBytes(parquetOf(fields, rows, chosen));
      expect(await rowsFrom(reader.read({ batchBytes: size }))).toEqual(rows);
      const [start, end] = [a % rows.length, b % (rows.length + 1)].sort((x, y) => x - y);
      expect(await rowsFrom(reader.readRowGroup(0, { batchBytes: size, rows: { start, end } }))).toEqual(
        rows.slice(start, end),
      );
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 200 });
});

describe('a large row group', () => {
  const { random } = seededRandom(1);
  const fields = fieldsOf({ id: 'long', noise: 'double', kind: 'string', geo: 'struct<lat: double, lon: double>' });
  const rows = Array.from({ length: 60_000 }, (_, id) => {
    return { id: BigInt(id), noise: random(), kind: `kind ${id % 5}`, geo: { lat: random(), lon: random() } };
  });
  const bytes = parquetOf(fields, rows, { pageBytes: 8 * KiB, metadata: { team: 'growth' } });
  const sizeOf = (requests: { start: number; end: number }[]) =>
    requests.reduce((sum, { start, end }) => sum + end - start, 0);

  test('takes one request when it fits', async () => {
    const { reader, requests } = await openBytes(bytes);
    await Array.fromAsync(reader.read());
    expect(requests).toHaveLength(1);
    expect(reader.keyValues).toEqual({ team: 'growth' });
  });

  test('streams through small windows into small batches, fetching each byte once', async () => {
    const { reader, requests } = await openBytes(bytes);
    const batches = reader.read({ fetchBytes: 64 * KiB, batchBytes: 32 * KiB });
    const first = (await batches.next()).value;
    expect(batchBytes(first)).toBeLessThan(32 * KiB);
    expect(sizeOf(requests)).toBeLessThan(bytes.length / 5);
    expect(JSON.stringify((await rowsFrom(batches)).map((row) => row.geo))).toBe(
      JSON.stringify(rows.slice(first.length).map((row) => row.geo)),
    );
    expect(sizeOf(requests)).toBeLessThan(bytes.length * 1.1);
  });

  test('fetches only the chosen columns', async () => {
    const { reader, requests } = await openBytes(bytes);
    const chosen = await rowsFrom(reader.read({ fields: fieldsOf({ geo: 'struct<lon: double>' }) }));
    expect(chosen.at(-1)).toEqual({ geo: { lon: rows.at(-1)!.geo.lon } });
    expect(sizeOf(requests)).toBeLessThan(bytes.length / 3);
  });

  test('fetches only the pages of the chosen rows', async () => {
    const { reader, requests } = await openBytes(bytes);
    expect(await rowsFrom(reader.readRowGroup(0, { rows: { start: 31_000, end: 31_500 } }))).toEqual(
      rows.slice(31_000, 31_500),
    );
    expect(sizeOf(requests)).toBeLessThan(bytes.length / 5);
  });

  test('keeps dictionary codes as codes', async () => {
    const { reader } = await openBytes(bytes);
    const entries = await Array.fromAsync(
      reader.read({ batchBytes: 32 * KiB }),
      (batch: any) => batch.columns[2].entries,
    );
    expect(new Set(entries).size).toBe(1);
    expect(entries[0].offsets).toHaveLength(6);
  });

  test('lists its pages as its index does', async () => {
    const { reader } = await openBytes(bytes);
    const { offsetIndex, columnIndex } = await reader.readPageIndex(0, 1);
    const pages = await reader.readPageHeaders(0, 1);
    expect(pages.length).toBeGreaterThan(50);
    expect(pages.map((page) => page.offset)).toEqual(offsetIndex!.page_locations.map((page) => page.offset));
    expect(columnIndex!.min_values).toHaveLength(pages.length);
  });
});

describe('a damaged file', () => {
  const fields = fieldsOf({
    id: 'long',
    flag: 'boolean',
    name: 'string',
    tags: 'list<string>',
    price: 'decimal(20, 2)',
  });
  const rows = Array.from({ length: 40 }, (_, id) => {
    return {
      id: BigInt(id * id),
      flag: id % 3 === 0,
      name: id % 4 ? `n${id}` : null,
      tags: ['a', 'b'].slice(id % 3),
      price: BigInt(-id),
    };
  });
  const good = parquetOf(fields, rows, { compression: 'none' });
  const int = { name: 'n', type: PhysicalType.INT32, repetition_type: Repetition.REQUIRED };
  const text = { ...int, type: PhysicalType.BYTE_ARRAY, converted_type: ConvertedType.UTF8 };
  const hex = (spelling: string) => Buffer.from(spelling.replaceAll(' ', ''), 'hex');
  const endlessList = hex('08000000 0200 feffffff07 01  06000000 feffffff07 00');

  test.each([
    ['is empty', Buffer.alloc(0), 'does not end as a Parquet file does'],
    ['is cut short', good.subarray(0, -20), 'does not end as a Parquet file does'],
    ['is encrypted', Buffer.concat([good.subarray(0, -4), Buffer.from('PARE')]), 'it is encrypted'],
    [
      'has an endless footer',
      Buffer.concat([good.subarray(0, -8), hex('ffffffff'), good.subarray(-4)]),
      'longer than the file',
    ],
    [
      'has a flipped bit',
      Buffer.from(good.with(100, good[100] ^ 1)),
      'row group 0: column id: a page fails its checksum',
    ],
    [
      'claims more rows',
      withFooter(good, (footer) => footer.row_groups[0].num_rows++),
      'fewer rows than its row group',
    ],
    [
      'claims fewer rows',
      withFooter(good, (footer) => footer.row_groups[0].num_rows--),
      'more rows than its row group',
    ],
    [
      'points outside itself',
      withFooter(good, (footer) => (footer.row_groups[0].columns[1].meta_data!.data_page_offset = GiB)),
      'outside the file',
    ],
    [
      'claims a huge page',
      fileOfPage({ column: int, body: hex('00'), rowCount: 1, size: 2 * GiB - 1, codec: Codec.ZSTD }),
      'the limit is',
    ],
    [
      'lacks a dictionary',
      fileOfPage({ column: int, body: hex('01 02 00'), rowCount: 1, encoding: Encoding.RLE_DICTIONARY }),
      'needs a dictionary',
    ],
    [
      'has an unknown encoding',
      fileOfPage({ column: int, body: hex('00'), rowCount: 1, encoding: 42 }),
      'encoding number 42',
    ],
    [
      'splits a character over two strings',
      fileOfPage({ column: text, body: hex('01000000 c3 01000000 a9'), rowCount: 2 }),
      'not UTF-8',
    ],
    [
      'claims a list of a billion elements',
      fileOfPage({
        column: { ...int, repetition_type: Repetition.REPEATED },
        body: endlessList,
        rowCount: 1,
        valueCount: 2 ** 30,
      }),
      'hold more than 33,554,432 elements',
    ],
  ])('that %s is refused by name', async (_, bytes, cause) => {
    const error = await readBytes(bytes).catch((thrown) => thrown);
    expect(error).toMatchObject({
      kind: 'unreadable',
      message: expect.stringContaining(cause),
      fix: expect.any(String),
    });
    expect(error.message).toContain('cannot read /data/a.parquet');
  });

  test('that is missing is refused by name', async () => {
    await expect(ParquetReader.open(memoryStore(), '/gone')).rejects.toThrow(
      'cannot read /gone: there is no such file',
    );
  });

  test.each(['compatible', 'modern'] as const)(
    'with %s encodings never gives a wrong value from its pages',
    async (encodings) => {
      const bytes = parquetOf(fields, rows, { compression: 'none', encodings });
      const footerStart = bytes.length - 8 - bytes.readUInt32LE(bytes.length - 8);
      const { below } = seededRandom(2);
      let refusals = 0;
      for (let at = 0; at < bytes.length; at++) {
        const outcome = await readBytes(bytes.with(at, bytes[at] ^ (1 << below(8)))).catch((error) => error);
        if (!Array.isArray(outcome)) expect(outcome.kind, `byte ${at}: ${outcome.stack}`).toBe('unreadable');
        // Nothing in the format guards the footer, where a flipped bit can rename a column.
        else if (at < footerStart) expect(outcome, `byte ${at}`).toEqual(rows);
        refusals += Number(!Array.isArray(outcome));
      }
      expect(refusals).toBeGreaterThan(bytes.length / 3);
    },
  );

  test('without checksums gives rows or a refusal, whatever its pages hold', async () => {
    const { below, pick } = seededRandom(3);
    for (let round = 0; round < 3000; round++) {
      const column = { name: 'n', type: below(8), type_length: 3, repetition_type: pick([0, 0, 1, 2]) };
      const body = Uint8Array.from({ length: below(60) }, () => pick([0, 0, 0, 1, 2, 4, 8, 128, 255, below(256)]));
      const rowCount = 1 + below(9);
      const outcome = await readBytes(fileOfPage({ column, body, rowCount, encoding: below(10) })).catch(
        (error) => error,
      );
      if (Array.isArray(outcome)) expect(outcome).toHaveLength(rowCount);
      else expect(outcome.kind, outcome.stack).toBe('unreadable');
    }
  });
});
