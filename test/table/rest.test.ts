import { describe, expect, test } from 'vitest';
import { partitionBy, sortBy } from '../../core/config/table-terms.ts';
import { nodeRuntime } from '../../core/node-runtime.ts';
import type { Runtime } from '../../core/runtime.ts';
import { catalogOptions } from '../../core/table/catalog-options.ts';
import { commitRewrite } from '../../core/table/rewrite.ts';
import { reconcileFields } from '../../core/table/schema.ts';
import { Table, type NewTable } from '../../core/table/table.ts';
import { buildSortOrder, buildSpec, termsOf } from '../../core/table/terms.ts';
import { snapshotAt } from '../../core/table/time-travel.ts';
import { expire, planExpiry } from '../../core/table/upkeep/expiry.ts';
import { runUpkeep } from '../../core/table/upkeep/upkeep.ts';
import { DAY_MS } from '../../core/units.ts';
import { startProxy, type Intercept, type ProxyRequest } from '../support/http-proxy.ts';
import { s3Location, services, uniqueName } from '../support/services.ts';
import { append, appendNew, count, FIELDS, liveLocations, locationsOf, storedFile } from './world.ts';

const real = nodeRuntime();
const impatient: Runtime = { ...real, sleep: (ms) => real.sleep(Math.min(ms, 20)) };
const newName = () => `${uniqueName('db')}.events`;

function open(
  name: string,
  { runtime = impatient, wanted = {} as Partial<NewTable>, ...options }: Record<string, any> = {},
) {
  const catalog = catalogOptions.parse({ type: 'rest', uri: services.restUri, ...options });
  return Table.openOrCreate({ catalog, name }, { runtime }, { fields: FIELDS, ...wanted });
}

const isCommit = ({ method, url }: ProxyRequest) => method === 'POST' && url.endsWith('/tables/events');

test('a table is created with its namespaces, at the place asked for', async () => {
  const catalog = catalogOptions.parse({ type: 'rest', uri: `${services.restUri}/` });
  const reference = { catalog, name: `${uniqueName('db')}.inner.events`, location: s3Location() };
  expect(await Table.find(reference, { runtime: real })).toBeUndefined();
  const terms = { partitionBy: partitionBy.parse('bucket(4, id)'), sortBy: sortBy.parse('shop desc') };
  const table = await Table.openOrCreate(reference, { runtime: real }, { fields: FIELDS, ...terms });
  expect([table.location, table.state.createdByVarve, termsOf(table.layout())]).toEqual([
    reference.location,
    true,
    terms,
  ]);
  await expect(open('events')).rejects.toMatchObject({ kind: 'config', fix: expect.stringContaining('db.clicks') });
});

test('a table that starts with no columns gets its schema, spec and order in one commit', async () => {
  const table = await open(newName(), { wanted: { fields: [] } });
  const terms = { partitionBy: partitionBy.parse('shop'), sortBy: sortBy.parse('id') };
  await table.commit((draft) => {
    draft.setSchema(reconcileFields([], FIELDS, draft.base.lastColumnId).fields);
    draft.setSpec(buildSpec(draft.layout().fields, terms.partitionBy, draft.state).spec);
    draft.setSortOrder(buildSortOrder(draft.layout().fields, terms.sortBy, draft.state).order);
  });
  expect(termsOf(table.layout())).toEqual(terms);
  const file = await appendNew(table, { partition: [3] });
  expect(await (await open(table.name)).liveFiles()).toMatchObject([{ file }]);
});

test('a table can go back to a schema that it once had', async () => {
  const table = await open(newName());
  const { fields } = table.layout();
  await table.commit((draft) => draft.setSchema(fields.slice(1)));
  await table.commit((draft) => draft.setSchema(fields));
  expect(table.layout()).toMatchObject({ fields, schemaId: table.currentSnapshot!.schemaId });
});

test('racing writers create one table, and lose no append and no change of a property', async () => {
  const name = newName();
  const write = async () => {
    const table = await open(name);
    const files = [];
    for (let round = 0; round < 3; round++) files.push(await count(table).then(() => appendNew(table)));
    return files;
  };
  const files = (await Promise.all([write(), write(), write()])).flat();
  const table = await open(name);
  expect([await liveLocations(table), table.properties.count]).toEqual([locationsOf(files), '9']);
});

