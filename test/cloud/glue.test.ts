import { afterAll, beforeAll, expect, test } from 'vitest';
import { nodeRuntime } from '../../core/node-runtime.ts';
import { catalogOptions } from '../../core/table/catalog-options.ts';
import { Table } from '../../core/table/table.ts';
import { startMoto } from '../support/aws.ts';
import { jsonLines, workspace } from '../support/cli.ts';
import { startProxy, type Intercept } from '../support/http-proxy.ts';
import { python } from '../support/python.ts';
import { s3Location, uniqueName } from '../support/services.ts';
import { appendNew, FIELDS } from '../table/world.ts';

const runtime = nodeRuntime();
let moto: Awaited<ReturnType<typeof startMoto>>;
beforeAll(async () => void (moto = await startMoto()));
afterAll(() => moto?.stop());

const glueError = (type: string) => ({ status: 400, body: JSON.stringify({ __type: type, Message: 'refused' }) });
const isUpdate = ({ headers }: Parameters<Intercept>[0]) => headers['x-amz-target'] === 'AWSGlue.UpdateTable';

/** moto takes any VersionId, so this holds updates to it as Glue does. */
function startStrictGlue(after: (update: number) => 'drop' | undefined = () => undefined) {
  let version = 1;
  let last: Promise<unknown> = Promise.resolve();
  return startProxy(moto.url, (request, forward) => {
    if (!isUpdate(request)) return forward();
    return (last = last.then(async () => {
      const { VersionId } = JSON.parse(String(request.body));
      if (VersionId !== undefined && VersionId !== String(version)) return glueError('ConcurrentModificationException');
      const reply = await forward();
      return after(version++) ?? reply;
    }));
  });
}

function open(uri: string, name: string, properties = {}) {
  const catalog = catalogOptions.parse({ type: 'glue', uri, warehouse: s3Location() });
  return Table.openOrCreate({ catalog, name }, { runtime }, { fields: FIELDS, properties });
}

const PYICEBERG = `
    import pyarrow
    from pyiceberg.catalog.glue import GlueCatalog
    catalog = GlueCatalog("glue", **{"glue.endpoint": input["uri"], "glue.region": "us-east-1"}, **readers.PYICEBERG_S3)
    table = catalog.load_table(input["name"])
    if input.get("add"):
        table.append(pyarrow.Table.from_pylist(input["add"], schema=table.schema().as_arrow()))
    result = sorted(row["id"] for row in table.scan().to_arrow().to_pylist())`;

test('a table is moved into Glue, where varve and PyIceberg take turns to write it', async () => {
  const [name, folder] = [`${uniqueName('db')}.events`, s3Location()];
  const pipeline = (sink: object) =>
    JSON.stringify({
      name: 'events',
      source: { type: 'file', paths: 'in/*.jsonl' },
      schema: { id: 'long', tags: ['string'] },
      sink,
    });
  const { json, write } = workspace({
    'in/1.jsonl': jsonLines([{ id: 1, tags: ['a'] }]),
    'old.yaml': pipeline({ table: folder }),
    'new.yaml': pipeline({ table: name, catalog: { type: 'glue', uri: moto.url } }),
  });
  await json('run', 'old.yaml');
  await json('register', folder, 'new.yaml');
  expect(await python(PYICEBERG, { uri: moto.url, name, add: [{ id: 2 }] })).toEqual([1, 2]);
  write('in/3.jsonl', jsonLines([{ id: 3 }]));
  await json('run', 'new.yaml');
  await json('compact', 'new.yaml', '--full');
  expect(await python(PYICEBERG, { uri: moto.url, name })).toEqual([1, 2, 3]);
});

test('racing writers and lost replies lose no commit and double none', async () => {
  const glue = await startStrictGlue((update) => (update % 4 === 0 ? 'drop' : undefined));
  const name = `${uniqueName('db')}.events`;
  const tables = await Promise.all([1, 2, 3].map(() => open(glue.url, name)));
  const added = await Promise.all(tables.flatMap((table) => [1, 2, 3, 4].map(() => appendNew(table))));
  await tables[0].refresh();
  const live = (await tables[0].liveFiles()).map(({ file }) => file.location);
  expect(live.toSorted()).toEqual(added.map(({ location }) => location).toSorted());
  expect(glue.requests.filter(isUpdate).length).toBeGreaterThan(added.length);
});

test('metadata files go when they leave the log', async () => {
  const table = await open(moto.url, `${uniqueName('db')}.events`, { 'write.metadata.previous-versions-max': '2' });
  for (let commit = 0; commit < 5; commit++) await appendNew(table);
  const files = await Array.fromAsync(table.store.list(`${table.location}/metadata/0000`));
  const versions = files.flatMap(({ location }) => /(\d+)-[\w-]{36}\.metadata\.json$/.exec(location)?.[1] ?? []);
  expect(versions).toEqual(['00003', '00004', '00005']);
});

test('a refusal is not retried, and a table with no place says what to set', async () => {
  const glue = await startProxy(moto.url, () => glueError('AccessDeniedException'));
  await expect(open(glue.url, 'db.events')).rejects.toMatchObject({ kind: 'denied' });
  expect(glue.requests).toHaveLength(1);
  const reference = { catalog: catalogOptions.parse({ type: 'glue', uri: moto.url }), name: `${uniqueName('db')}.t` };
  await expect(Table.openOrCreate(reference, { runtime }, { fields: FIELDS })).rejects.toMatchObject({
    fix: expect.stringContaining('catalog.warehouse'),
  });
});
