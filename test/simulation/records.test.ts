import { describe, expect, test } from 'vitest';
import { formatType } from '../../core/columns/types.ts';
import { setPosition } from '../../core/pipeline/reposition.ts';
import { replayRejects } from '../../sinks/iceberg/replay.ts';
import { TABLE, World } from './world.ts';

const P0 = 'events/0';
const REJECTS = `${TABLE}_rejects`;
const SCHEMA = { id: 'string', ts: 'timestamp(ms)' };
const text = (bytes) => Buffer.from(bytes).toString();
const columnsOf = async (world, location?) =>
  formatType({ kind: 'struct', fields: (await world.table(location)).layout().fields });
const replay = (world, settings, more = {}) =>
  world.operate((pipeline, options) => replayRejects(pipeline, { ...options, ...more }), settings);

describe('bad records', () => {
  function withThreeBad() {
    const world = new World(1);
    world.settings = { schema: { ...SCHEMA, n: 'long' } };
    world.produce(P0, 50);
    world.broker.append(P0, '{"id": "cut', '\0\0\0\0\x01{}');
    world.produce(P0, 1, () => ({ n: 'SECRET' }));
    world.produce(P0, 47);
    return world;
  }

  test('go to the rejects table once each, across a crash between the two commits', async () => {
    const world = withThreeBad();
    const first = await world.start();
    while ((await world.offsets()).get(P0) !== 100) await world.clock.step();
    first.machine.kill();
    expect(await world.rows(REJECTS)).toEqual([]);
    await world.runToEnd();
    await world.checkExact({ owing: false });
    expect(await world.rows()).toHaveLength(97);
    const rejects = await world.rows(REJECTS);
    expect(rejects.map((row) => [row.offset, text(row.value)])).toEqual(
      [50, 51, 52].map((at) => [BigInt(at), world.broker.partitions.get(P0)!.slots[at]]),
    );
    expect(rejects[2]).toMatchObject({
      pipeline: 'events',
      split: P0,
      field: 'n',
      reason: expect.stringContaining('SECRET'),
    });
  });

  test('stop the pipeline if asked, with the position on the record itself', async () => {
    const world = withThreeBad();
    world.settings.bad_records = 'stop';
    await expect(world.runToEnd()).rejects.toMatchObject({
      kind: 'badRecord',
      message: expect.stringContaining('events/0, offset 50:'),
    });
    expect((await world.offsets()).get(P0)).toBe(50);
    await world.checkExact();
    await world.operate((pipeline, options) => setPosition(pipeline, { ...options, to: 52, splitIds: [P0] }));
    await expect(world.runToEnd()).rejects.toThrow('offset 52: field "n": the text is not a number');
  });

  test('leave no trace of their content where a processor hides values, and are replayed from the source', async () => {
    const world = withThreeBad();
    const processors = [{ type: 'mask', columns: 'n', key: 'sixteen letters!' }];
    world.settings = { ...world.settings, processors, sink: { compression: 'none' } };
    await world.runToEnd();
    expect(await world.rows(REJECTS)).toMatchObject(Array(3).fill({ withheld: true, value: null, key: null }));
    const mended = { ...world.settings, schema: { ...SCHEMA, n: 'string' } };
    expect(await replay(world, mended)).toMatchObject({ rowCount: 1, rejectCount: 2 });
    for await (const { location } of world.store.list('s3://lake/'))
      expect(text(await world.store.read(location))).not.toContain('SECRET');
    expect(JSON.stringify(world.events)).not.toContain('SECRET');

    world.broker.partitions.get(P0)!.earliest = 51;
    await expect(replay(world, mended)).rejects.toThrow('no longer has the record from partition events/0, offset 50');
    expect(await replay(world, mended, { skipMissing: true })).toMatchObject({ rowCount: 0, rejectCount: 1 });
  });

  test('are replayed once each, and what fails again becomes a new reject', async () => {
    const world = new World(1);
    world.settings = { new_fields: 'reject' };
    world.produce(P0, 30, (offset) => (offset % 3 === 0 ? { extra: offset === 9 ? 'text' : offset } : {}));
    await world.runToEnd();
    const mended = { new_fields: 'reject', schema: { ...SCHEMA, extra: 'long' } };
    expect(await replay(world, mended)).toMatchObject({ rowCount: 9, rejectCount: 1 });
    expect(await replay(world, mended)).toMatchObject({ rowCount: 0, rejectCount: 1 });
    expect(new Set((await world.rows()).map((row) => row.id)).size).toBe(29);
    expect(await world.rows()).toHaveLength(29);
    expect((await world.rows(REJECTS)).filter((row) => row.offset === 9n && row.split === P0)).toHaveLength(3);
  });

  test.each([5, 500])('stop a pipeline that has never stored a row, when all %i fail', async (count) => {
    const world = new World(1);
    world.produce(P0, count, () => ({ ts: 'yesterday' }));
    const replica = await world.start();
    await expect(world.clock.until(replica.done)).rejects.toThrow(/no row has been stored yet.*field "ts"/);
    expect(await world.offsets()).toEqual(new Map([[P0, 0]]));
    expect(await world.rows(REJECTS)).toEqual([]);
  });

  test('do not stop a pipeline that has stored rows, however many', async () => {
    const world = new World(1);
    world.produce(P0, 1);
    await world.runToEnd();
    world.produce(P0, 500, () => ({ ts: 'yesterday' }));
    expect(await world.runToEnd()).toMatchObject({ rowCount: 0, rejectCount: 500 });
  });

  test('include those for which an expression has no answer', async () => {
    const world = new World(1);
    world.settings = {
      schema: { ...SCHEMA, n: 'string' },
      processors: [{ type: 'derive', columns: { n: 'n::long' } }],
    };
    world.produce(P0, 10, (offset) => ({ n: offset === 4 ? 'four' : String(offset) }));
    expect(await world.runToEnd()).toMatchObject({ rowCount: 9, rejectCount: 1 });
    await world.checkExact();
  });
});

