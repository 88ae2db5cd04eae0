import { createHmac } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { deriveProcessor } from '../../connectors/processors/derive.ts';
import { explodeProcessor } from '../../connectors/processors/explode.ts';
import { filterProcessor } from '../../connectors/processors/filter.ts';
import { flattenProcessor } from '../../connectors/processors/flatten.ts';
import { maskProcessor } from '../../connectors/processors/mask.ts';
import { renameProcessor } from '../../connectors/processors/rename.ts';
import { selectProcessor } from '../../connectors/processors/select.ts';
import { batchOf, rowsOf } from '../../core/columns/values.ts';
import { parseType } from '../../core/config/type-text.ts';
import { defineMap } from '../../core/pipeline/map.ts';
import { processorContract } from '../../testing/processor-contract.ts';

const { fields } = parseType(
  'struct<id: long, user: struct<name: string, ssn: long>, items: list<struct<sku: string, card: string>>>',
) as any;
const ann = {
  id: 1n,
  user: { name: 'Ann', ssn: 123n },
  items: [
    { sku: 'a', card: '41' },
    { sku: 'b', card: null },
  ],
};
const nobody = { id: 2n, user: null, items: [] };
const key = 'sixteen letters!';
const hash = (text) => createHmac('sha256', key).update(text).digest('hex');

const greet = defineMap({
  type: 'greet',
  columns: { greeting: 'string', id: 'decimal(5, 1)' },
  map: ({ id, user }) => ({ greeting: `Hello ${user.name}`, id: Number(id) / 2 }),
});

describe.each([
  [filterProcessor, { where: "user.name <> 'Bob'" }, [ann]],
  [
    deriveProcessor,
    { columns: { n: 'len(items)', id: 'id + n' } },
    [
      { ...ann, id: 3n, n: 2n },
      { ...nobody, n: 0n },
    ],
  ],
  [deriveProcessor, { columns: { id: 'id * 4611686018427387904' } }, [{ ...ann, id: 2n ** 62n }]],
  [
    selectProcessor,
    { columns: ['ID', 'items.sku'] },
    [
      { id: 1n, items: [{ sku: 'a' }, { sku: 'b' }] },
      { id: 2n, items: [] },
    ],
  ],
  [
    selectProcessor,
    { except: ['user.ssn', 'items'] },
    [
      { id: 1n, user: { name: 'Ann' } },
      { id: 2n, user: null },
    ],
  ],
  [
    renameProcessor,
    { columns: { id: 'user', user: 'id', 'user.ssn': 'number' } },
    [
      { user: 1n, id: { name: 'Ann', number: 123n }, items: ann.items },
      { user: 2n, id: null, items: [] },
    ],
  ],
  [
    flattenProcessor,
    {},
    [
      { id: 1n, user_name: 'Ann', user_ssn: 123n, items: ann.items },
      { id: 2n, user_name: null, user_ssn: null, items: [] },
    ],
  ],
  [
    explodeProcessor,
    { column: 'items' },
    [...ann.items.map((items) => ({ ...ann, items })), { ...nobody, items: null }],
  ],
  [explodeProcessor, { column: 'items', keep_empty: false }, ann.items.map((items) => ({ ...ann, items }))],
  [
    maskProcessor,
    { columns: ['user.ssn', 'items.card'], key },
    [
      { id: 1n, user: { name: 'Ann', ssn: hash('123') }, items: [{ sku: 'a', card: hash('41') }, ann.items[1]] },
      nobody,
    ],
  ],
  [maskProcessor, { columns: 'user', method: null }, [{ ...ann, user: null }, nobody]],
  [greet, {}, [{ ...ann, id: 5n, greeting: 'Hello Ann' }]],
] as any[])('processor %#', (definition, options, expected) => {
  processorContract(test, { definition, options, fields, rows: [ann, nobody], expected });
});

