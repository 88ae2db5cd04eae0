import { parse } from 'csv-parse/sync';
import { csvFormat } from '../../connectors/formats/csv/format.ts';
import { rowsOf } from '../../core/columns/values.ts';
import { fieldsOf } from '../support/decoding.ts';
import { configured, readFile } from '../support/files.ts';
import { attempt, damage, fuzz } from './fuzz.ts';
import { expectSame, randomText, utf8 } from './values.ts';

const NAMES = ['first', 'second', 'third'];
const FIELDS = fieldsOf(Object.fromEntries(NAMES.map((name) => [name, 'string'])));
const OUTCOMES = ['clean', 'damaged and valid', 'invalid', 'bad rows'];

// varve finds the rows itself, and splits those with regular quotes or none. Here the library reads the whole file, and strictly.
fuzz(
  'CSV files give rows or bad records, and the rows of RFC 4180 where they keep to it',
  400,
  OUTCOMES,
  async (dice) => {
    const delimiter = dice.pick([',', ';', '\t', '|']);
    const lineEnd = dice.pick(['\n', '\r\n']);
    const cell = (text: string) =>
      /["\n]/.test(text) || text.includes(delimiter) || dice.oneIn(10) ? `"${text.replaceAll('"', '""')}"` : text;
    const line = () => NAMES.map(() => cell(randomText(dice).replaceAll('\0', ''))).join(delimiter);
    const clean = Buffer.from(dice.times(1 + dice.below(30), line).join(lineEnd) + dice.pick(['', lineEnd]));
    const body = dice.oneIn(4) ? clean : damage(dice, clean, [delimiter, '"', '""', '\n', '\r\n', ' ']);
    const file = Buffer.concat([Buffer.from(NAMES.join(delimiter) + lineEnd), body]);
    const strictly = { delimiter, record_delimiter: ['\r\n', '\n'], columns: true, skip_empty_lines: true };
    const expected: any[] | undefined = attempt(() => parse(utf8(file), strictly));

    const definition = configured(csvFormat, { delimiter, header: true });
    const read = await readFile(file, definition, dice.pick([64, 1000, 1_000_000])).catch((error) => {
      if (expected || error.kind !== 'unreadable') throw error;
    });
    if (!read) return;
    const decoder = read.format.decoder(FIELDS, 'reject');
    const decoded = read.batches.map((raw) => decoder.decode(raw));
    if (decoded.some(({ bad }) => bad.length > 0)) dice.note('bad rows');
    dice.note(body === clean ? 'clean' : expected ? 'damaged and valid' : 'invalid');
    // A carriage return with no line feed is outside the RFC.
    if (!expected || /\r(?!\n)/.test(String(body))) return;
    const hasText = (row) => Object.values(row).some((text: any) => text && /[^ ]/.test(text));
    expectSame(
      decoded.flatMap(({ batch }) => rowsOf(batch)).filter(hasText),
      expected.filter(hasText).map((row) => Object.fromEntries(NAMES.map((name) => [name, row[name] || null]))),
      () => JSON.stringify(String(file)),
    );
  },
);
