import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { builtInComponents as components } from '../../components.ts';
import { formatFieldType } from '../../core/columns/types.ts';
import { loadPipeline, parsePipeline } from '../../core/config/load.ts';
import { GiB, MiB } from '../../core/units.ts';
import { workspace } from '../support/cli.ts';

const machine = { cores: 4, memoryBytes: 16 * GiB, tempFolder: '/tmp' };
const load = (yaml, options = {}): Promise<any> =>
  parsePipeline('p.yaml', yaml, { components, machine, env: {}, ...options });
const failure = (yaml, options = {}) =>
  load(yaml, options).then(
    () => 'it loaded',
    (error) => error.message,
  );
const LEAST = 'name: a\nsink: { table: t }\n';

const CLEAN = `name: clicks
source:
  type: kafka
  brokers: ["a:9092", "b:9092"]
  topics: [clicks]
schema:
  ts: timestamp
  user_id: long
sink:
  table: lake
  partition_by: ["day(ts)", "bucket(16, user_id)"]
  commit_every: 90s
  file_size: 128MiB
  compression: zstd
`;

describe('a file as people write it', () => {
  test.each([
    ['a byte-order mark and CRLF', `\uFEFF${CLEAN.replaceAll('\n', '\r\n')}`],
    [
      'other cases',
      CLEAN.replace('day(', 'Day(').replace('timestamp', 'TIMESTAMP').replace('zstd', 'ZSTD').replace('kafka', 'Kafka'),
    ],
    ['other spellings', CLEAN.replace('long', 'bigint').replace('128MiB', '128 MB').replace('90s', '1m30s')],
    ['lists as plain strings', CLEAN.replace('["a:9092", "b:9092"]', 'a:9092,b:9092').replace('[clicks]', 'clicks')],
    ['no quotes', CLEAN.replaceAll('"', '')],
    ['keys with nothing after them', `${CLEAN}  sort_by:\nprocessors:\nlimits:\n`],
    ['a merge key', CLEAN.replace('  table: lake', '  <<: { table: lake, commit_every: 1s }')],
    ['JSON', JSON.stringify(parse(CLEAN), undefined, '\t')],
  ])('gives the same pipeline with %s', async (_, yaml) => {
    expect(await load(yaml)).toEqual(await load(CLEAN));
  });

  test('gives the same pipeline as an object', async () => {
    expect(await loadPipeline(parse(CLEAN), { components, machine })).toEqual(await load(CLEAN));
  });

  test('keeps types with commas whole, and names as text and in order', async () => {
    const schema =
      '{ z: decimal(12, 2), 007: map<string, list<int>>, true: [struct<a: int, b: long>], 1.50: { null: int } }';
    const { declared } = await load(`${LEAST}schema: ${schema}`);
    expect(declared.map((field) => `${field.name} ${formatFieldType(field)}`)).toEqual([
      'z decimal(12, 2)',
      '007 map<string, list<int>>',
      'true list<struct<a: int, b: long>>',
      '1.50 struct<null: int>',
    ]);
  });

  test('keeps text that looks like a number, and brackets inside quotes', async () => {
    const { name, sink } = await load(`name: 007\nsink: { table: t, metadata: { v: 1.10, a: 'x(', b: 'y)' } }`);
    expect([name, sink.options.metadata]).toEqual(['007', { v: '1.10', a: 'x(', b: 'y)' }]);
  });

  test.each([
    ['name: a\nsink:\n\ttable: t', /^p.yaml:3:1 a tab indents/],
    ['name: a\nsink:\n\u00A0\u00A0table: t', /^p.yaml:3:1 this is a no-break/],
    ['name: a\nsink: { table: “t” }', /^p.yaml:2:16 these are curly quotes/],
    [`${LEAST}name: b`, /^p.yaml:3:1 "name" is already on line 1/],
    [`${LEAST}---\n${LEAST}`, /^p.yaml:3:1 a second YAML document/],
    [`${LEAST}compaction:\n  schedule: */15 * * * *`, /^p.yaml:4:13 .*\n {2}fix: put the value in single quotes/],
    ['```yaml\nname: a\n```', /^p.yaml:1:1 this is a Markdown code fence/],
    ['# nothing', /the file is empty/],
    [`${LEAST}schema: &a { b: *a }`, /nests more than 100 deep/],
  ])('names the cause in %j', async (yaml, message) => {
    expect(await failure(yaml)).toMatch(message);
  });

  test('refuses a file that is too large, or not UTF-8', async () => {
    const { path } = workspace({ large: `${LEAST}#${'x'.repeat(MiB)}`, wide: Buffer.from(LEAST, 'utf16le') });
    await expect(loadPipeline(path('large'), { components })).rejects.toThrow('is over 1 MiB');
    await expect(loadPipeline(path('wide'), { components })).rejects.toThrow('is not UTF-8');
  });
});