async function through(processors, rest) {
  const input = [...fields, { name: '_rest', type: { kind: 'json' }, required: false }];
  let batch: any = { ...batchOf(input, [{ id: 1n, _rest: rest }]), origins: Int32Array.of(0) };
  for (const [definition, options] of processors) {
    const processor = await definition.open(definition.options.parse(options), {});
    batch = processor.bind(batch.fields).process(batch, () => {});
  }
  return rowsOf(batch)[0]._rest;
}

describe('a value that went to _rest is not taken for null', () => {
  const input = [...fields, { name: '_rest', type: { kind: 'json' }, required: false }];
  const rows = [
    { id: 1n, user: { ssn: 1n }, _rest: '{"ID":2}' },
    { _rest: '{"id":1.5}' },
    { user: { name: 'Ann' }, _rest: '{"user":{"SSN":"x"}}' },
    { _rest: '{"other":1,"Id":null}' },
    {},
  ];
  test.each([
    [{ where: 'id > 0' }, [1]],
    [{ where: 'user.ssn is not null' }, [2]],
    [{ where: 'user is not null and user.name is null' }, []],
    [{ where: 'try(id) > 0' }, []],
    [{ columns: { id: 'coalesce(id, 0) * 100' } }, [1]],
  ])('%j rejects records %j', async (options, expected) => {
    const definition = 'where' in options ? filterProcessor : deriveProcessor;
    const processor = await definition.open(options, { runtime: { now: () => 0 } });
    const rejected = [];
    const batch = { ...batchOf(input, rows), origins: Int32Array.from(rows.keys()) };
    processor.bind(input).process(batch, ({ record }) => rejected.push(record));
    expect(rejected).toEqual(expected);
  });
});

describe('a hidden value does not survive in _rest', () => {
  const rests = [
    '{"user":{"ssn":"SECRET"},"id":9007199254740993}',
    '{"USER":{"SSN":"SECRET"},"id":9007199254740993}',
    '{"user":[{"ssn":"SECRET"}],"id":9007199254740993}',
    '{"user":"{\\"ssn\\": \\"SECRET\\"}","id":9007199254740993}',
  ];
  test.each([
    ['mask', [[maskProcessor, { columns: 'user.ssn', key }]]],
    ['mask with null', [[maskProcessor, { columns: 'user.ssn', method: 'null' }]]],
    ['select', [[selectProcessor, { columns: 'id, user.name' }]]],
    ['select except', [[selectProcessor, { except: 'user.ssn' }]]],
    [
      'rename, then mask',
      [
        [renameProcessor, { columns: { user: 'who', 'user.ssn': 'n' } }],
        [maskProcessor, { columns: 'who.n', key }],
      ],
    ],
    [
      'flatten, then mask',
      [
        [flattenProcessor, {}],
        [maskProcessor, { columns: 'user_ssn', key }],
      ],
    ],
    [
      'flatten, then select',
      [
        [flattenProcessor, {}],
        [selectProcessor, { except: 'user_ssn' }],
      ],
    ],
  ])('%s', async (_, processors) => {
    for (const rest of rests) {
      const kept = await through(processors, rest);
      expect(kept).not.toContain('SECRET');
      expect(kept).toContain('"id":9007199254740993');
    }
  });
});

test('select keeps what did not fit a selected column, and nothing else', async () => {
  const select = [[selectProcessor, { columns: 'id' }]];
  expect(await through(select, '{"id":"one","other":1}')).toBe('{"id":"one"}');
  expect(await through(select, '{"other":1}')).toBe(null);
});

test.each([
  [maskProcessor, { columns: 'user.sn', key }, 'mask: there is no column "user.sn"'],
  [maskProcessor, { columns: 'user', key }, 'no one text to hash'],
  [renameProcessor, { columns: { id: 'User' } }, 'two columns would be named "user"'],
  [explodeProcessor, { column: 'id' }, 'explode: "id" is long'],
  [flattenProcessor, { columns: 'items' }, 'flatten: "items" is list'],
  [maskProcessor, { columns: 'id', key: 'short' }, 'at least 16 characters'],
] as any[])('options that do not fit the columns are refused (%#)', async (definition, options, message) => {
  await expect(through([[definition, options]], '{}')).rejects.toThrow(message);
});