test.each([
  ['skip', { rowCount: 1, tombstoneCount: 1, rejectCount: 2 }, { rowCount: 0, tombstoneCount: 2 }],
  ['keep', { rowCount: 2, tombstoneCount: 0, rejectCount: 2 }, { rowCount: 2, tombstoneCount: 0 }],
])(
  'with tombstones: %s, empty values are rejects, and the position passes all of them',
  async (tombstones, first, second) => {
    const world = new World(1);
    world.settings = { tombstones };
    world.produce(P0, 1);
    world.broker.append(P0, null, '', 'null');
    expect(await world.runToEnd()).toMatchObject(first);
    world.broker.append(P0, null, null);
    expect(await world.runToEnd()).toMatchObject(second);
    expect(await world.isDrained()).toBe(true);
  },
);

test('the position passes records that a filter drops, and they are counted', async () => {
  const world = new World(1);
  world.settings = { processors: [{ type: 'filter', where: 'false' }] };
  world.produce(P0, 10);
  expect(await world.runToEnd()).toMatchObject({ rowCount: 0, filteredCount: 10 });
  expect(await world.isDrained()).toBe(true);
});

describe('changing records', () => {
  test('a field that drifts keeps its first type, and loses no value', async () => {
    const world = new World(1);
    for (const v of [null, [], 1, 1.5, 'x']) {
      world.produce(P0, 1, () => ({ v }));
      await world.runToEnd();
    }
    expect(await columnsOf(world)).toContain('v: long');
    const rows = (await world.rows()).sort((a, b) => a.id.localeCompare(b.id));
    expect(rows.slice(2).map(({ v, _rest }) => [v, _rest])).toEqual([
      [1n, null],
      [null, '{"v":1.5}'],
      [null, '{"v":"x"}'],
    ]);
  });

  test('replicas that meet one new field with different types agree on it', async () => {
    const world = new World(1, 2);
    await world.start();
    await world.start();
    await world.clock.pass(3000);
    world.produce('events/0', 1, () => ({ geo: { code: 1 } }));
    world.produce('events/1', 1, () => ({ geo: { code: true } }));
    await world.drain();
    const rows = await world.rows();
    expect(rows.filter((row) => (row.geo?.code ?? null) !== null)).toHaveLength(1);
    expect(rows.filter((row) => /^{"geo":{"code":(1|true)}}$/.test(row._rest))).toHaveLength(1);
  });

  test.each([
    ['past the cap', { max_columns: 3 }, { a: 1, b: 2 }, '{"b":2}'],
    ['named as a partition field is', {}, { ts_day: 5 }, '{"ts_day":5}'],
    ['that differs only by case', {}, { TS: 5 }, '{"TS":5}'],
    ['that Iceberg could not tell from a nested one', {}, { a: { b: 1 }, 'a.b': 2 }, '{"a.b":2}'],
    [
      "that clashes with a processor's output",
      { processors: [{ type: 'flatten' }] },
      { a_b: 1, a: { b: 2 } },
      '{"a":{"b":2}}',
    ],
  ])('a field %s keeps its row and goes to _rest', async (_, settings, extra, rest) => {
    const world = new World(1);
    world.settings = settings;
    world.produce(P0, 200, () => extra);
    expect(await world.runToEnd()).toMatchObject({ rowCount: 200, setAsideCount: 200 });
    expect(new Set((await world.rows()).map((row) => row._rest))).toEqual(new Set([rest]));
  });

  test('a misfit that a filter needs makes a reject, and is not counted as filtered or as kept in _rest', async () => {
    const world = new World(1);
    world.settings = { processors: [{ type: 'filter', where: 'n > 0' }] };
    world.produce(P0, 1, () => ({ n: 1 }));
    await world.runToEnd();
    world.produce(P0, 1, () => ({ n: 1.5 }));
    expect(await world.runToEnd()).toMatchObject({ rowCount: 0, rejectCount: 1, filteredCount: 0, setAsideCount: 0 });
  });

  test('with no schema, one is inferred across partitions', async () => {
    const world = new World(1, 2);
    world.settings = { schema: {} };
    world.produce('events/0', 3, () => ({ ts: '2026-05-04T10:00:00Z', n: 1 }));
    world.produce('events/1', 3, () => ({ ts: '2026-05-04 10:00:00Z', n: 1.5, tags: ['a'] }));
    await world.runToEnd();
    expect(await columnsOf(world)).toBe('struct<id: string, ts: timestamp, n: double, tags: list<string>>');
  });

  test('a column that was inferred when the table was made takes misfits into _rest, as does a second pipeline', async () => {
    const world = new World(1);
    world.settings = { schema: {}, sink: { partition_by: [], sort_by: [] } };
    world.produce(P0, 1, () => ({ n: 1 }));
    await world.runToEnd();
    world.produce(P0, 1, () => ({ n: 'one' }));
    expect(await world.runToEnd()).toMatchObject({ rowCount: 1, setAsideCount: 1 });
    world.broker.addPartition('other/0');
    world.broker.partitions.delete(P0);
    world.produce('other/0', 1, () => ({ N: 2 }));
    await world.runToEnd({ ...world.settings, name: 'other' });
    expect((await world.rows()).map((row) => row._rest).sort()).toEqual([null, '{"N":2}', '{"n":"one"}']);
  });

  test('with no schema and an empty topic, the start is committed and the columns follow the first record', async () => {
    const world = new World(1);
    world.settings = { schema: {}, source: { start_from: 'latest' } };
    const first = await world.start();
    await world.clock.pass(3000);
    first.machine.kill();
    world.produce(P0, 2, () => ({ ts: '2026-05-04T10:00:00Z' }));
    await world.runToEnd();
    await world.drain({}, 0);
    expect((await world.table())!.layout()).toMatchObject({ spec: { fields: [{ name: 'ts_day' }] }, order: { id: 1 } });
  });

  test('under new_fields: ignore, a field that is taken out of the schema is no longer stored', async () => {
    const world = new World(1);
    world.produce(P0, 1, () => ({ email: 'first' }));
    await world.runToEnd();
    world.produce(P0, 1, () => ({ email: 'second' }));
    await world.runToEnd({ new_fields: 'ignore' });
    expect((await world.rows()).map((row) => row.email).sort()).toEqual(['first', null]);
  });
});

