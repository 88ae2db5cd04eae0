import { describe, expect, test } from 'vitest';
import { withChildren, childrenOf, type Field } from '../../core/columns/types.ts';
import { DataFileReader } from '../../core/table/data-file-reader.ts';
import { findDeletedRows, type FileWithDeletes } from '../../core/table/deletes.ts';
import type { DataFile } from '../../core/table/layout.ts';
import { MiB } from '../../core/units.ts';
import { layoutOf, openLake, tableFields } from '../compaction/execute/lake.ts';
import { rowsFrom } from '../parquet/read/files.ts';
import { fieldsOf } from '../support/decoding.ts';

const lake = openLake();

/** Fields with the given ids, depth first. */
function numbered(types: Record<string, string>, ids: number[]) {
  const number = (field: Field): Field => ({
    ...field,
    id: ids.shift(),
    type: withChildren(field.type, childrenOf(field.type).map(number)),
  });
  return fieldsOf(types).map(number);
}

async function read(file: DataFile, fields: Field[], table: { specs?: any; nameMapping?: string } = {}) {
  return rowsFrom((await DataFileReader.open({ store: lake.store, specs: [], ...table }, file)).read(fields));
}

describe('columns', () => {
  test('are matched by id at any depth, through renames, swaps, drops and widenings', async () => {
    const old = tableFields({
      a: 'int',
      b: 'string',
      items: 'list<struct<x: float, y: int>>',
      m: 'map<string, struct<d: decimal(9, 2)>>',
    });
    const file = await lake.write(layoutOf(old), [
      { a: -1, b: 'one', items: [{ x: 1.5, y: 2 }, null], m: [{ key: 'k', value: { d: -5n } }] },
      { a: null, b: null, items: null, m: [] },
    ]);
    const current = numbered(
      {
        a: 'string',
        b: 'long',
        things: 'list<struct<y: int, ex: double>>',
        m: 'map<string, struct<e: decimal(30, 2)>>',
        c: 'date',
      },
      [2, 1, 3, 4, 20, 5, 7, 8, 9, 10, 21],
    );
    expect(await read(file, current)).toEqual([
      { a: 'one', b: -1n, things: [{ y: null, ex: 1.5 }, null], m: [{ key: 'k', value: { e: -5n } }], c: null },
      { a: null, b: null, things: null, m: [], c: null },
    ]);
  });

  test('of a struct may all be new, and the struct is still null only where it was', async () => {
    const file = await lake.write(layoutOf(tableFields({ s: 'struct<old: int>' })), [{ s: { old: 1 } }, { s: null }]);
    expect(await read(file, numbered({ s: 'struct<fresh: int>' }, [1, 9]))).toEqual([
      { s: { fresh: null } },
      { s: null },
    ]);
  });

  test('that a file lacks take its identity partition value', async () => {
    const file = await lake.write(layoutOf(tableFields({ n: 'int' })), [{ n: 1 }]);
    const field = (sourceId: number, kind: string) => ({
      id: 1000 + sourceId,
      name: `p${sourceId}`,
      sourceId,
      transform: { kind },
    });
    const specs = [{ id: 3, fields: [field(2, 'identity'), field(4, 'identity'), field(5, 'day')] }];
    const current = tableFields({ n: 'int', shop: 'long', geo: 'struct<country: string>', day: 'date' });
    expect(await read({ ...file, specId: 3, partition: [7, 'KR', 100] }, current, { specs })).toEqual([
      { n: 1, shop: 7n, geo: { country: 'KR' }, day: null },
    ]);
  });

  test('without ids are found through the name mapping, and refused without one', async () => {
    const file = await lake.write(layoutOf(fieldsOf({ old: 'binary', items: 'list<struct<x: int>>', extra: 'int' })), [
      { old: Buffer.from('é'), items: [{ x: 2 }], extra: 3 },
    ]);
    const element = { 'field-id': 3, names: ['element'], fields: [{ 'field-id': 4, names: ['x'] }] };
    const nameMapping = JSON.stringify([
      { 'field-id': 1, names: ['name', 'old'] },
      { 'field-id': 2, names: ['items'], fields: [element] },
    ]);
    const current = tableFields({ name: 'string', items: 'list<struct<y: int>>' });
    expect(await read(file, current, { nameMapping })).toEqual([{ name: 'é', items: [{ y: 2 }] }]);
    await expect(read(file, current)).rejects.toThrow('it has no field ids');
    await expect(read(file, current, { nameMapping: '{' })).rejects.toThrow('is not a name mapping');
  });

  test.each([
    [{ n: 'int' }, {}, "its column n is long, and the table's is int"],
    [{ n: 'long not null' }, {}, 'its column n has nulls'],
    [{ n: 'long' }, { rowCount: 3 }, 'it has 2 rows, and the table lists it with 3'],
    [{ n: 'long' }, { format: 'ORC' }, 'it is ORC'],
  ])('as %j in a file listed with %j are refused', async (types, listed, cause) => {
    const file = await lake.write(layoutOf(tableFields({ n: 'long' })), [{ n: 1n }, { n: null }]);
    await expect(read({ ...file, ...listed }, tableFields(types))).rejects.toMatchObject({
      kind: 'unreadable',
      message: expect.stringContaining(`cannot read ${file.location}: ${cause}`),
    });
  });
});

