import { gzipSync } from 'node:zlib';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { Cells } from '../../connectors/formats/csv/cells.ts';
import { csvFormat } from '../../connectors/formats/csv/format.ts';
import { parseRows } from '../../connectors/formats/csv/rows.ts';
import { textOf } from '../../core/columns/parse/ascii.ts';
import { whole } from '../../testing/source-probe.ts';
import { decodeLearning, fieldsOf, plainRows, typesOf } from '../support/decoding.ts';
import { configured, fileProbe, folderWith, readFile } from '../support/files.ts';
import { rawBatchOf } from '../../core/pipeline/raw-batch.ts';

async function read(content, options = {}, types = {}, memoryBytes) {
  const { format, batches } = await readFile(content, configured(csvFormat, options), memoryBytes);
  const result = { fields: fieldsOf(types), rows: [], bad: [] };
  for (const raw of batches) {
    const decoded = decodeLearning(format, raw, result.fields);
    result.fields = decoded.batch.fields;
    result.rows.push(...plainRows(decoded));
    result.bad.push(
      ...decoded.bad.map((bad) => ({ ...bad, place: raw.describe(bad.record).place.split(', ').at(-1) })),
    );
  }
  return result;
}

const openFormat = (options = {}) => csvFormat.open(csvFormat.options.parse(options));

