// Records whose keys and values look like paths, markup, formulas and terminal codes, through the real commands.
import { readdirSync, readFileSync } from 'node:fs';
import { parse } from 'csv-parse/sync';
import { expect, test } from 'vitest';
import { jsonLines, workspace } from '../support/cli.ts';

const VALUES = [
  '../../escaped',
  '..',
  '/absolute',
  'a\\..\\b',
  'nul\0byte',
  'x'.repeat(5000),
  '"><script>alert(1)</script>',
  '\x1b[2J\x1b]0;title\x07\x9b1m\u202e',
  'one\r\nFORGED line',
  '=SUM(A1)',
  '@cmd',
  '%2e%2e%2f',
  '${HOME} $(id)',
];
const KEY = '=<b>\x1b[2J\nFORGED/../key';
const RECORDS = VALUES.map((value, id) => ({ id, value, [KEY]: value }));

function workspaceWith(sink: object, records: object[] = RECORDS, more = {}) {
  const pipeline = { name: 'a', source: { paths: 'in.jsonl' }, schema: { id: 'int', value: 'string' }, sink, ...more };
  const space = workspace({
    'a/b/p.yaml': JSON.stringify({ ...pipeline, limits: { threads: 1 } }),
    'a/b/in.jsonl': jsonLines(records),
  });
  return { ...space, file: 'a/b/p.yaml' };
}

function expectPlain(output: string) {
  expect(output.replaceAll('\n', '')).not.toMatch(/[\p{Cc}\u202e]/u);
  expect(output).not.toMatch(/^\s*FORGED/m);
}

const dataFilesIn = (folder: string) =>
  readdirSync(folder, { recursive: true, encoding: 'utf8' }).filter((path) => path.endsWith('.parquet'));

test.each([
  ['partitions of a table', { table: 'lake/t', partition_by: ['value'] }, /^a\/b\/lake\/t\/data\/value=[^/]*\/[^/]+$/],
  [
    'plain folders',
    { type: 'parquet', path: 'lake/t', partition_by: ['value'] },
    /^a\/b\/lake\/t\/value=[^/]*\/[^/]+$/,
  ],
  ['routes', { table: 'lake/t', route: { by: 'value', prefix: 'lake/to_' } }, /^a\/b\/lake\/to_[\w-]+\/data\/[^/]+$/],
])('values that name %s stay one name inside their folder', async (_, sink, place) => {
  const { json, folder, file } = workspaceWith(sink);
  expect(await json('run', file)).toMatchObject({ rowCount: VALUES.length });
  expect(dataFilesIn(folder)).toEqual(VALUES.map(() => expect.stringMatching(place)));
});

test('keys and values stay text in logs, on a terminal, in CSV and on a page', async () => {
  const bad = VALUES.map((value) => ({ id: value }));
  const sink = { table: 'lake', partition_by: ['truncate(3, value)'], sort_by: ['value'] };
  const { varve, json, path, file } = workspaceWith(sink, [...bad.slice(7), ...RECORDS]);
  for (const command of [
    ['check', file],
    ['run', file, '--log-format', 'text', '--log-level', 'debug'],
    ['inspect', file, '--html', 'page.html'],
    ['scan', file, '--format', 'table'],
  ]) {
    const { code, stdout, stderr } = await varve(...command);
    expect([code, stdout + stderr]).toEqual([0, expect.stringContaining('\\u001b')]);
    expectPlain(stdout + stderr);
  }
  const page = readFileSync(path('page.html'), 'utf8');
  expect(page).toContain('&#60;script&#62;');
  expect(page).not.toMatch(/<script|<b>/);

  const cells: string[] = parse((await varve('scan', file, '--format', 'csv')).stdout).flat();
  expect(cells).toEqual(expect.arrayContaining([`'${KEY}`, "'=SUM(A1)", "'@cmd", 'one\r\nFORGED line']));
  expect(cells.filter((cell) => /^[=+@-]/.test(cell))).toEqual([]);
  expect((await json('scan', file)).sort((a, b) => a.id - b.id)).toEqual(RECORDS);
});

test.each(['text', 'json'])('a key stays text in the error that ends a run, with %s logs', async (format) => {
  const { varve, file } = workspaceWith({ table: 'lake' }, RECORDS, { new_fields: 'reject', bad_records: 'stop' });
  const { code, stderr } = await varve('run', file, '--log-format', format);
  expect([code, stderr]).toEqual([1, expect.stringContaining('FORGED')]);
  expectPlain(stderr);
});