describe.each([
  ['an append', appendNew],
  ['a change of properties', count],
])('%s is applied once', (_, commit) => {
  test.each(['the reply is lost', 'a gateway hides its success', 'it lands after its second copy'])(
    'when %s',
    async (fault) => {
      let late: (() => Promise<{ status: number }>) | undefined;
      const { url, requests } = await startProxy(services.restUri, async (request, forward) => {
        if (!isCommit(request) || requests.filter(isCommit).length > 1) return forward();
        if (fault.startsWith('it lands')) late = forward;
        else await forward();
        return fault === 'the reply is lost' ? 'drop' : { status: 504 };
      });
      const table = await open(newName(), { uri: url });
      await commit(table);
      if (late) expect((await late()).status).toBe(409);
      expect(requests.filter(isCommit)).toHaveLength(2);
      expect((await liveLocations(table)).length + Number(table.properties.count ?? 0)).toBe(1);
      expect(table.snapshots).toHaveLength(1);
    },
  );
});

test.each([503, 409])(
  'a catalog that answers every commit with %i ends it as unavailable, and no file is deleted',
  async (status) => {
    const { url } = await startProxy(services.restUri, (request, forward) =>
      isCommit(request) ? { status } : forward(),
    );
    const table = await open(newName(), { uri: url });
    const file = await storedFile(table);
    await expect(append(table, file)).rejects.toMatchObject({ kind: 'unavailable' });
    expect(await table.store.stat(file.location)).toBeDefined();
  },
);

test('upkeep expires and sweeps, and its cutoff stops a commit that was already on its way', async () => {
  let skewMs = 0;
  const table = await open(newName(), { runtime: { ...real, now: () => Date.now() + skewMs } });
  await appendNew(table);
  const output = await storedFile(table);
  await commitRewrite(table, { inputs: await table.liveFiles(), outputs: [output], sequenceNumber: 1 });

  const { url } = await startProxy(services.restUri, async (request, forward) => {
    if (isCommit(request)) await runUpkeep(table, { keepHistoryMs: 0, orphanAgeMs: 0 });
    return forward();
  });
  await expect(appendNew(await open(table.name, { uri: url }))).rejects.toMatchObject({ kind: 'fenced' });
  skewMs = DAY_MS / 2;
  await runUpkeep(table);
  expect(await liveLocations(table)).toEqual([output.location]);
  const stored = await Array.fromAsync(table.store.list(`${table.location}/data/`));
  expect(stored.map(({ location }) => location)).toEqual([output.location]);
  expect(table.snapshots).toHaveLength(1);
});

test('a rollback that is on its way does not land once its target has expired', async () => {
  const table = await open(newName());
  await appendNew(table);
  const target = table.currentSnapshot!.id;
  const output = await storedFile(table);
  await commitRewrite(table, { inputs: await table.liveFiles(), outputs: [output], sequenceNumber: 1 });
  const { url } = await startProxy(services.restUri, async (request, forward) => {
    if (isCommit(request)) await table.commit((draft) => expire(draft, [draft.base.snapshot(target)!], table.store));
    return forward();
  });
  const rollingBack = (await open(table.name, { uri: url })).commit((draft) =>
    draft.addSnapshot({ operation: 'overwrite', parent: snapshotAt(draft.base, String(target)) }),
  );
  await expect(rollingBack).rejects.toThrow('has expired');
  expect(await liveLocations(table)).toEqual([output.location]);
});

test('expiry on an idle table comes to an end', async () => {
  const table = await open(newName());
  await appendNew(table);
  const outputs = [await storedFile(table)];
  await commitRewrite(table, { inputs: await table.liveFiles(), outputs, sequenceNumber: 1 });
  const expireAll = () => table.commit((draft) => expire(draft, planExpiry(draft.base, Number.MAX_VALUE), table.store));
  for (const left of [2, 1]) expect((await expireAll()).state.snapshots).toHaveLength(left);
});

