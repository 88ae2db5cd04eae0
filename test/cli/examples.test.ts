import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { nodeRuntime } from '../../core/node-runtime.ts';
import { toPortable } from '../../core/pipeline/portable.ts';
import { DataFileReader } from '../../core/table/data-file-reader.ts';
import { Table } from '../../core/table/table.ts';
import { inlineSource } from '../../examples/plugins/inline-source.ts';
import { jsonlSink, Versions } from '../../examples/plugins/jsonl-sink.ts';
import { queryFormat } from '../../examples/plugins/query-format.ts';
import { speedProcessor } from '../../examples/plugins/speed-processor.ts';
import { loadPipeline, rowsOf, type Field } from '../../index.ts';
import { icebergSink } from '../../sinks/iceberg/sink.ts';
import { formatContract, processorContract, sinkContract, sourceContract } from '../../testing/index.ts';
import { BIN, workspace } from '../support/cli.ts';
import { TestKafka } from '../support/kafka.ts';
import { python } from '../support/python.ts';
import { services } from '../support/services.ts';

const example = (name) => join(import.meta.dirname, '../../examples', name);
const runtime = nodeRuntime();

async function jsonlRows(folder) {
  const { files } = await new Versions(runtime.store(), folder).latest();
  return files.flatMap((name) =>
    readFileSync(join(folder, name), 'utf8')
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line)),
  );
}

test('the examples that write tables give their rows to another engine', async () => {
  const kafka = new TestKafka();
  onTestFinished(() => kafka.close());
  const topic = await kafka.createTopic();
  await kafka.produce(topic, readFileSync(example('data/clicks.jsonl'), 'utf8').trim().split('\n'));
  const { node, folder } = workspace();
  const env = { LAKE: folder, KAFKA_BROKER: services.broker, KAFKA_TOPIC: topic };
  const runs = [
    [BIN, 'run', example('files.yaml')],
    [BIN, 'run', example('kafka.yaml'), '--until-end'],
    [example('from-code.ts')],
  ];
  for (const args of runs) expect(await node(args, env)).toMatchObject({ code: 0 });
  const values = await python(
    `result = [[row["v"] for row in readers.duckdb_rows(f"{input}/{name}", "SELECT " + column + " AS v FROM {table} ORDER BY ts")]
               for name, column in [("clicks-from-files", "geo.country"), ("clicks", "price"), ("sections", "section")]]`,
    folder,
  );
  expect(values).toEqual([
    ['SE', null, 'NO', 'FI'],
    [null, '5.50', '19.99'],
    ['home', 'cart', 'home', 'cart'],
  ]);
});

test('plugins of every kind run on worker threads, exactly once', async () => {
  expect(toPortable(await loadPipeline(example('plugins.yaml')))).toBeDefined();
  const { node, folder, path } = workspace();
  for (const said of [/^Stored 2 rows/, /^Nothing new/]) {
    expect((await node([BIN, 'run', example('plugins.yaml')], { LAKE: folder })).stdout).toMatch(said);
  }
  expect((await jsonlRows(path('requests'))).sort((a, b) => a.ms - b.ms)).toEqual([
    { page: '/home', ms: 12, speed: 'fast' },
    { page: '/search', ms: 840, speed: 'slow' },
  ]);
});

test('a plugin that is missing, broken or empty is named', async () => {
  const { folder } = workspace({ 'broken.mjs': 'throw new Error("oops")', 'empty.mjs': 'export const a = 1;' });
  const config = { name: 'p', plugins: ['./none.ts', './broken.mjs', './empty.mjs'], sink: { table: 't' } };
  await expect(loadPipeline(config, { folder })).rejects.toThrow(
    /none.ts" is not a file.*did not load: oops.*exports no component/s,
  );
});

test('a plugin that imports a package which is not installed is told where to install it', async () => {
  const { folder } = workspace({ 'needy.mjs': 'import "not-installed-here";' });
  const config = { name: 'p', plugins: ['./needy.mjs'], sink: { table: 't' } };
  await expect(loadPipeline(config, { folder })).rejects.toThrow('install the package in the folder of the plugin');
});

const fields: Field[] = [
  { name: 'ms', type: { kind: 'int' }, required: false },
  { name: 'page', type: { kind: 'string' }, required: false },
];
const rows = [
  { ms: 1, page: '/health' },
  { ms: 900, page: '/a b' },
];

describe('the example source', () => {
  sourceContract(test, {
    definition: inlineSource,
    create: async (splits) => ({ options: { splits: { ...splits } } }),
  });
});

describe('the example format', () => {
  const records = ['ms=1&page=/health', 'page=/a+b&ms=900'];
  formatContract(test, { definition: queryFormat, options: {}, fields, records, rows, badRecords: ['ms=soon'] });
});

describe('the example processor', () => {
  processorContract(test, {
    definition: speedProcessor,
    options: {},
    fields,
    rows,
    expected: [{ ...rows[1], speed: 'slow' }],
  });
});

describe('the example sink', () => {
  sinkContract(test, {
    definition: jsonlSink,
    async create() {
      const { folder } = workspace();
      return { options: { folder }, readIds: async () => (await jsonlRows(folder)).map(({ id }) => id) };
    },
  });
});

describe('the iceberg sink', () => {
  sinkContract(test, {
    definition: icebergSink,
    async create() {
      const location = workspace().path('t');
      async function readIds() {
        const table = await Table.open({ location }, { runtime });
        const ids: any[] = [];
        for (const { file } of await table.liveFiles()) {
          const reader = await DataFileReader.open({ store: table.store, specs: table.state.specs }, file);
          for await (const batch of reader.read(table.layout().fields)) ids.push(...rowsOf(batch).map(({ id }) => id));
        }
        return ids;
      }
      return { options: { table: location }, readIds };
    },
  });
});
