import { expect, test } from 'vitest';
import { nodeRuntime } from '../../core/node-runtime.ts';
import { catalogOptions } from '../../core/table/catalog-options.ts';
import { TableMove } from '../../core/table/catalogs/move.ts';
import { Table } from '../../core/table/table.ts';
import { runUpkeep } from '../../core/table/upkeep/upkeep.ts';
import { jsonLines, workspace } from '../support/cli.ts';
import { startProxy } from '../support/http-proxy.ts';
import { s3Location, services, uniqueName } from '../support/services.ts';
import { appendNew, FIELDS } from '../table/world.ts';

const access = { runtime: nodeRuntime() };
const catalog = catalogOptions.parse({ type: 'rest', uri: services.restUri });
const moved = { kind: 'config', message: expect.stringContaining('has moved to') };

test('writers that race the move are stopped, and the catalog has all that they committed', async () => {
  const [location, name] = [s3Location(), `${uniqueName('db')}.events`];
  const writers = await Promise.all([1, 2].map(() => Table.openOrCreate({ location }, access, { fields: FIELDS })));
  const committed: string[] = [];
  const writing = writers.map(async (table) => {
    try {
      for (;;) committed.push((await appendNew(table)).location);
    } catch (error) {
      return error;
    }
  });
  await expect.poll(() => committed.length).toBeGreaterThan(3);
  const move = new TableMove(location, { catalog, name }, access);
  await move.prepare((await move.head())!, false);
  await move.register(await move.seal(false));
  expect(await Promise.all(writing)).toMatchObject([moved, moved]);

  const table = await Table.open({ catalog, name }, access);
  expect((await table.liveFiles()).map(({ file }) => file.location)).toEqual(expect.arrayContaining(committed));
  await appendNew(table);
  await expect(runUpkeep(writers[0], {})).rejects.toMatchObject(moved);
  await expect(Table.openOrCreate({ location }, access, { fields: FIELDS })).rejects.toMatchObject(moved);
});

test('a pipeline moves with its position, routes and rejects, also after a failed try', async () => {
  let refuses = true;
  const proxy = await startProxy(services.restUri, (request, forward) =>
    refuses && String(request.body).includes('"name":"events",') ? { status: 403 } : forward(),
  );
  const [folder, db] = [s3Location(), uniqueName('db')];
  const pipeline = (table: string, more = {}) =>
    JSON.stringify({
      name: 'events',
      source: { type: 'file', paths: 'in/*.jsonl' },
      schema: { id: 'long', kind: 'string' },
      sink: { table, route: { by: 'kind', prefix: `${table}_` }, ...more },
    });
  const { json, varve, write } = workspace({
    'in/1.jsonl': jsonLines([{ id: 1 }, { id: 2, kind: 'a' }, { id: 'bad' }]),
    'old.yaml': pipeline(folder),
    'new.yaml': pipeline(`${db}.events`, { catalog: { type: 'rest', uri: proxy.url } }),
    'other.yaml': pipeline(`${db}.other`, { catalog }),
    'taken.yaml': pipeline(`${db}.taken`, { catalog }),
  });
  await json('run', 'old.yaml');
  await Table.openOrCreate({ catalog, name: `${db}.taken` }, access, { fields: FIELDS });
  expect((await varve('register', 'old.yaml', 'taken.yaml')).stderr).toContain('already has another table');
  expect((await varve('register', folder, 'new.yaml')).stderr).toContain('the table has routes');
  await Table.open({ location: folder }, access);

  expect((await varve('register', 'old.yaml', 'new.yaml')).stderr).toContain('run this command again');
  refuses = false;
  const { tables } = await json('register', 'old.yaml', 'new.yaml');
  expect(tables.map(({ to }: any) => to)).toEqual([`${db}.events`, `${db}.events_rejects`, `${db}.events_a`]);
  expect((await varve('register', 'old.yaml', 'other.yaml')).stderr).toContain('has already moved');
  expect(await varve('run', 'old.yaml')).toMatchObject({ code: 2, stderr: expect.stringContaining('has moved to') });

  write('in/2.jsonl', jsonLines([{ id: 3, kind: 'a' }, { id: 'worse' }]));
  await json('run', 'new.yaml');
  expect(await json('audit', 'new.yaml')).toMatchObject({ agrees: true, records: 5, rows: 3, rejected: 2 });
});
