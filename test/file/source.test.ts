import { randomBytes } from 'node:crypto';
import { appendFileSync, readFileSync, symlinkSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { zipSync } from 'fflate';
import { describe, expect, test } from 'vitest';
import { fileSource } from '../../connectors/file/source.ts';
import { PART_BYTES } from '../../connectors/file/splits.ts';
import { jsonFormat } from '../../connectors/formats/json/format.ts';
import { nodeRuntime } from '../../core/node-runtime.ts';
import { KiB, MiB } from '../../core/units.ts';
import { sourceContract } from '../../testing/source-contract.ts';
import { whole } from '../../testing/source-probe.ts';
import { configured, fileProbe, folderWith } from '../support/files.ts';
import { python } from '../support/python.ts';
import { s3Location } from '../support/services.ts';

const format = configured(jsonFormat);
const store = nodeRuntime().store();
const lines = (values) => Buffer.from(values.map((value) => `${value}\n`).join(''));
const numbered = (count) => Array.from({ length: count }, (_, id) => `{"id":${id}}`);
const named = (splits, pack) =>
  Object.fromEntries(splits.map((values, index) => [`${index}.jsonl`, pack(lines(values))]));
const plain = (splits) => named(splits, (bytes) => bytes);

async function readAll(files, paths = '.') {
  const folder = folderWith(files);
  const probe = fileProbe(folder, paths, format);
  const records = await probe.read((await probe.discover()).map(whole));
  return records.map(({ place, value }) => `${place.slice(folder.length + 1)}: ${value}`);
}

describe.each([
  { name: 'plain files', place: folderWith, pack: plain },
  { name: 'gzip files', place: folderWith, pack: (splits) => named(splits, gzipSync) },
  { name: 'zip members', place: folderWith, pack: (splits) => ({ 'all.zip': zipSync(plain(splits)) }) },
  { name: 'objects on S3', place: s3Location, pack: plain },
])('$name', ({ place, pack }) => {
  sourceContract(test, {
    definition: fileSource,
    format,
    async create(splits) {
      const folder = place();
      const replace = async (splits) => {
        for (const [name, bytes] of Object.entries(pack(splits))) await store.put(`${folder}/${name}`, bytes);
      };
      await replace(splits);
      return { options: { paths: folder }, replace };
    },
  });
});

describe('paths', () => {
  const names = [
    'a.jsonl',
    'b[1].jsonl',
    'day=1/c.jsonl',
    'day=1/d.txt',
    'day=1/_SUCCESS',
    'day=1/.hidden',
    'day=10/e.jsonl',
  ];

  describe.each([folderWith, s3Location])('%o', (place) => {
    test.each([
      ['*.jsonl', ['a.jsonl', 'b[1].jsonl']],
      ['b[1].jsonl', ['b[1].jsonl']],
      ['day=1', ['day=1/c.jsonl', 'day=1/d.txt']],
      ['day=*/*.{txt,jsonl}', ['day=1/c.jsonl', 'day=1/d.txt', 'day=10/e.jsonl']],
      ['**/[ac].jsonl', ['a.jsonl', 'day=1/c.jsonl']],
    ])('%s', async (path, expected) => {
      const folder = place();
      for (const name of names) await store.put(`${folder}/${name}`, lines(['{}']));
      const splits = await fileProbe('/', `${folder}/${path}`, format).discover();
      expect(splits.map(({ id }) => id)).toEqual(expected.map((name) => `${folder}/${name}`));
    });

    test('a path that matches nothing is an error', async () => {
      const path = `${place()}/*.jsonl`;
      await expect(fileProbe('/', path, format).discover()).rejects.toMatchObject({
        kind: 'config',
        message: `no file matches ${path}`,
      });
    });
  });

  test('a file has one id however it is reached', async () => {
    const folder = folderWith({ 'in/a.jsonl': '{}' });
    symlinkSync(join(folder, 'in'), join(folder, 'link'));
    const paths = ['in/a.jsonl', './in/../in//a.jsonl', 'link/*', `file://${folder}/in/`];
    expect(await fileProbe(folder, paths, format).discover()).toMatchObject([{ id: `${folder}/in/a.jsonl` }]);
  });
});

describe('files as people save them', () => {
  test('a byte-order mark, CRLF, blank lines and no last newline change only the line numbers', async () => {
    expect(await readAll({ a: '\ufeff{"id":0}\r\n\r\n \t\n\ufeff{"id":1}', empty: '', blank: '\n\n' })).toEqual([
      'a, line 1: {"id":0}',
      'a, line 4: {"id":1}',
    ]);
  });

  test.each([
    ['is UTF-16 text', Buffer.from('\ufeff{"id":0}\r\n', 'utf16le')],
    ['holds one JSON array', '\ufeff[\r\n{"id":0},\r\n{"id":1}\r\n]'],
    ['holds one JSON array', gzipSync('[{"id":0}]')],
    ['spreads each object over several lines', JSON.stringify({ id: 0 }, null, 2)],
    ['ends its lines with CR alone', '{"id":0}\r{"id":1}\r'],
    ['is a gzip file inside another archive', gzipSync(gzipSync('{}'))],
    ['is damaged or unfinished', gzipSync(lines(numbered(100))).subarray(0, -9)],
    ['is a damaged or unfinished zip archive', zipSync({ a: lines(['{}']) }).subarray(0, -5)],
    ['is an Excel or Office document', zipSync({ '[Content_Types].xml': lines(['']) })],
  ])('a file that %s is named as such', async (cause, content) => {
    const error = { kind: 'unreadable', message: expect.stringContaining(`/input ${cause}`), fix: expect.any(String) };
    await expect(readAll({ input: content })).rejects.toMatchObject(error);
  });

  test('a CSV file that is read as JSON names the format to set', async () => {
    await expect(readAll({ 'a.csv': 'id\n1\n' })).rejects.toMatchObject({ fix: 'set format.type to csv' });
  });

  test('a zip from another tool is read without its folders and macOS extras', async () => {
    const path = join(folderWith(), 'a.zip');
    await python(
      `import zipfile
zipfile.ZIP64_LIMIT = 4
with zipfile.ZipFile(${JSON.stringify(path)}, "w") as archive:
    archive.comment = b"a comment"
    archive.writestr("day/", "")
    archive.writestr("day/é.jsonl", '{"id":0}', zipfile.ZIP_DEFLATED)
    archive.writestr("__MACOSX/day/._é.jsonl", "junk")
    archive.writestr("stored.jsonl", '{"id":1}')
result = None`,
    );
    expect(await readAll({ 'a.zip': readFileSync(path) })).toEqual([
      'a.zip!/day/é.jsonl, line 1: {"id":0}',
      'a.zip!/stored.jsonl, line 1: {"id":1}',
    ]);
  });

  test('a zip member with a flipped byte is refused', async () => {
    const zip = Buffer.from(zipSync({ a: lines(['{"id":0}']) }, { level: 0 }));
    zip.write('7', zip.indexOf('"id":0') + 5);
    await expect(readAll({ 'a.zip': zip })).rejects.toThrow('checksum');
  });
});

describe('resuming', () => {
  test('joined gzip files, whose trailer understates their size, resume at any record with its line number', async () => {
    const values = [...numbered(20_000), ...Array(300_000).fill('{}')];
    const joined = Buffer.concat([gzipSync(lines(values.slice(0, -1))), gzipSync(lines(values.slice(-1)))]);
    const probe = fileProbe(folderWith({ joined }), 'joined', format);
    const [split] = await probe.discover();
    const all = await probe.read([whole(split)]);
    expect(all.length).toBe(values.length);
    for (const index of [10, values.length - 5]) {
      const found = await probe.read([{ split, from: all[index].offset, until: all[index + 2].offset }]);
      expect(found).toEqual(all.slice(index, index + 2));
    }
  });

  test('gzip offsets follow progress', async () => {
    const probe = fileProbe(folderWith({ a: gzipSync(lines(numbered(9000))) }), 'a', format);
    const [split] = await probe.discover();
    expect((await probe.read([whole(split)]))[4500].offset / split.end).toBeCloseTo(0.5, 1);
  });

  test.each([0, 1, 9])(
    'the parts of a large file share out its lines when one starts %i bytes before a border',
    async (shift) => {
      const filler = `{"a":"${'x'.repeat(MiB - 9)}"}`;
      const before = [...Array(PART_BYTES / MiB - 1).fill(filler), filler.replace('x'.repeat(shift), '')];
      const probe = fileProbe(folderWith({ big: lines([...before, ...numbered(3)]) }), 'big', format);
      const splits = await probe.discover();
      const records = await probe.read(splits.map(whole).toReversed());
      expect(splits.length).toBe(2);
      expect(records.length).toBe(before.length + 3);
      const last = records.find(({ value }) => value === '{"id":2}');
      expect(await last.findPlace()).toMatch(/big, line 67$/);
    },
  );

  test('a line past the limit is refused with its place', async () => {
    const content = Buffer.concat([lines(['{}']), Buffer.alloc(65 * MiB, 'x')]);
    await expect(readAll({ a: gzipSync(content, { level: 1 }) })).rejects.toThrow('a, line 2: a record passes 64 MiB');
  });
});

describe('identity', () => {
  const content = () => lines(Array.from({ length: 10_000 }, () => `{"id":"${randomBytes(16).toString('hex')}"}`));

  test('it survives a new modification time, but not an edit of the same size', async () => {
    const bytes = content();
    const folder = folderWith({ a: bytes });
    const identity = async () => (await fileProbe(folder, 'a', format).discover())[0].identity;
    const first = await identity();
    utimesSync(join(folder, 'a'), 1, 1);
    expect(await identity()).toBe(first);
    writeFileSync(join(folder, 'a'), bytes.fill('z', bytes.length - 5, bytes.length - 4));
    expect(await identity()).not.toBe(first);
  });

  test('a file that changes while it is read stops the reader', async () => {
    const folder = folderWith({ a: content() });
    const probe = fileProbe(folder, 'a', format);
    const [split] = await probe.discover();
    const reader = await probe.openReader([whole(split)], 64 * KiB);
    let first;
    while (!first) first = await reader.read();
    appendFileSync(join(folder, 'a'), '{}\n');
    const rest = { split, from: first.spans[0].to, until: split.end };
    await expect(probe.drain(reader, [rest])).rejects.toMatchObject({ kind: 'position' });
  });
});