describe('a pipeline file that differs from its table', () => {
  async function existing() {
    const world = new World(1);
    world.produce(P0, 1, () => ({ n: 1, old: 1 }));
    await world.runToEnd({ schema: { ...SCHEMA, n: 'int', old: 'int' } });
    world.produce(P0, 1, () => ({ n: 2, old: 2 }));
    return world;
  }

  test('adds and widens columns, and says so', async () => {
    const world = await existing();
    await world.runToEnd({ schema: { ...SCHEMA, n: 'long', more: 'string' } });
    expect(await columnsOf(world)).toBe('struct<id: string, ts: timestamp, n: long, old: int, more: string>');
    expect(world.events).toContainEqual(
      expect.objectContaining({ changes: ['widened n from int to long', 'added more (string)'] }),
    );
    expect((await world.rows()).map((row) => row.old).sort()).toEqual([1, 2]);
  });

  test('takes what it leaves out from the table', async () => {
    const world = await existing();
    await world.runToEnd({ schema: {}, sink: { partition_by: undefined, sort_by: undefined } });
    const files = await (await world.table())!.liveFiles();
    expect(files.map(({ file }) => [file.partition.length, file.sortOrderId])).toEqual([
      [1, 1],
      [1, 1],
    ]);
  });

  test.each([
    [{ schema: { ...SCHEMA, n: 'double' } }, 'n is int in the table, but double in the pipeline', '--retype'],
    [
      { sink: { partition_by: ['hour(ts)'] } },
      'partitioned by [day(ts)], and the pipeline by [hour(ts)]',
      "--partition-by 'hour(ts)'",
    ],
    [{ sink: { sort_by: ['id'] } }, 'sorted by [ts], and the pipeline by [id]', "--sort-by 'id'"],
  ])('in any other way stops before a write: %j', async (settings, message, fix) => {
    const world = await existing();
    const before = await Array.fromAsync(world.store.list('s3://lake/events/data'));
    const { metadata } = (await world.table())!.state;
    const refusal = { kind: 'config', message: expect.stringContaining(message), fix: expect.stringContaining(fix) };
    await expect(world.runToEnd(settings)).rejects.toMatchObject(refusal);
    expect((await world.table())!.state.metadata).toEqual(metadata);
    expect(await Array.fromAsync(world.store.list('s3://lake/events/data'))).toEqual(before);
  });

  test('cannot bring back a dropped column, and neither can a record', async () => {
    const world = await existing();
    await (await world.table())!.commit((draft) =>
      draft.setSchema(draft.layout().fields.filter(({ name }) => name !== 'old')),
    );
    await expect(world.runToEnd({ schema: { ...SCHEMA, old: 'int' } })).rejects.toThrow('old was dropped or renamed');
    await world.runToEnd({});
    expect(await columnsOf(world)).not.toContain('old');
    expect((await world.rows()).map((row) => row._rest)).toContain('{"old":2}');
  });
});

