import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { afterAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { BIN, jsonLines, workspace } from '../support/cli.ts';
import { TestKafka } from '../support/kafka.ts';
import { python } from '../support/python.ts';
import { services } from '../support/services.ts';

const kafka = new TestKafka();
afterAll(() => kafka.close());

const filePipeline = (schema, sink = '') =>
  `name: p\nsource: { paths: [in.jsonl] }\nschema: { ${schema} }\nsink: { table: t, ${sink} }\n`;
const kafkaPipeline = (name, topic) =>
  `name: ${name}\nsource: { type: kafka, brokers: "${services.broker}", topics: ${topic} }\nsink: { table: t, commit_every: 1h }\n`;

describe('any command', () => {
  test('exits with 2 and writes nothing when the usage or the file is wrong', async () => {
    const { varve, folder } = workspace({ 'p.yaml': filePipeline('a: int', 'sort_by: b, commit_evry: 1s') });
    expect(await varve('run', 'p.yaml', '--until-ned')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('--until-end'),
    });
    const { code, stdout, stderr } = await varve('run', 'p.yaml', '--json');
    expect(code).toBe(2);
    expect(stderr.match(/^p.yaml:4:\d+ .*\n {2}fix: /gm)).toHaveLength(2);
    expect(JSON.parse(stdout).error.problems).toHaveLength(2);
    expect(readdirSync(folder)).toEqual(['p.yaml']);
  });

  test('loads only the code that it needs', async () => {
    const hook = `import { registerHooks } from 'node:module';
      registerHooks({ load: (url, context, next) => (console.error(url), next(url, context)) });`;
    const { node } = workspace({ 'hook.mjs': hook, 'p.yaml': filePipeline('a: int'), 'in.jsonl': '{"a":1}\n' });
    const help = await node(['--import', './hook.mjs', BIN, '--help']);
    expect(help.stderr).toContain('cli/main.ts');
    expect(help.stderr).not.toMatch(/\/core\/|zod|pino/);
    const check = await node(['--import', './hook.mjs', BIN, 'check', 'p.yaml']);
    expect(check).toMatchObject({ code: 0, stderr: expect.stringContaining('connectors/file/source.ts') });
    expect(check.stderr).not.toMatch(/kafka|aws-sdk/);
  });

  test('tells a Node that is too old what to run, in one line', async () => {
    const { node } = workspace({ 'old.mjs': `Object.defineProperty(process.versions, 'node', { value: '20.1.0' });` });
    const { code, stderr } = await node(['--import', './old.mjs', BIN, 'run', 'my file.yaml']);
    expect(code).toBe(1);
    expect(stderr).toMatch(/^varve needs Node 22.22 .* npx --yes node@24 \S+varve.js run 'my file.yaml'\n$/);
  });
});

describe('check', () => {
  test('shows rows as stored, bad records with their fix and times in the wrong unit, and writes nothing', async () => {
    const { varve, folder } = workspace({
      'p.yaml': filePipeline('ts: timestamp(ms), at: timestamp, price: decimal(12, 2)'),
      'in.jsonl': jsonLines([{ ts: 1767225600, price: 1.5 }, { ts: 1767225600000000 }, { at: 1767225600 }]),
    });
    const { code, stdout } = await varve('check', 'p.yaml', '--json');
    const { rows, bad, warnings, error } = JSON.parse(stdout);
    expect([code, error.fix]).toEqual([1, expect.stringContaining('declare it as timestamp(s)')]);
    expect(rows).toEqual([{ ts: '1970-01-21T10:53:45.600Z', at: null, price: 1.5 }]);
    expect(bad.map(({ fix }) => fix)).toEqual([
      expect.stringContaining('timestamp('),
      expect.stringContaining('timestamp('),
    ]);
    expect(warnings).toMatchObject([{ fix: expect.stringContaining('declare the column as timestamp(s)') }]);
    expect(readdirSync(folder).sort()).toEqual(['in.jsonl', 'p.yaml']);
  });

  test('shows a rare kind of bad record behind a common one', async () => {
    const { varve } = workspace({
      'p.yaml': filePipeline('a: int'),
      'in.jsonl': jsonLines([...Array(9).fill({ a: 1.5 }), '[]', { a: 1 }]),
    });
    expect((await varve('check', 'p.yaml')).stdout).toMatch(/and 7 others\n.*fix: .*\n.*line 10: the record is a list/);
  });

  test('fails when the table differs, and lists what a run would add', async () => {
    const { json, varve, write } = workspace({ 'p.yaml': filePipeline('a: int'), 'in.jsonl': '{"a":1}\n' });
    await json('run', 'p.yaml');
    write('p.yaml', filePipeline('a: long, b: string'));
    expect((await json('check', 'p.yaml')).tableChanges).toEqual(['widened a from int to long', 'added b (string)']);
    write('p.yaml', filePipeline('a: int', 'sort_by: a'));
    const pastable = expect.stringContaining("`varve alter p.yaml --sort-by 'a'`");
    expect(await varve('check', 'p.yaml')).toMatchObject({ code: 2, stderr: pastable });
  });
});