describe('behind a gateway', () => {
  const json = (status: number, body: object) => ({ status, body: JSON.stringify(body) });

  /** Serves the catalog under a prefix, to holders of a valid token. */
  async function gateway() {
    const valid = new Set(['static-token']);
    const grants: Record<string, string>[] = [];
    const intercept: Intercept = ({ url, headers, body }, forward) => {
      if (url.endsWith('/tokens')) {
        const form = Object.fromEntries(new URLSearchParams(String(body)));
        if (form.client_secret !== 's&cret')
          return json(400, { error: 'invalid_client', error_description: `bad ${form.client_secret}` });
        const token = `token-${grants.push(form)}`;
        return valid.add(token) && json(200, { access_token: token, token_type: 'bearer', expires_in: 50 });
      }
      const token = headers.authorization?.replace('Bearer ', '');
      if (!valid.has(token!)) return json(401, { error: { message: `${token} is not valid` } });
      if (url === '/v1/config?warehouse=main%20lake') return json(200, { defaults: {}, overrides: { prefix: 'ws/7' } });
      return url.startsWith('/v1/ws/7/') ? forward({ url: url.replace('/ws/7', '') }) : json(404, {});
    };
    const { url, requests } = await startProxy(services.restUri, intercept);
    return { options: { uri: url, warehouse: 'main lake' }, valid, grants, requests };
  }

  test('a bearer token, headers and the announced prefix are used', async () => {
    const { options, requests } = await gateway();
    const table = await open(newName(), { ...options, token: 'static-token\n', headers: { 'X-Realm': 'north' } });
    await appendNew(table);
    expect(await liveLocations(table)).toHaveLength(1);
    expect(new Set(requests.map(({ headers }) => headers['x-realm']))).toEqual(new Set(['north']));
  });

  test('an OAuth2 token is reused, renewed before it expires, and replaced when it is refused', async () => {
    const { options, valid, grants } = await gateway();
    let skewMs = 0;
    const runtime = { ...real, now: () => Date.now() + skewMs };
    const table = await open(newName(), {
      ...options,
      runtime,
      oauth2: { client_id: 'varve', client_secret: 's&cret' },
    });
    await count(table);
    expect(grants).toEqual([
      { grant_type: 'client_credentials', client_id: 'varve', client_secret: 's&cret', scope: 'catalog' },
    ]);
    skewMs = 45_000;
    await count(table);
    expect(grants).toHaveLength(2);
    valid.clear();
    await count(table);
    expect([grants.length, table.properties.count]).toEqual([3, '3']);
  });

  test.each([
    ['denied', { token: 'hunter2' }],
    ['denied', { oauth2: { client_id: 'varve', client_secret: 'hunter2' } }],
    ['config', { token: 'hunter2\nmore' }],
    ['config', { token: 'static-token', warehouse: 'another' }],
  ])('wrong settings fail at once as %s, and no secret is shown: %j', async (kind, wrong) => {
    const { options, requests } = await gateway();
    const error = await open(newName(), { ...options, ...wrong }).catch((thrown) => thrown);
    expect(error).toMatchObject({ kind, fix: expect.any(String) });
    expect(`${error.stack} ${error.cause}`).not.toContain('hunter2');
    expect(requests.length).toBeLessThan(2);
  });
});

test('an append that expires snapshots lands although upkeep has just expired the same ones', async () => {
  const table = await open(newName());
  for (let made = 0; made < 4; made++) await append(table);
  const expireAll = (draft) => expire(draft, planExpiry(draft.state, real.now(), 1), table.store);
  const { url, requests } = await startProxy(services.restUri, async (request, forward) => {
    if (isCommit(request) && requests.filter(isCommit).length === 1) await table.commit(expireAll);
    return forward();
  });
  const added = [await storedFile(table)];
  const writer = await open(table.name, { uri: url });
  await writer.commit(async (draft) => {
    await expireAll(draft);
    draft.addSnapshot({ operation: 'append', added });
  });
  expect(await liveLocations(table)).toEqual(locationsOf(added));
});