describe('routes', () => {
  const tablesIn = async (world) => {
    const objects = await Array.fromAsync<any>(world.store.list('s3://lake/'));
    return [...new Set(objects.map(({ location }) => location.split('/')[3]))].sort();
  };

  test('by topic, each table has the columns of its own records', async () => {
    const world = new World(1, 0);
    world.settings = { sink: { route: { by: 'topic', prefix: `${TABLE}_` } } };
    for (const [id, extra] of [
      ['shop.orders/0', { total: 1 }],
      ['views/0', { url: 'x' }],
    ] as const) {
      world.broker.addPartition(id);
      world.produce(id, 60, () => extra);
    }
    await world.runToEnd();
    await world.drain({ owing: false }, 0);
    expect(await world.rows()).toEqual([]);
    expect(await columnsOf(world, `${TABLE}_shop_orders`)).toBe('struct<id: string, ts: timestamp, total: long>');
    expect(await columnsOf(world, `${TABLE}_views`)).toBe('struct<id: string, ts: timestamp, url: string>');
  });

  test("a value cannot lead out of the prefix or into the pipeline's other tables, and the cap holds", async () => {
    const world = new World(1);
    const kinds = ['../../etc', 'A', 'a', 'rejects', null, '', 'fifth', 'sixth'];
    world.settings = {
      schema: { ...SCHEMA, kind: 'string' },
      limits: { threads: 1 },
      sink: { route: { by: 'kind', prefix: `${TABLE}_`, max_tables: 4 } },
    };
    world.produce(P0, 80, (offset) => ({ kind: kinds[offset % kinds.length] }));
    await world.runToEnd();
    await world.drain({ owing: false }, 0);
    expect((await tablesIn(world)).map((name) => name.replace(/[0-9a-f]{10}$/, 'HASH'))).toEqual([
      'events',
      'events_a',
      'events_a_HASH',
      'events_etc_HASH',
      'events_rejects_',
    ]);
    expect(new Set((await world.rows()).map((row) => row.kind))).toEqual(new Set([null, '', 'fifth', 'sixth']));
  });
});