describe('run', () => {
  test('commits what it has read on SIGTERM', async () => {
    const topic = await kafka.createTopic();
    await kafka.produce(topic, ['{"id":1}', '{"id":2}', '{"id":']);
    const { folder } = workspace({ 'p.yaml': kafkaPipeline(topic, topic) });
    const child = spawn(process.execPath, [BIN, 'run', 'p.yaml', '--json'], { cwd: folder });
    let [stdout, stderr] = ['', ''];
    child.stdout.on('data', (data) => (stdout += data));
    child.stderr.on('data', (data) => (stderr += data));
    try {
      await expect.poll(() => stderr).toContain('recordsRejected');
    } finally {
      child.kill('SIGTERM');
    }
    expect(await once(child, 'close')).toEqual([0, null]);
    expect(JSON.parse(stdout)).toMatchObject({ rowCount: 2, rejectCount: 1 });
    expect(
      stderr
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line).level),
    ).toContain('warn');
  });

  test('counts rejects, and replay stores them once the file is mended', async () => {
    const { varve, json, write } = workspace({
      'p.yaml': filePipeline('a: int'),
      'in.jsonl': jsonLines([{ a: 1 }, { a: 2 ** 40 }]),
    });
    expect((await varve('run', 'p.yaml')).stdout).toMatch(/^Stored 1 row .*\nRejected 1 record\./);
    expect(await json('scan', 'p.yaml', '--table', 'rejects')).toMatchObject([{ field: 'a' }]);
    write('p.yaml', filePipeline('a: long'));
    expect(await json('replay', 'p.yaml')).toMatchObject({ rowCount: 1, rejectCount: 0 });
  });
});

test('position is the way out of a gap, a new name and a re-created topic', async () => {
  const topic = await kafka.createTopic();
  const { varve, json, write } = workspace({ 'p.yaml': kafkaPipeline(topic, topic) });
  const produce = (count) => kafka.produce(topic, Array(count).fill('{"id":1}'));
  await produce(2);
  await json('run', 'p.yaml', '--until-end');
  await produce(5);
  await kafka.deleteRecordsBefore(topic, 0, 4);
  expect((await varve('position', 'p.yaml')).stdout).toContain('varve position p.yaml skip-gap');
  expect((await varve('position', 'p.yaml', 'skip-gap', '--dry-run')).stdout).toContain('offsets 2 to 3 are skipped');
  expect((await json('position', 'p.yaml', 'skip-gap')).moves).toMatchObject([{ from: { next: 2 }, to: { next: 4 } }]);

  write('p.yaml', kafkaPipeline(`${topic}-2`, topic));
  expect((await varve('position', 'p.yaml', 'rename', topic, '--dry-run')).code).toBe(2);
  await json('position', 'p.yaml', 'rename', topic);

  await kafka.deleteTopic(topic);
  await kafka.createTopic({ name: topic });
  await produce(3);
  await json('position', 'p.yaml', 'set', '--to', 'earliest');
  expect(await json('run', 'p.yaml', '--until-end')).toMatchObject({ rowCount: 3 });
});

describe('init', () => {
  test('drafts a file that runs, whatever the fields are called, and never overwrites', async () => {
    const odd = { '007': 1, 'a: b #': [{ x: 1.5 }], '${HOME}': 'x', 'f(a, b)': { true: false }, amount: 1767225600 };
    const { varve, json, path } = workspace({
      'my data.jsonl': jsonLines([{ eventTime: 1767225600, ...odd }]),
      'etc/.keep': '',
    });
    await json('init', 'etc/p.yaml', '--files', 'my data.jsonl');
    const text = readFileSync(path('etc/p.yaml'), 'utf8');
    expect(parse(text)).toMatchObject({
      name: 'my-data',
      schema: { eventTime: 'timestamp(s)', amount: 'long', '007': 'long', 'a: b #': [{ x: 'double' }] },
      sink: { partition_by: ['day(eventTime)'], sort_by: ['eventTime'] },
    });
    expect(await json('run', 'etc/p.yaml')).toMatchObject({ rowCount: 1, setAsideCount: 0 });
    expect((await varve('init', 'etc/p.yaml', '--files', 'my data.jsonl')).code).toBe(2);
    expect(readFileSync(path('etc/p.yaml'), 'utf8')).toBe(text);
  });

  test('samples a topic', async () => {
    const topic = await kafka.createTopic();
    await kafka.produce(topic, ['{"born":"1990-01-01T00:00:00Z","ts":"2026-01-01T00:00:00Z"}']);
    const drafted = await workspace().json('init', '--topic', topic, '--brokers', services.broker);
    expect(drafted).toMatchObject({ columnCount: 2, partitionBy: ['day(ts)'] });
  });
});

describe('demo', () => {
  test('tells its story twice over, and DuckDB finds every row once', async () => {
    const { json, write, path } = workspace();
    await json('demo', '--rows', '10000');
    write('varve-demo/kafka.yaml', 'edited');
    const { table, before, after } = await json('demo', '--rows', '20000');
    expect([before.depth, after.depth]).toEqual([4, 1]);
    expect(readFileSync(path('varve-demo/kafka.yaml'), 'utf8')).toBe('edited');
    const query = 'SELECT count(*) AS n, count(DISTINCT ts) AS times FROM {table}';
    expect(await python('result = readers.duckdb_rows(*input)', [table, query])).toEqual([{ n: 20000, times: 20000 }]);
  });

  test('leaves alone a folder that it did not make', async () => {
    const { varve, path } = workspace({ 'varve-demo/metrics/mine.txt': 'mine' });
    expect((await varve('demo')).code).toBe(2);
    expect(readdirSync(path('varve-demo'), { recursive: true })).toEqual(['metrics', 'metrics/mine.txt']);
  });
});
