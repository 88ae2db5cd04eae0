// The limits on counts and depths: each is met exactly, and then passed by one.
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { builtInComponents as components } from '../../components.ts';
import { csvFormat } from '../../connectors/formats/csv/format.ts';
import { JsonDecoder } from '../../connectors/formats/json/decoder.ts';
import { lookupProcessor } from '../../connectors/processors/lookup.ts';
import type { Field } from '../../core/columns/types.ts';
import { loadPipeline } from '../../core/config/load.ts';
import { VarveError } from '../../core/errors.ts';
import { compileCondition } from '../../core/expression/compile.ts';
import { nodeRuntime } from '../../core/node-runtime.ts';
import { KiB, MiB } from '../../core/units.ts';
import { column, openLake, range } from '../compaction/lake.ts';
import { parquetOf, readBytes } from '../parquet/read/files.ts';
import { World } from '../simulation/world.ts';
import { fieldsOf } from '../support/decoding.ts';
import { folderWith } from '../support/files.ts';
import { avroRecord, contextIn, openAvro, openFormat, stored } from '../support/schemas.ts';

const LEAST = 'name: a\nsink: { table: t }\n';
const times = <T>(length: number, make: (index: number) => T) => Array.from({ length }, (_, index) => make(index));
const nested = (depth: number, inner: any, wrap: (inner: any, level: number) => any) =>
  times(depth, Number).reduce(wrap, inner);
const load = (yaml: string, files = {}) =>
  loadPipeline(join(folderWith({ 'p.yaml': yaml, ...files }), 'p.yaml'), { components });

/** A bad record is thrown, as the other refusals are. */
async function decode(format: any, record: string | Uint8Array, declared = {}) {
  const [bad] = (await stored(format, [record], declared)).bad;
  if (bad) throw new VarveError('badRecord', bad.cause, { fix: bad.fix });
}

const LIMITS: [what: string, most: number, attempt: (size: number) => unknown, refusal: string][] = [
  ['bytes in a pipeline file', MiB, (bytes) => load(`${LEAST}#`.padEnd(bytes, 'x')), 'is over 1 MiB'],
  [
    'aliases in a pipeline file',
    200,
    (count) => load(`${LEAST}schema:\n  a: &type int\n${times(count, (index) => `  a${index}: *type\n`).join('')}`),
    'more than 200 aliases',
  ],
  [
    'bytes in a file that holds a secret',
    MiB,
    (bytes) => load('name: a\nsink: { table: t, metadata: { a: "${file:key}" } }', { key: 'x'.repeat(bytes) }),
    'is over 1 MiB',
  ],
  [
    "characters in a pipeline's name",
    200,
    (length) => load(LEAST.replace('a\n', `${'a'.repeat(length)}\n`)),
    'at most 200',
  ],
  [
    'levels in a declared type',
    32,
    (depth) => load(`${LEAST}schema:\n  a: ${nested(depth, 'int', (inner) => `[${inner}]`)}`),
    'at most 32 deep',
  ],
  ['digits in a decimal', 38, (digits) => load(`${LEAST}schema:\n  a: decimal(${digits}, 0)`), '1 to 38 digits'],
  [
    'characters in an expression',
    64 * KiB,
    (length) => compileCondition('a > 0'.padEnd(length), fieldsOf({ a: 'int' })),
    'longer than 64 KiB',
  ],
  [
    'levels in a JSON record',
    64,
    (depth) =>
      decode(
        { decoder: (fields, policy) => new JsonDecoder(fields, policy) },
        nested(depth, 1, (inner) => `{"a":${inner}}`),
      ),
    'more than 64 deep',
  ],
  [
    'cells in a CSV record with no names',
    10_000,
    async (count) => {
      const format = await openFormat(csvFormat, {});
      await decode({ decoder: (fields) => format.decoder(fields, 'ignore') }, times(count, String).join());
    },
    'more than 10,000',
  ],
  [
    'levels in an Avro schema',
    64,
    (depth) => openAvro(nested(depth, 'int', (inner, level) => avroRecord({ a: inner }, `T${level}`))),
    '64 levels',
  ],
  [
    'fields in an Avro schema',
    50_000,
    (count) => openAvro(avroRecord(Object.fromEntries(times(count, (index) => [`f${index}`, 'int'])))),
    'over 50000 fields',
  ],
  [
    'levels of a type that contains itself',
    100,
    (depth) => decode(openAvro(avroRecord({ next: ['null', 'Row'] })), Buffer.from([...times(depth, () => 2), 0])),
    'nested too deeply',
  ],
  [
    'levels in a Parquet schema',
    100,
    (depth) => {
      const wrap = (inner: Field): Field => ({ ...inner, type: { kind: 'struct', fields: [inner] } });
      return readBytes(parquetOf([nested(depth - 1, fieldsOf({ a: 'int' })[0], wrap)], [{ a: null }]));
    },
    'more than 100 deep',
  ],
  [
    'rows in a lookup',
    1_000_000,
    (count) => {
      const folder = folderWith({ 'keys.csv': `id\n${times(count, String).join('\n')}` });
      return lookupProcessor.open(lookupProcessor.options.parse({ file: 'keys.csv', on: 'id' }), {
        ...contextIn(folder),
        runtime: nodeRuntime(),
      });
    },
    'larger than 1,000,000 rows',
  ],
];

test.each(LIMITS)('the most %s is %i', async (_, most, attempt, refusal) => {
  await attempt(most);
  const error: any = await (async () => attempt(most + 1))().then(
    () => 'it passed',
    (thrown) => thrown,
  );
  expect(error).toMatchObject({ name: 'VarveError', message: expect.stringContaining(refusal) });
  expect(error.fix ?? error.problems[0].fix).toEqual(expect.any(String));
});

test('1,000 fields become columns, and the values of further ones are kept', async () => {
  const world = new World(1);
  // With id and ts.
  world.produce('events/0', 1, () => Object.fromEntries(times(999, (index) => [`f${index}`, index])));
  await world.runToEnd();
  const [row] = await world.rows();
  expect(Object.keys(row)).toHaveLength(1001);
  expect(row).toMatchObject({ f997: 997n, _rest: '{"f998":998}' });
});

test.each([
  ['JSON as deep as may be', nested(63, 1, (inner) => ({ a: inner }))],
  ['lists as deep as may be', nested(63, 1, (inner) => [inner])],
])('%s is stored whole in a table that reads back', async (_, deep) => {
  const world = new World(1);
  world.produce('events/0', 1, () => ({ deep }));
  await world.runToEnd();
  const [row] = await world.rows();
  const unfolded = JSON.stringify(row.deep, (_, value) => (typeof value === 'string' ? JSON.parse(value) : value));
  expect(unfolded).toBe(JSON.stringify(deep));
});

test('a file ends at 100,000 column chunks, and compaction does not take it for a small one', async () => {
  const fields = times(1000, (index) => column(`c${index}`, 'boolean'));
  const lake = await openLake({ fields, sink: { sort_by: [] } });
  const files = await lake.append(
    range(101).map(() => ({})),
    { rowGroupMaxRows: 1 },
  );
  expect(files.map(({ rowCount }) => rowCount)).toEqual([100, 1]);
  expect(await lake.compact()).toMatchObject({ taskCount: 0, finished: true });
});
