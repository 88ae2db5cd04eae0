import { execFile } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { gzipSync, zstdCompressSync } from 'node:zlib';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { avroFormat } from '../../connectors/formats/avro/format.ts';
import { whole } from '../../testing/source-probe.ts';
import { decodeLearning, plainRows } from '../support/decoding.ts';
import { configured, fileProbe, folderWith, readFile } from '../support/files.ts';
import { avroEncoder, avroRecord, exact } from '../support/schemas.ts';
import { classPath } from '../support/services.ts';

const COUNT = 300;
const CODECS = ['null', 'deflate', 'snappy', 'zstandard'];
const SMALL_MEMORY = 6000;

const logical = (type: string, logicalType: string, more = {}) => ({ type, logicalType, ...more });
const schema = avroRecord({
  id: 'int',
  least: 'long',
  at: logical('long', 'timestamp-millis'),
  fine: logical('long', 'timestamp-nanos'),
  local: logical('long', 'local-timestamp-micros'),
  day: logical('int', 'date'),
  clock: logical('long', 'time-micros'),
  price: logical('bytes', 'decimal', { precision: 38, scale: 3 }),
  any: logical('bytes', 'big-decimal'),
  uuid: logical('fixed', 'uuid', { name: 'Id', size: 16 }),
  period: logical('fixed', 'duration', { name: 'Period', size: 12 }),
  choice: ['null', 'double', 'string'],
  maybe: ['null', 'int'],
  counts: { type: 'map', values: { type: 'array', items: 'int' } },
});

const expected = Array.from({ length: COUNT }, (_, id) => ({
  id,
  least: exact(-(2n ** 63n)),
  at: '2026-05-04T10:00:00.123Z',
  fine: '2026-05-04T10:00:00.123456Z',
  local: '1969-12-31T23:59:59.999999',
  day: '2026-05-04',
  clock: '23:59:59.999999',
  price: exact('-99999999999999999999999999999999999.007'),
  any: '30000',
  uuid: 'f79c3e09-677c-4bbd-a479-3f349cb785e7',
  period: { months: 1, days: 2, milliseconds: 3 },
  choice: id % 2 === 0 ? { double: null, string: 'Zoë' } : { double: 1.5, string: null },
  maybe: null,
  counts: { a: [1, 2] },
}));

const folder = mkdtempSync(join(tmpdir(), 'varve-avro-'));
const written = (codec: string) => readFileSync(join(folder, `${codec}.avro`));
const avro = configured(avroFormat);

beforeAll(async () => {
  writeFileSync(join(folder, 'row.avsc'), JSON.stringify(schema));
  const source = join(import.meta.dirname, 'JavaAvro.java');
  await promisify(execFile)('java', ['-cp', classPath('avro'), source, folder, String(COUNT), ...CODECS, 'bzip2']);
});
afterAll(() => rmSync(folder, { recursive: true }));

async function decodeFile(content: Uint8Array, memoryBytes?: number) {
  const { format, batches } = await readFile(content, avro, memoryBytes);
  const decoded = batches.map((raw) => decodeLearning(format, raw));
  return { rows: decoded.flatMap(plainRows), bad: decoded.flatMap(({ bad }) => bad) };
}

/** A file of one block. */
function container(rowSchema: unknown, count: number, block: Uint8Array, codec = 'null') {
  const sync = Buffer.alloc(16, 7);
  const header = avroEncoder({ type: 'map', values: 'string' })({
    'avro.schema': JSON.stringify(rowSchema),
    'avro.codec': codec,
  });
  return Buffer.concat([
    Buffer.from('Obj\x01'),
    header,
    sync,
    avroEncoder('int')(count),
    avroEncoder('bytes')(Buffer.from(block)),
    sync,
  ]);
}

test.each(CODECS)("what Java's library writes with the codec %s comes back equal", async (codec) => {
  expect(await decodeFile(written(codec))).toEqual({ rows: expected, bad: [] });
});

test('batches may be smaller than blocks, and the file may be inside a gzip file', async () => {
  expect((await decodeFile(written('snappy'), SMALL_MEMORY)).rows).toEqual(expected);
  expect((await decodeFile(gzipSync(written('null')), SMALL_MEMORY)).rows).toEqual(expected);
});

test('reading starts and stops at exactly any record', async () => {
  const probe = fileProbe(folder, 'deflate.avro', avro);
  const [split] = await probe.discover();
  const all = await probe.read([whole(split)], SMALL_MEMORY);
  expect(all).toHaveLength(COUNT);
  for (let first = 0; first < 60; first++) {
    const some = await probe.read([{ split, from: all[first].offset, until: all[first + 30].offset }], SMALL_MEMORY);
    expect(some).toEqual(all.slice(first, first + 30));
  }
});

test('a record with broken text is bad, and the rest of its block is kept', async () => {
  expect(await decodeFile(container('string', 3, Buffer.of(2, 97, 2, 0xff, 2, 98)))).toMatchObject({
    rows: [{ value: 'a' }, { value: 'b' }],
    bad: [{ record: 1 }],
  });
});

test('tiny records that are deeply nested are not taken for damage', async () => {
  const nested = Array.from({ length: 8 }).reduce(
    (inner, _, level) => avroRecord({ inner }, `Level${level}`),
    'boolean',
  );
  expect((await decodeFile(container(nested, 5000, Buffer.alloc(5000)))).rows).toHaveLength(5000);
});

test('a file with no records gives no rows', async () => {
  expect((await decodeFile(container('string', 0, Buffer.of()))).rows).toEqual([]);
  expect((await decodeFile(Buffer.of())).rows).toEqual([]);
});

test.each([
  ['another kind of file', () => Buffer.from('{"id": 1}\n'), /is not an Avro container file/],
  ['a cut header', () => written('null').subarray(0, 100), /header of .* is cut off/],
  ['a cut block', () => written('null').subarray(0, -20), /the file ends inside it/],
  ['a wrong marker', () => written('null').fill(0, written('null').length - 16), /marker/],
  [
    'a wrong checksum',
    () => written('snappy').fill(0, written('snappy').length - 20, written('snappy').length - 16),
    /checksum/,
  ],
  ['a wrong count', () => container('int', 3, Buffer.of(2, 4)), /do not match its schema/],
  [
    'a block that expands past the limit',
    () => container('bytes', 1, zstdCompressSync(Buffer.alloc(65 * 2 ** 20)), 'zstandard'),
    /cannot be read/,
  ],
  ['a rare codec', () => written('bzip2'), /compressed with bzip2/],
])('%s is refused by name', async (_, content, message) => {
  const probe = fileProbe(folderWith({ 'input.avro': content() }), 'input.avro', avro);
  const [split] = await probe.discover();
  await expect(probe.read([whole(split)])).rejects.toMatchObject({
    kind: 'unreadable',
    message: expect.stringMatching(message),
  });
});
