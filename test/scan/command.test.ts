import { once } from 'node:events';
import { parse } from 'csv-parse/sync';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { FORMATS } from '../../cli/scan/formats.ts';
import { toPlain } from '../../core/columns/text.ts';
import { batchOf } from '../../core/columns/values.ts';
import { column, openLake, range, rowsWith, startVarve, varve } from '../compaction/lake.ts';
import { arbitraryTable } from '../support/arbitrary.ts';

async function formatted(format, fields, rows, isTerminal = false) {
  const batches = (async function* () {
    if (rows.length > 0) yield batchOf(fields, rows);
  })();
  return (await Array.fromAsync(FORMATS[format](fields, batches, isTerminal))).join('');
}

test('JSON Lines spell every type as the rest of varve does', async () => {
  const times = [0n, 1n, 1000n, 59_999_999n, 60_000_000n, -1n, 1_767_225_661_120_000n].map((ts) => ({ ts, local: ts }));
  const examples: any = [[{ fields: [column('ts', 'timestamp'), column('local', 'timestamp_ntz')], rows: times }]];
  // Adding 0 drops the sign of a zero, which JSON.stringify cannot write.
  const read = (line) =>
    JSON.parse(line, (_, value, { source }: any = {}) =>
      typeof value === 'number' ? [value + 0, source.length > 15 && source] : value,
    );
  const property = fc.asyncProperty(arbitraryTable({ maxRows: 20 }), async ({ fields, rows }) => {
    const lines = (await formatted('jsonl', fields, rows)).split('\n').slice(0, -1);
    expect(lines.map(read)).toEqual(rows.map((row) => read(JSON.stringify(toPlain(row, { kind: 'struct', fields })))));
  });
  await fc.assert(property, { seed: 1, numRuns: 150, examples });
});

test('CSV cells cannot become formulas, and numbers stay numbers', async () => {
  const texts = [
    '=1+1',
    '+cmd',
    '-2+3',
    '@SUM(A1)',
    ' =1',
    '\t=1',
    'a;=1',
    'say "hi",\nthen go',
    '-5',
    '+1.5e3',
    '',
    null,
  ];
  const fields = [column('=name', 'string'), column('n', 'long')];
  const text = await formatted(
    'csv',
    fields,
    texts.map((value) => ({ '=name': value, n: -7n })),
  );
  const safe = [
    "'=1+1",
    "'+cmd",
    "'-2+3",
    "'@SUM(A1)",
    "' =1",
    "'\t=1",
    'a;=1',
    'say "hi",\nthen go',
    '-5',
    '+1.5e3',
    '',
    '',
  ];
  expect(parse(text)).toEqual([["'=name", 'n'], ...safe.map((cell) => [cell, '-7'])]);
  expect(text).toContain('\n"a;=1",-7\n');
  expect(text).toMatch(/\n"",-7\n,-7\n$/);
});

test.each(Object.keys(FORMATS))('%s sends no control characters to a terminal', async (format) => {
  const list = { name: 'list', required: false, type: { kind: 'list', element: column('element', 'string') } };
  const value = '\u001b[2J\u009b1m\u202e\r\n';
  const text = await formatted(format, [column(value, 'string'), list], [{ [value]: value, list: [value] }], true);
  expect(text.replaceAll('\n', '')).not.toMatch(/[\p{Cc}\u202e]/u);
  expect(text.split('\n')).toHaveLength({ jsonl: 2, csv: 3, table: 4 }[format]!);
});

test('a table lines up its columns', async () => {
  const fields = [column('host', 'string'), column('n', 'int'), column('note', 'string')];
  const rows = [
    { host: 'a', n: 1200, note: 'x' },
    { host: 'web-10', n: null, note: 'y' },
  ];
  expect(await formatted('table', fields, rows)).toBe(
    'host       n  note\n------  ----  ----\na       1200  x\nweb-10  null  y\n',
  );
  expect(await formatted('table', fields, [])).toBe('host  n  note\n(no rows)\n');
});

test('the command filters, chooses, limits, goes back in time and explains', async () => {
  const lake = await openLake();
  await lake.append(rowsWith(range(10)));
  const first = String(lake.table.currentSnapshot!.id);
  await lake.append(rowsWith(range(10, 10)));
  const scan = (...args: string[]) => varve('scan', lake.table.location, ...args);
  const [lines, csv, past, none, explained, mistaken, unknown] = await Promise.all([
    scan('--where', 'key > 7', '--where', 'id <> 9 -- odd', '--columns', 'key, id', '--limit', '2'),
    varve('scan', lake.file, '--where', 'key = 3', '--columns', 'id', '--format', 'csv'),
    scan('--at', first, '--where', 'key > 7', '--columns', 'id', '--json'),
    scan('--where', 'key < 0', '--json'),
    scan('--where', 'key = 3', '--explain'),
    scan('--where', 'kye = 3'),
    scan('--columns', 'txet'),
  ]);
  expect(lines.stdout).toBe('{"key":8,"id":8}\n{"key":10,"id":10}\n');
  expect(csv.stdout).toBe('id\n3\n');
  expect(JSON.parse(past.stdout)).toEqual([{ id: 8 }, { id: 9 }]);
  expect(JSON.parse(none.stdout)).toEqual([]);
  expect(explained.stdout).toMatch(/skipped by file bounds +1 +1 +0 +10 [^]*\nread +1 +1 +4 +10 [^]*Returned 1 row\./);
  expect(mistaken).toMatchObject({ code: 2, stdout: '', stderr: expect.stringMatching(/no column "kye"[^]*key/) });
  expect(unknown).toMatchObject({ code: 2, stdout: '', stderr: expect.stringMatching(/no column "txet"[^]*text/) });
});

test('a closed pipe ends the scan quietly, before it reaches the later files', async () => {
  const lake = await openLake();
  await lake.append(rowsWith(range(60_000)));
  const [later] = await lake.append(rowsWith(range(10)));
  await lake.table.store.delete([later.location]);
  const { child, ended } = startVarve('scan', lake.table.location);
  await once(child.stdout, 'data');
  child.stdout.destroy();
  expect(await ended).toMatchObject({ code: 0, stderr: '' });
  expect(await varve('scan', lake.table.location)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('no such file'),
  });
});
