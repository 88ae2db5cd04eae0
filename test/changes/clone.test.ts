import { expect, test } from 'vitest';
import { tagsOf } from '../../core/table/tags.ts';
import { DAY_MS } from '../../core/units.ts';
import { alterTable } from '../../sinks/iceberg/alter/alter.ts';
import { cloneTable } from '../../sinks/iceberg/changes/clone.ts';
import { editRows } from '../../sinks/iceberg/changes/rows.ts';
import { TABLE } from '../simulation/world.ts';
import { idsOf, Lake, P0, SCHEMA, VIEW } from './lake.ts';

const COPY = 's3://lake/copy';
const on = (table) => ({ schema: SCHEMA, sink: { table } });
const clone = (lake: Lake, address = COPY, from = TABLE, at?) =>
  lake.command(({ family }) => cloneTable(family, { address, at }), on(from));
const objectsIn = async (lake: Lake, table) =>
  (await Array.fromAsync(lake.store.list(`${table}/`))).map(({ location }) => location);

/** Compacts, and lets expiry and the sweep take all that they may. */
async function age(lake: Lake, table: string) {
  let deletedCount = 0;
  for (let round = 0; round < 3; round++) {
    const [report] = await lake.compact(on(table));
    deletedCount += report.expiredFilesDeleted + report.orphansDeleted;
    lake.clock.nowMs += 6 * DAY_MS;
  }
  return deletedCount;
}

async function cloned(sink = {}) {
  const lake = new Lake(1, sink);
  for (let run = 0; run < 2; run++) await lake.ingest(10);
  expect(await clone(lake)).toMatchObject({ rowCount: 20, fileCount: 4 });
  expect((await objectsIn(lake, COPY)).filter((location) => location.endsWith('.parquet'))).toEqual([]);
  return lake;
}

test("a clone survives its source's deletes, compaction, expiry and sweeps", async () => {
  const lake = await cloned();
  const rows = await lake.rows(COPY);
  await lake.ingest(10);
  await lake.edit({ where: 'n < 15' });
  expect(await age(lake, TABLE)).toBeGreaterThan(0);
  expect(await lake.rows(COPY)).toEqual(rows);
});

test("a source survives its clone's, and lets go of the shared files once the clone has", async () => {
  const lake = await cloned();
  const objects = await objectsIn(lake, TABLE);
  await lake.command(({ family, work }) => editRows(family, { where: 'n = 3' }, work), on(COPY));
  expect(await age(lake, COPY)).toBeGreaterThan(0);
  expect(await objectsIn(lake, TABLE)).toEqual(objects);
  await lake.drain();
  await age(lake, TABLE);
  expect(tagsOf((await lake.table())!.state)).toEqual([]);
  expect((await objectsIn(lake, TABLE)).filter((location) => location.endsWith('.parquet'))).toHaveLength(2);
  expect(await lake.rows(COPY)).toHaveLength(19);
});

test('a clone of a clone keeps the first files through both', async () => {
  const lake = await cloned();
  await clone(lake, `${COPY}2`, COPY);
  await age(lake, COPY);
  await age(lake, TABLE);
  expect(await lake.rows(`${COPY}2`)).toHaveLength(20);
});

test("a pipeline goes on in a clone where its rows end, and reaches none of the source's tables", async () => {
  const lake = new Lake(1, { views: [{ table: VIEW, sort_by: ['n'] }] });
  lake.add(10);
  lake.broker.append(P0, '{"cut off');
  await lake.runToEnd();
  await lake.tag('early');
  await lake.ingest(10);
  await clone(lake, COPY, TABLE, 'early');
  const family = () => Promise.all([TABLE, VIEW, `${TABLE}_rejects`].map((table) => objectsIn(lake, table)));
  const before = await family();
  lake.broker.append(P0, '{"cut off');
  await expect(lake.runToEnd({ ...lake.settings, sink: { ...lake.settings.sink, table: COPY } })).rejects.toThrow(
    'exists already',
  );
  await lake.runToEnd(on(COPY));
  expect(idsOf(await lake.rows(COPY))).toEqual(idsOf(await lake.rows()));
  expect(await lake.rows(`${COPY}_rejects`)).toHaveLength(1);
  expect(await family()).toEqual(before);
});

test("a new column in a clone does not show a dropped column's values", async () => {
  const lake = new Lake();
  await lake.ingest(4);
  await lake.command(async ({ family }) => alterTable((await family.tables())[0], { drop: ['kind'] }, {} as any));
  await clone(lake);
  const { kind: _, ...schema } = SCHEMA;
  await lake.runToEnd({ schema: { ...schema, fresh: 'string' }, sink: { table: COPY } });
  expect((await lake.rows(COPY)).map(({ fresh }) => fresh)).toEqual([null, null, null, null]);
});

test('a clone takes neither a table that exists nor a folder inside its source', async () => {
  const lake = await cloned();
  await expect(clone(lake)).rejects.toThrow('exists already');
  await expect(clone(lake, TABLE, COPY)).rejects.toThrow('exists already');
  await expect(clone(lake, `${TABLE}/copy`)).rejects.toThrow('share a folder');
});

test('a clone that is made beside ingest and compaction holds exactly the records below its position', async () => {
  const lake = new Lake(1, { commit_every: '500ms' });
  lake.settings.compaction = { schedule: '*/2 * * * * *', quiet_after: '1s' };
  await lake.ingest(10);
  const replica = await lake.start();
  for (let step = 0; step < 20; step++) lake.clock.after(step * 400, () => lake.add(3));
  await lake.clock.pass(4000);
  expect((await clone(lake)).rowCount).toBeLessThan(70);
  await lake.clock.pass(5000);
  await lake.drain();
  await lake.clock.until(replica.stop());
  await lake.runToEnd(on(COPY));
  expect(idsOf(await lake.rows(COPY))).toEqual(idsOf(await lake.rows()));
});

test('a stalled command that thaws after another has made the clone leaves its files protected', async () => {
  const lake = new Lake();
  await lake.ingest(10);
  const machine = lake.newMachine();
  // Once it has made the empty clone, and before it tags the source.
  const { done } = await lake.begin(
    ({ family }) => {
      const commit = family.main.commit.bind(family.main);
      family.main.commit = (operation) => (machine.freeze(), commit(operation));
      return cloneTable(family, { address: COPY });
    },
    { machine },
  );
  while (machine.state !== 'frozen') await lake.clock.step();
  await lake.ingest(10);
  await clone(lake);
  machine.thaw();
  await expect(lake.clock.until(done)).rejects.toThrow('exists already');
  await age(lake, TABLE);
  expect(await lake.rows(COPY)).toHaveLength(20);
  expect(tagsOf((await lake.table())!.state)).toHaveLength(1);
});