describe('deletes', () => {
  const fields = tableFields({ id: 'int', who: 'struct<first: string, last: string>' });
  const write = (rows: any[]) => lake.write(layoutOf(fields), rows, { settings: { rowGroupMaxRows: 2 } });
  const withIdsOf = (...ids: number[]) => ids.map((id) => ({ id }));

  async function idsLeft(files: FileWithDeletes[], memoryBytes = MiB) {
    const table = { store: lake.store, specs: [] };
    const deleted = await findDeletedRows(table, files, memoryBytes);
    return Promise.all(
      files.map(async ({ file }) => {
        const batches = (await DataFileReader.open(table, file)).read([fields[0]], {
          deleted: deleted.get(file.location),
        });
        return (await rowsFrom(batches)).map((row) => row.id);
      }),
    );
  }

  test('by position count through row groups, and touch only the file that they name', async () => {
    const [a, b] = [await write(withIdsOf(0, 1, 2, 3, 4)), await write(withIdsOf(0, 1, 2))];
    const deletes = [
      await lake.positionDeletes([
        [a, 2],
        [a, 3],
        [a, 3],
        [a, 2 ** 32],
        [b, 0],
      ]),
      await lake.positionDeletes([[a, 4]]),
    ];
    expect(await idsLeft([a, b].map((file) => ({ file, deletes })))).toEqual([
      [0, 1],
      [1, 2],
    ]);
  });

  test.each([MiB, 1])(
    'by equality spare the files that they do not apply to (%i bytes of memory)',
    async (memoryBytes) => {
      const [early, late] = await Promise.all(
        [
          [1, 2],
          [2, 3],
        ].map((ids) => lake.equalityDeletes([fields[0]], [1], withIdsOf(...ids))),
      );
      const inputs = await Promise.all(
        [[early, late], [early], [late], []].map(async (deletes) => ({
          file: await write(withIdsOf(1, 2, 3, 4)),
          deletes,
        })),
      );
      expect(await idsLeft(inputs, memoryBytes)).toEqual([[4], [3, 4], [1, 4], [1, 2, 3, 4]]);
    },
  );

  test('by equality match nulls, and keep the parts of a key apart, also in columns that are not read', async () => {
    const names = [
      ['ab', 'c'],
      ['a', 'bc'],
      ['', 'x'],
      [null, 'x'],
    ].map(([first, last], id) => ({ id, who: { first, last } }));
    const deletes = [await lake.equalityDeletes(fields, [3, 4], [{ ...names[0], id: 9 }, names[3]])];
    expect(await idsLeft([{ file: await write(names), deletes }])).toEqual([[1, 2]]);
  });

  test('by equality apply across a widening', async () => {
    const deletes = [
      await lake.equalityDeletes(tableFields({ id: 'long' }), [1], [{ id: -1n }, { id: 2n ** 32n + 2n }]),
    ];
    expect(await idsLeft([{ file: await write(withIdsOf(-1, 2)), deletes }])).toEqual([[2]]);
  });

  test('by equality that lack their column are refused', async () => {
    const deletes = [await lake.equalityDeletes([fields[0]], [3], withIdsOf(1))];
    await expect(idsLeft([{ file: await write(withIdsOf(1)), deletes }])).rejects.toThrow(
      'lacks the columns that it deletes by',
    );
  });
});