describe('problems', () => {
  test('come all at once, each with its place and fix', async () => {
    const yaml = CLEAN.replace('commit_every', 'commit_evry').replace('lake', '${TABLE}') + '  sort_by: [ts, user]\n';
    expect((await failure(yaml)).split('\n')).toEqual([
      'p.yaml:10:10 the variable TABLE is not set',
      '  fix: set it, or give a default: ${TABLE:-value}',
      'p.yaml:12:3 sink has no option "commit_evry"',
      '  fix: rename it to "commit_every"',
      'p.yaml:15:17 cannot sort by user: there is no column user',
      '  fix: did you mean "user_id"? If it is another field, declare it under schema',
    ]);
  });

  test.each([
    ['sink:', 'snk:', 'the pipeline has no option "snk"\n  fix: rename it to "sink"'],
    ['table:', 'tabel:', 'sink has no option "tabel"\n  fix: rename it to "table"'],
    ['ts: timestamp', 'ts: timestmp', 'schema.ts: there is no type "timestmp"\n  fix: did you mean "timestamp"?'],
    ['type: kafka', 'type: kafak', 'source has no type "kafak"\n  fix: did you mean "kafka"?'],
    ['zstd', 'snapy', 'sink.compression must be zstd, snappy, gzip, lz4 or none\n  fix: did you mean "snappy"?'],
    [
      '90s',
      '90',
      'sink.commit_every: "90" is not a duration\n  fix: write a number and a unit (ms, s, m, h or d), such as 60s or 1m30s',
    ],
  ])('are reported once when %s is written %s', async (right, wrong, message) => {
    expect((await failure(CLEAN.replace(right, wrong))).replace(/^p.yaml:\d+:\d+ /, '')).toBe(message);
  });

  test('follow columns through processors', async () => {
    const renamed = `${CLEAN}processors: [{ type: rename, columns: { ts: at } }]\n`;
    expect(await failure(renamed)).toContain('there is no column ts');
    expect(await failure(renamed.replace('day(ts)', 'day(at)'))).toBe('it loaded');
  });

  test.each([
    'partition_by: [day(when)]',
    'sort_by: [host]',
    'bloom_filters: [host]',
    'route: { by: geo.country, prefix: t_ }',
  ])('let %s name a field that the schema leaves to inference', async (setting) => {
    const yaml = `name: a\nschema: { price: double }\nsink: { table: t, ${setting} }\n`;
    expect(await failure(yaml)).toBe('it loaded');
    expect(await failure(`${yaml}new_fields: ignore`)).toMatch(/there is no (such )?column/);
  });

  test('leave columns for later when a sample or a registry may bring them', async () => {
    const sorted = 'name: a\nsink: { table: t, sort_by: [ts] }\n';
    expect(await failure(sorted)).toBe('it loaded');
    expect(
      await failure(`${sorted}schema: { a: int }\nformat: { type: avro, registry: { url: "http://127.0.0.1:1" } }`),
    ).toBe('it loaded');
  });
});

