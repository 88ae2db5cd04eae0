import { expect, test } from 'vitest';
import { nodeRuntime } from '../../core/node-runtime.ts';
import type { Runtime } from '../../core/runtime.ts';
import { catalogOptions } from '../../core/table/catalog-options.ts';
import { RestCatalog } from '../../core/table/catalogs/rest.ts';
import { Table } from '../../core/table/table.ts';
import { addTag } from '../../core/table/tags.ts';
import type { Update } from '../../core/table/updates.ts';
import { s3Location, services, uniqueName } from '../support/services.ts';
import { appendNew, FIELDS } from '../table/world.ts';
import { SimulatedCatalog } from './catalog.ts';

const real = nodeRuntime();
const simulated = new SimulatedCatalog(s3Location(), real);
const inMemory: Runtime = { ...real, exchange: async (request) => simulated.serve(request) };

test.each([
  ['a real REST catalog', real],
  ['the simulated one', inMemory],
])('%s holds a stale commit to its requirements, and to nothing more', async (_, runtime) => {
  const catalog = catalogOptions.parse({ type: 'rest', uri: services.restUri });
  const reference = { catalog, name: `${uniqueName('db')}.events` };
  const client = new RestCatalog(reference, runtime);
  expect(await client.load()).toBeUndefined();
  const table = await Table.openOrCreate(reference, { runtime }, { fields: FIELDS });
  const send = (base, ...updates: Update[]) => client.commit({ base, updates, next: base });
  const set = (key): Update => ({ action: 'set-properties', updates: { [key]: 'set' } });

  const empty = table.state.metadata;
  for (let count = 0; count < 3; count++) await appendNew(table);
  expect(await send(empty, set('late'))).toBe('contested');

  const base = table.state.metadata;
  const [first, second] = table.snapshots.toSorted((a, b) => a.sequenceNumber - b.sequenceNumber);
  await send(base, set('a'));
  expect(await send(base, set('b'))).toMatchObject({ properties: { a: 'set', b: 'set' } });

  const expiry: Update = { action: 'remove-snapshots', 'snapshot-ids': [first.id] };
  for (let copy = 0; copy < 2; copy++) expect(await send(base, expiry)).toMatchObject({ snapshots: { length: 2 } });
  const tag: Update = { action: 'set-snapshot-ref', 'ref-name': 'gone', type: 'tag', 'snapshot-id': first.id };
  await expect(send(base, tag)).rejects.toThrow('status 400');

  const { state } = await table.commit((draft) => addTag(draft, 'kept', second));
  expect(await send(base, { action: 'remove-snapshots', 'snapshot-ids': [second.id] })).toBe('contested');
  await table.commit((draft) => draft.setSchema(draft.layout().fields.slice(1)));
  expect([table.layout().schemaId, table.layout().fields.length]).toEqual([1, FIELDS.length - 1]);
  expect(await send({ ...table.state.metadata, 'current-schema-id': 0 }, set('c'))).toBe('contested');
  expect(await send(state.metadata, set('c'))).toBe('contested');
});
