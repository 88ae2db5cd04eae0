import { expect, test } from 'vitest';
import { parseNamedField } from '../../core/config/type-text.ts';
import { DAY_MS, HOUR_MS } from '../../core/units.ts';
import { alterTable } from '../../sinks/iceberg/alter/alter.ts';
import { dropView } from '../../sinks/iceberg/views/declare.ts';
import { readViews } from '../../sinks/iceberg/views/list.ts';
import { preload } from '../simulation/machine.ts';
import { TABLE } from '../simulation/world.ts';
import { idsOf, Lake, P0, SCHEMA, VIEW } from './lake.ts';

const BY_N = { table: VIEW, sort_by: ['n desc'] };
const json = { moduleUrl: new URL('../../connectors/formats/json/format.ts', import.meta.url).href };
await preload(json.moduleUrl);

function alter(lake: Lake, alteration) {
  return lake.command(async ({ family, work }) => {
    await alterTable((await family.tables())[0], alteration, { ...work, json });
    await family.catchUp(work);
  });
}

test('a view has its own order, gains columns with the main table, and is compacted with it', async () => {
  const lake = new Lake(1, { views: [{ ...BY_N, partition_by: [] }] });
  await lake.ingest(10);
  lake.produce(P0, 10, (n) => ({ n, extra: { city: 'Oslo' } }));
  await lake.runToEnd();
  await lake.expectViewToMatch();
  await lake.compact();
  expect(await (await lake.table(VIEW))!.liveFiles()).toHaveLength(1);
  expect((await lake.rows(VIEW)).map(({ n }) => Number(n))).toEqual(Array.from({ length: 20 }, (_, n) => 19 - n));
});

test('a view that is added later is filled by the end of a run', async () => {
  const lake = new Lake();
  await lake.ingest(30);
  lake.settings.sink.views = [{ ...BY_N, columns: ['n', 'id'], where: "kind = 'a'" }];
  await lake.ingest(30);
  expect(await lake.rows(VIEW)).toHaveLength(20);
  await lake.expectViewToMatch(({ kind }) => kind === 'a', ['id', 'n']);
});

test('files that were written before a view was listed are refused', async () => {
  const lake = new Lake(1, { commit_every: '30s' });
  await lake.ingest(5);
  await lake.start({ group: false });
  lake.add(5);
  await lake.clock.pass(5000);
  const settings = { ...lake.settings, sink: { views: [BY_N] } };
  const other = await lake.start({ settings, group: false });
  while (readViews((await lake.table())!.state).length === 0) await lake.clock.step();
  other.machine.kill();
  await lake.drain();
  await lake.clock.pass(40_000);
  expect(lake.events).toContainEqual({ type: 'lanesRewound', cause: expect.stringContaining('views have changed') });
  await lake.expectViewToMatch();
});

test('after a crash, a view stays as it was until compaction finishes its rebuild', async () => {
  const lake = new Lake(1, { views: [BY_N] });
  await lake.ingest(10);
  await lake.edit({ where: 'n = 3' }, { finishes: false });
  const replica = await lake.start();
  lake.add(4);
  while (!(await lake.isDrained())) await lake.clock.step();
  replica.machine.kill();
  expect(await lake.rows(VIEW)).toHaveLength(10);
  lake.clock.nowMs += 2 * DAY_MS;
  await lake.compact({ ...lake.settings, sink: {} });
  expect(await lake.rows(VIEW)).toHaveLength(13);
  await lake.expectViewToMatch();
});

test('a delete rebuilds only its part of a view', async () => {
  const lake = new Lake(1, { views: [BY_N] });
  for (let run = 0; run < 3; run++) await lake.ingest(10);
  const locations = async () => (await (await lake.table(VIEW))!.liveFiles()).map(({ file }) => file.location);
  const before = await locations();
  await lake.edit({ where: `id = '${P0}@13'` });
  expect((await locations()).filter((location) => before.includes(location))).toHaveLength(5);
  await lake.expectViewToMatch();
});

test('renames, retypes and drops reach a view, unless they would break it', async () => {
  const lake = new Lake(1, {
    views: [{ table: VIEW, sort_by: ['id'], columns: ['id', 'n', 'kind'], where: 'ts is not null' }],
  });
  await lake.ingest(10);
  await alter(lake, { rename: [{ from: 'kind', to: 'sort' }] });
  await lake.expectViewToMatch(undefined, ['id', 'n', 'sort']);
  await alter(lake, { retype: [parseNamedField('n string')], drop: ['sort'] });
  await lake.expectViewToMatch(undefined, ['id', 'n']);
  expect(await lake.rows(VIEW)).toContainEqual({ id: `${P0}@7`, n: '7' });
  await expect(alter(lake, { drop: ['id'] })).rejects.toThrow('partitioned or sorted by');
  await expect(alter(lake, { rename: [{ from: 'ts', to: 'at' }] })).rejects.toThrow('chooses its rows');
});

test('a view is not written directly, redefined, or made out of another table', async () => {
  const lake = new Lake(1, { views: [BY_N] });
  await lake.ingest(4);
  const run = (sink, name = 'events') => lake.runToEnd({ name, schema: SCHEMA, sink });
  await expect(run({ table: VIEW, sort_by: ['n desc'] })).rejects.toThrow('is a view');
  await expect(run({ views: [{ ...BY_N, where: 'n > 1' }] })).rejects.toThrow('another where');
  await expect(run({ table: 's3://lake/other', views: [BY_N] })).rejects.toThrow('exists already');
  await expect(run({ table: 's3://lake/other', views: [{ ...BY_N, table: TABLE }] })).rejects.toThrow('exists already');
  await expect(run({ views: [{ ...BY_N, table: 's3://lake/new', where: 'ts > now()' }] })).rejects.toThrow(
    'present time',
  );
  await lake.expectViewToMatch();

  await lake.command(({ family }) => dropView(family, readViews(family.main.state)[0]));
  lake.add(4);
  await run({});
  expect([(await lake.rows()).length, (await lake.rows(VIEW)).length]).toEqual([8, 4]);
});

test('once history has expired, no stored byte of a table or its view holds an erased value', async () => {
  const lake = new Lake(1, { compression: 'none', views: [BY_N] });
  lake.produce(P0, 10, (n) => ({ n, kind: n === 4 ? 'm-private' : 'az'[n % 4 ? 0 : 1] }));
  await lake.runToEnd();
  const holders = async () => {
    const found = [];
    for await (const { location } of lake.store.list('s3://lake/'))
      if (Buffer.from((await lake.store.read(location))!).includes('m-private')) found.push(location);
    return found;
  };
  expect(await holders()).toHaveLength(2);
  await lake.edit({ where: "kind = 'm-private'" });
  for (let round = 0; round < 2; round++) {
    lake.clock.nowMs += 2 * HOUR_MS;
    await lake.compact(lake.settings, { keepHistoryMs: HOUR_MS });
  }
  expect(await holders()).toEqual([]);
  expect(idsOf(await lake.rows(VIEW))).toHaveLength(9);
});