describe('variables', () => {
  test('stay text, whatever they hold', async () => {
    const value = 'x" }\nname: b # ${OTHER} $& [1, 2]';
    const yaml = 'name: a\nsink: { table: ${T}, metadata: { a: "$${T}", b: ${U:-c, d}, e: ${N} } }\n# ${UNSET}';
    const { name, sink } = await load(yaml, { env: { T: value, N: '007' } });
    expect([name, sink.options.table, sink.options.metadata]).toEqual(['a', value, { a: '${T}', b: 'c, d', e: '007' }]);
  });

  test('give numbers and flags where those are wanted, and can leave an option out', async () => {
    const yaml =
      'name: a\nlimits: { threads: "${N:-3}" }\nsink:\n  table: t\n  s3: { path_style: ${P}, endpoint: ${E:-} }';
    const { limits, sink } = await load(yaml, { env: { P: 'false', N: '' } });
    expect([limits.threads, sink.options.s3]).toEqual([3, { path_style: false }]);
  });

  test.each([
    'name: a\nsink: { table: t, commit_every: ${S} }',
    'name: a\nsink: { table: t, sort_by: ["${S}(x)"] }',
    `${LEAST}schema: { a: "\${S}" }`,
    `${LEAST}format: \${S}`,
    `${LEAST}source: { type: kafka, brokers: a, topics: a, start_from: \${S} }`,
    'name: a\nsink: { table: t, s3: { access_key_id: a, secret_access_key: b,Hunter22 } }',
    'name: a\nsink:\n  table: t\n  s3: { secret_access_key: "Hunter22 }',
    'name: a\nsink:\n  table: *Hunter22',
  ])('and other secrets stay out of the message for %j', async (yaml) => {
    const message = await failure(yaml, { env: { S: 'Hunter22' } });
    expect(message).toMatch(/^p.yaml:\d/);
    expect(message).not.toMatch(/hunter/i);
  });

  test("of the source are not needed by a table's commands", async () => {
    const yaml = `${LEAST}source: { type: kafka, brokers: "\${UNSET}" }`;
    expect((await load(yaml, { tableOnly: true })).sink.options.table).toBe('t');
  });
});

describe('limits', () => {
  const limitsOn = async (cores, memoryBytes, yaml = '') => {
    const { limits } = await load(LEAST + yaml, { machine: { ...machine, cores, memoryBytes } });
    return [limits.threads, Math.round(limits.memoryBytes / MiB)];
  };

  test('follow the cores, and stay inside the container', async () => {
    expect(await limitsOn(2, 16 * GiB)).toEqual([2, 640]);
    expect(await limitsOn(64, 16 * GiB)).toEqual([8, 2560]);
    expect(await limitsOn(64, 512 * MiB)).toEqual([1, 320]);
    expect(await limitsOn(64, 16 * GiB, 'limits: { memory: 256MiB }')).toEqual([1, 256]);
    await expect(limitsOn(8, GiB, 'limits: { memory: 300MiB, threads: 4 }')).rejects.toThrow('4 threads need 560 MiB');
    await expect(limitsOn(2, GiB, 'limits: { memory: 2GiB }')).rejects.toThrow('more than the 1 GiB');
  });
});

test.each([
  ['sink.table', 'sink: { table: "s3:/lake/x" }'],
  ['sink.path', 'sink: { type: parquet, path: "s3:/lake/x" }'],
  ['sink.rejects_table', 'sink: { table: t, rejects_table: "s3:/lake/x" }'],
  ['sink.route.prefix', 'sink: { table: t, route: { by: a, prefix: "s3:/lake/x" } }'],
  ['sink.views[0].table', 'sink: { table: t, views: [{ table: "s3:/lake/x", sort_by: a }] }'],
  ['source.paths', 'sink: { table: t }\nsource: { paths: "s3:/lake/x" }'],
  ['processors[0].file', 'sink: { table: t }\nprocessors: [{ type: lookup, on: a, file: "s3:/lake/x.csv" }]'],
])('a mistyped location in %s is refused with no service asked', async (option, yaml) => {
  expect(await failure(`name: a\n${yaml}`)).toContain(`${option} cannot use this s3: location`);
});