describe('files', () => {
  const rows = [
    { id: 1, name: 'Zoë', price: 1.5 },
    { id: 2, name: 'a "b",\nc', price: null },
  ];

  test.each([
    ['a clean file', 'id,name,price\n1,Zoë,1.5\n2,"a ""b"",\nc",\n'],
    ['a byte-order mark, CRLF and no last newline', '\ufeff"id",name,price\r\n1,Zoë,1.5\r\n2,"a ""b"",\nc",'],
    ['semicolons and decimal commas', 'id;name;price\n1;Zoë;1,5\n2;"a ""b"",\nc";\n'],
    ['semicolons and points', 'id;name;price\n1;Zoë;1.5\n2;"a ""b"",\nc";\n'],
    ['a space after each comma', 'id, name, price\n1, Zoë, 1.5\n2, "a ""b"",\nc", \n'],
    ['tabs', 'id\tname\tprice\n1\tZoë\t1.5\n2\t"a ""b"",\nc"\t\n'],
    ['a sep= line', '\ufeffsep=:\r\nid:name:price\n1:Zoë:1.5\n2:"a ""b"",\nc":\n'],
    ['every cell quoted', '"id","name","price"\n"1","Zoë","1.5"\n"2","a ""b"",\nc",""\n"","",""\n'],
    ['empty rows and columns', '\n,,,,\n id , name,price,,\n1,Zoë, 1.5,,\n,,,,\n\n2,"a ""b"",\nc",,,,,\n'],
    ['two files joined', 'id,name,price\n1,Zoë,1.5\n\ufeffid,name,price\n2,"a ""b"",\nc",\n'],
    ['gzip', gzipSync('id,name,price\n1,Zoë,1.5\n2,"a ""b"",\nc",\n')],
    ['a title to skip', 'Prices "May\n\nid,name,price\n1,Zoë,1.5\n2,"a ""b"",\nc",\n', { skip_lines: 1 }],
    ['no header', '1,Zoë,1.5\n2,"a ""b"",\nc",N/A\n', { columns: 'id, name, price', null_values: ['N/A'] }],
    [
      'a Windows code page',
      Buffer.from('id,name,price\n1,Zoë,1.5\n2,"a ""b"",\nc",\n', 'latin1'),
      { encoding: 'windows-1252' },
    ],
  ])('%s gives the same rows', async (_, content, options = {}) => {
    const result = await read(content, options);
    expect([result.rows, result.bad]).toEqual([rows, []]);
  });

  test.each([
    ['starts with a title', 'Prices\nid,name\n1,a\n'],
    ['starts with a title', 'Prices,\nid,name\n1,a\n'],
    ['starts with a title', 'Prices\nid;name\n1;a\n'],
    ['starts with a title', 'Source: shop\nMonth: May\nid,name\n1,a\n2,b\n'],
    ['starts with a title', 'Who,,What,\nid,name,sku,price\n1,a,b,2\n'],
    ['has a number or a date in its first row', 'a,1\nb,2\n'],
    ['has two columns of the same name', 'id,id\n1,2\n'],
    ['ends its lines with CR alone', 'id,name\r1,a\r'],
    ['has a header that is not in the expected encoding', Buffer.from('né,b\n1,2\n', 'latin1')],
  ])('a file that %s is named as such', async (cause, content) => {
    await expect(read(content)).rejects.toMatchObject({ kind: 'unreadable', message: expect.stringContaining(cause) });
  });

  test('a bad row is named by its first line, and spares the others', async () => {
    const content = Buffer.from('id,name\n1,"a\nb"\nx,c\n3\n4,d,e\n5,é\n6,5" disk\n7,"open\n8,f\n', 'latin1');
    const { rows, bad } = await read(content, {}, { id: 'int' });
    expect(rows).toEqual([
      { id: 1, name: 'a\nb' },
      { id: 6, name: '5" disk' },
    ]);
    expect(bad.map(({ place, cause }) => `${place}: ${cause}`)).toEqual([
      'line 4: the text is not a number',
      'line 5: the row has 1 cell, not 2',
      'line 6: the row has 3 cells, not 2',
      'line 7: the text is not in the expected encoding',
      'line 9: a quote is never closed',
    ]);
  });

  test('any cells come back equal, wherever batches end', async () => {
    const cell = fc.string({ unit: fc.constantFrom('a', '김', ',', '"', '\n', '\r\n', ' ', ';'), maxLength: 6 });
    const table = fc.array(fc.tuple(cell, cell), { maxLength: 20 });
    const property = fc.asyncProperty(table, fc.integer({ min: 8, max: 400 }), async (table, memoryBytes) => {
      const quoted = (text) => (/[",\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
      const content = `a,id,b\n${table.map(([a, b], id) => `${quoted(a)},${id},${quoted(b)}\r\n`).join('')}`;
      const { rows } = await read(content, {}, { a: 'string', id: 'int', b: 'string' }, memoryBytes);
      expect(rows).toEqual(table.map(([a, b], id) => ({ a: a || null, id, b: b || null })));
    });
    await fc.assert(property, { seed: 1, numRuns: 100 });
  });

  test('reading resumes at any row, with the header still known', async () => {
    const probe = fileProbe(folderWith({ a: gzipSync('id,note\n1,"x\n2,y"\n3,z\n') }), 'a', configured(csvFormat));
    const [split] = await probe.discover();
    const all = await probe.read([whole(split)]);
    expect(all.map(({ value }) => value)).toEqual(['1,"x\n2,y"', '3,z']);
    expect(await probe.read([{ split, from: all[1].offset, until: split.end }])).toEqual([all[1]]);
  });

  test('a header finds declared fields in any order and case', async () => {
    const { rows } = await read('Extra,ID\n"{""a"":1}",007\n', {}, { id: 'int not null', extra: 'json' });
    expect(rows).toEqual([{ id: 7, extra: { a: 1 } }]);
  });
});

describe('inference', () => {
  test.each([
    [['1', '-2'], 'long'],
    [['1', '2.5'], 'double'],
    [['TRUE', 'false'], 'boolean'],
    [['2026-05-04'], 'date'],
    [['2026-05-04 10:00'], 'timestamp'],
    [['12', '007'], 'string'],
    [['+4912345'], 'string'],
    [['"1,234"'], 'string'],
    [['01/02/2024'], 'string'],
    [['1', 'true'], 'string'],
  ])('%j infers %s', async (cells, type) => {
    expect(typesOf((await read(`v\n${cells.join('\n')}`)).fields)).toEqual({ v: type });
  });

  test('between semicolons, 1.234 is no number until something settles the decimal mark', async () => {
    const content = 'id;v\n1;1.234\n';
    expect((await read(content)).rows).toEqual([{ id: 1, v: '1.234' }]);
    expect((await read(content, {}, { v: 'double' })).bad).toMatchObject([
      { fix: expect.stringContaining('decimal_mark') },
    ]);
    expect((await read(content, { decimal_mark: '.' })).rows).toEqual([{ id: 1, v: 1.234 }]);
    expect((await read(`${content}2;0,5\n`, {}, { v: 'double' })).bad).toMatchObject([{ place: 'line 2' }]);
  });

  test('a later cell that does not fit keeps its row and its spelling', async () => {
    const format = await openFormat({ columns: ['zip', 'ok'] });
    const { fields } = decodeLearning(format, rawBatchOf(['12345,true'])).batch;
    const decoded = decodeLearning(format, rawBatchOf(['01234,1']), fields);
    expect(plainRows(decoded)).toEqual([{ zip: null, ok: null, _rest: { zip: '01234', ok: '1' } }]);
  });
});

describe('records', () => {
  test('cells follow the order of the schema', async () => {
    const decoder = (await openFormat({ timezone: 'Asia/Seoul' })).decoder(
      fieldsOf({ id: 'int not null', at: 'timestamp' }),
      'add',
    );
    const decoded = decoder.decode(
      rawBatchOf(['1,2026-05-04 19:00\r\n', null, ',', '2,\n3,', '"4,', '\ufeff5,', '6",']),
    );
    expect(plainRows(decoded)).toEqual([
      { id: 1, at: '2026-05-04T10:00:00Z' },
      { id: 5, at: null },
    ]);
    expect(decoded.bad.map(({ record, cause }) => [record, cause])).toEqual([
      [2, expect.stringContaining('not null')],
      [3, 'the record holds more than one row'],
      [4, 'a quote is never closed'],
      [6, 'the text is not a number'],
    ]);
  });

  test('with no names at all, columns are numbered', async () => {
    expect(plainRows(decodeLearning(await openFormat(), rawBatchOf(['1', '2,b'])))).toEqual([
      { column_1: 1, column_2: null },
      { column_1: 2, column_2: 'b' },
    ]);
  });

  test('a column that the schema lacks is refused under reject and passed over under ignore', async () => {
    const format = await openFormat({ columns: ['a', 'b'] });
    const decode = (policy) => format.decoder(fieldsOf({ a: 'int' }), policy).decode(rawBatchOf(['1,2']));
    expect(decode('reject').bad).toMatchObject([{ field: 'b' }]);
    expect(plainRows(decode('ignore'))).toEqual([{ a: 1 }]);
  });
});

test.each([',', ', '])('rows are split at %j as the parser splits them, stray quotes included', (delimiter) => {
  const row = fc.string({ unit: fc.constantFrom('a', 'é', ',', '"', '""', ' '), minLength: 1, maxLength: 8 });
  const property = fc.property(fc.array(row), (rows) => {
    const cells = new Cells(rawBatchOf(rows), delimiter, 'utf-8');
    const cellAt = (_, index) => textOf(cells.view, cells.starts[index], cells.starts[index + 1] - 1);
    const split = rows.map((_, record) =>
      cells.read(record) ? undefined : Array.from({ length: cells.count }, cellAt),
    );
    expect(split).toEqual(rows.map((text) => parseRows([text], delimiter)[0]));
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});
