import { describe, expect, test } from 'vitest';
import { VarveError } from '../../core/errors.ts';
import type { ObjectStore } from '../../core/storage/store.ts';
import { reconcileFields } from '../../core/table/schema.ts';
import { Table } from '../../core/table/table.ts';
import { withFaults } from '../support/stores.ts';
import {
  append,
  appendNew,
  count,
  FIELDS,
  liveLocations,
  LOCATION,
  locationsOf,
  storedFile,
  tableWorld,
  trapCommit,
} from './world.ts';

const timeout = () => new VarveError('unavailable', 'timed out');
const FEW_VERSIONS = { 'write.metadata.previous-versions-max': '2' };

describe('a commit', () => {
  test('publishes files, properties and a snapshot whose id the operation knew', async () => {
    const world = tableWorld();
    const table = await world.open();
    const file = await storedFile(table);
    const { result } = await table.commit((draft) => {
      draft.setProperties({ position: `${draft.snapshotId} ${draft.sequenceNumber}` });
      draft.addSnapshot({
        operation: 'append',
        added: [file],
        summary: { ranges: '0-9' },
        header: { 'varve.at': '10', once: 'x' },
      });
      return draft.snapshotId;
    });
    const reader = await Table.open({ location: `${LOCATION}/` }, world);
    expect(reader.properties.position).toBe(`${result} 1`);
    expect(reader.currentSnapshot).toMatchObject({ id: result, summary: { ranges: '0-9', 'total-records': '10' } });
    expect(await reader.liveFiles()).toEqual([
      { file, sequenceNumber: 1, fileSequenceNumber: 1, snapshotId: result, deletes: [] },
    ]);
    expect(await world.hint()).toBe('2');

    await append(table);
    await reader.refresh();
    const [header, before] = await Promise.all([...reader.ancestors()].map((snapshot) => reader.headerOf(snapshot)));
    expect([header['varve.at'], header.once, before.once]).toEqual(['10', undefined, 'x']);
  });

  test("passes a pipeline's watermark on, unless it is itself a pipeline's", async () => {
    const table = await tableWorld().open();
    for (const summary of [{ 'varve.pipeline': 'a', 'varve.watermark': 'noon' }, {}, { 'varve.pipeline': 'a' }]) {
      await table.commit((draft) => draft.addSnapshot({ operation: 'append', summary }));
    }
    expect(table.snapshots.map(({ summary }) => summary['varve.watermark'])).toEqual(['noon', 'noon', undefined]);
  });

  test('writes nothing when the operation throws or changes nothing', async () => {
    const world = tableWorld();
    const table = await world.open({ properties: { a: '1' } });
    const before = await world.names();
    const unchanged = await table.commit((draft) => {
      draft.setProperties({ a: '1' });
      draft.removeProperties(['b']);
      draft.setSchema([...draft.layout().fields]);
    });
    expect(unchanged.changed).toBe(false);
    const fenced = table.commit((draft) => {
      draft.setProperties({ a: '2' });
      throw new VarveError('fenced', 'moved');
    });
    await expect(fenced).rejects.toMatchObject({ kind: 'fenced' });
    expect(await world.names()).toEqual(before);
    expect((await count(table)).changed).toBe(true);
  });

  test('takes seven requests, and waits its turn behind others through the same table', async () => {
    const world = tableWorld();
    const calls: string[] = [];
    const counted = ([name, method]) => [name, (...args) => (calls.push(name), method(...args))];
    const view = Object.fromEntries(Object.entries(world.store).map(counted)) as ObjectStore;
    const table = await world.open({ view });
    const files = [await storedFile(table), await storedFile(table), await storedFile(table)];
    calls.length = 0;
    await Promise.all(files.map((file) => append(table, file)));
    expect(calls).toEqual(files.flatMap(() => ['list', 'put', 'put', 'create', 'list', 'put', 'list']));
  });

  test('that loses a race runs again, and keeps the manifest that it wrote', async () => {
    const world = tableWorld();
    const { view, arm } = trapCommit(world.store);
    const [table, rival] = [await world.open({ view }), await world.open()];
    arm((create) => append(rival).then(create));
    await world.run(appendNew(table));
    expect(await table.liveFiles()).toMatchObject([{ sequenceNumber: 2 }]);
    expect(await world.names('metadata/manifests/m-')).toHaveLength(1);
  });

  test('refuses a file with a column that has been dropped', async () => {
    const table = await tableWorld().open();
    const file = await storedFile(table);
    await table.commit((draft) => draft.setSchema(draft.layout().fields.slice(1)));
    await table.commit((draft) =>
      draft.setSchema(reconcileFields(draft.layout().fields, FIELDS, draft.base.lastColumnId).fields),
    );
    expect(table.layout().fields.map(({ id }) => id)).toEqual([2, 3]);
    await expect(append(table, file)).rejects.toMatchObject({ kind: 'fenced' });
  });

  test('never stamps a time before the last one, whatever the clock says', async () => {
    const world = tableWorld();
    const [table, slow] = [await world.open(), await world.open({ skewMs: -3_600_000 })];
    await append(table);
    await append(slow);
    const [first, second] = slow.snapshots;
    expect(second.timestampMs).toBe(first.timestampMs + 1);
  });

  test('keeps every digit of ids, and fields that it does not know', async () => {
    const world = tableWorld();
    const first = await world.open();
    await appendNew(first);
    const extra =
      '"future":{"big":123456789012345678901234567890,"list":[0.10,1e400]},"statistics":[{"snapshot-id":9007199254740993,"statistics-path":"s"}],';
    const text = (await world.readText(`${LOCATION}/metadata/v2.metadata.json`))
      .replaceAll(String(first.currentSnapshot!.id), '9007199254740993')
      .replace(
        '"refs":{',
        `${extra}"refs":{"audit":{"snapshot-id":9007199254740993,"type":"tag","max-ref-age-ms":9223372036854775807},`,
      )
      .replace('"name":"shop"', '"name":"shop","doc":"Where"');
    await world.store.put(`${LOCATION}/metadata/v3.metadata.json`, Buffer.from(text));

    const table = await world.open();
    await table.commit((draft) => {
      const wanted = [{ name: 'more', type: { kind: 'string' }, required: false }] as const;
      draft.setSchema(reconcileFields(draft.layout().fields, wanted, draft.base.lastColumnId).fields);
      draft.addSnapshot({ operation: 'append' });
    });
    const written = await world.readText(`${LOCATION}/metadata/v4.metadata.json`);
    expect(written).toContain('"parent-snapshot-id":9007199254740993,');
    expect(written).toContain(
      '"audit":{"snapshot-id":9007199254740993,"type":"tag","max-ref-age-ms":9223372036854775807}',
    );
    expect(written).toContain(extra);
    expect(written.match(/"doc":"Where"/g)).toHaveLength(2);
  });
});

describe.each(['an append', 'a change of properties'])('%s whose outcome is unknown', (kind) => {
  async function setUp(properties = {}) {
    const world = tableWorld();
    const { view, arm } = trapCommit(world.store);
    const [table, rival] = [await world.open({ view, properties }), await world.open()];
    const commit = () => world.run<unknown>(kind === 'an append' ? appendNew(table) : count(table));
    const timesApplied = async () => (await liveLocations(rival)).length + Number(rival.properties.count ?? 0);
    const others = async (times: number) => {
      for (let done = 0; done < times; done++) await append(rival);
    };
    return { world, arm, rival, commit, timesApplied, others };
  }

  test.each([
    ['is lost', () => Promise.reject(timeout())],
    ['says that the version exists', async () => 'exists' as const],
  ])('is applied once when it lands and the reply %s', async (_, reply) => {
    const { world, arm, commit, timesApplied } = await setUp();
    arm((create) => create().then(reply));
    await commit();
    expect(await timesApplied()).toBe(1);
    expect(await world.hint()).toBe('2');
    expect(await world.names('data/')).toHaveLength(kind === 'an append' ? 1 : 0);
  });

  test.each([1, 5000])('is applied once when it times out and lands %i ms later', async (lateMs) => {
    const { world, arm, commit, timesApplied } = await setUp();
    arm((create) => (world.clock.after(lateMs, create), Promise.reject(timeout())));
    await commit();
    await world.clock.pass(10_000);
    expect(await timesApplied()).toBe(1);
  });

  test('is not fooled by making a version that was deleted as old', async () => {
    const { world, arm, commit, timesApplied, others } = await setUp(FEW_VERSIONS);
    const outcomes: string[] = [];
    arm(async (create) => (await others(30), outcomes.push(await create()), outcomes[0] as 'created'));
    await commit();
    expect(outcomes).toEqual(['created']);
    expect(await timesApplied()).toBe(1);
    expect(await world.hint()).toBe('32');
  });

  test('is recognised after its version was built on and deleted', async () => {
    const { arm, commit, timesApplied, others } = await setUp(FEW_VERSIONS);
    arm(async (create) => (await create(), await others(30), Promise.reject(timeout())));
    await commit();
    expect(await timesApplied()).toBe(1);
  });

  test('says so, and is not applied again, when the table has forgotten that time', async () => {
    const { arm, rival, commit, timesApplied, others } = await setUp({ 'varve.history.max-snapshots': '4' });
    arm(async (create) => {
      await create();
      await others(20);
      for (let done = 0; done < 20; done++) await rival.commit((draft) => draft.setProperties({ other: String(done) }));
      throw timeout();
    });
    await expect(commit()).rejects.toMatchObject({
      kind: 'unavailable',
      message: expect.stringContaining('cannot tell'),
    });
    expect(await timesApplied()).toBe(1);
  });
});

test.each([1, 2, 3, 4, 5, 6])('racing writers on a faulty store each commit exactly once (seed %i)', async (seed) => {
  const world = tableWorld(seed);
  const faults = { failBefore: 0.03, loseReply: 0.05, landLate: 0.05, replyLate: 0.01, latencyMs: 40 };
  const view = withFaults(world.store, world.runtime, faults);
  const properties = { ...FEW_VERSIONS, 'commit.manifest.min-count-to-merge': '5' };
  const write = async () => {
    const table = await world.open({ view, properties });
    const files = [];
    for (let round = 0; round < 10; round++) {
      files.push(await storedFile(table, {}, world.store));
      await append(table, files.at(-1)!);
      if (round % 5 === 0) await count(table);
    }
    return files;
  };
  const files = (await world.run(Promise.all(Array.from({ length: 6 }, write)))).flat();
  await world.clock.pass(10_000);
  const table = await world.open();
  expect(Math.min(...Object.values(view.injected))).toBeGreaterThan(0);
  expect(await liveLocations(table)).toEqual(locationsOf(files));
  expect(table.properties.count).toBe('12');
  expect(table.currentSnapshot!.summary['total-data-files']).toBe('60');
  expect(await world.hint()).toBe('73');
});

test('no writer starves when sixteen want more commits than the table can take', async () => {
  const world = tableWorld();
  const view = withFaults(world.store, world.runtime, { latencyMs: 60 });
  const endMs = world.clock.nowMs + 30_000;
  const write = async () => {
    const table = await world.open({ view });
    let commits = 0;
    for (; world.clock.nowMs < endMs; commits++) await Promise.all([append(table), world.clock.sleep(1000)]);
    return commits;
  };
  const commits = await world.run(Promise.all(Array.from({ length: 16 }, write)));
  expect(Math.max(...commits)).toBeLessThan(30);
  expect(Math.min(...commits)).toBeGreaterThan(Math.max(...commits) / 4);
});

describe('a table with no catalog server', () => {
  test.each(['always', 'in a race'])('is not written on a store that ignores conditions %s', async (when) => {
    const world = tableWorld();
    const view: ObjectStore = {
      ...world.store,
      async create(location, bytes) {
        if (when === 'in a race' && (await world.store.stat(location))) return 'exists';
        await world.store.put(location, bytes);
        return 'created';
      },
    };
    const refusal = { kind: 'config', message: expect.stringContaining('ignores conditional writes') };
    await expect(world.open({ view })).rejects.toMatchObject(refusal);
    expect(await world.names()).toEqual([]);

    await world.open();
    const existing = await Table.open({ location: LOCATION }, { runtime: { ...world.runtime, store: () => view } });
    await expect(count(existing)).rejects.toMatchObject(refusal);
    expect(await world.names()).toEqual(['v1.metadata.json', 'version-hint.text']);
  });

  test('is created once by writers that race', async () => {
    const world = tableWorld();
    const view = withFaults(world.store, world.runtime, { latencyMs: 10 });
    const tables = await world.run(Promise.all([1, 2, 3, 4].map(() => world.open({ view }))));
    expect(new Set(tables.map(({ state }) => state.uuid)).size).toBe(1);
    expect(tables[0].state.createdByVarve).toBe(true);
  });

  test('never trusts the version hint, and a writer repairs it', async () => {
    const world = tableWorld();
    const table = await world.open();
    for (let done = 0; done < 10; done++) await count(table);
    await world.store.put(`${LOCATION}/metadata/version-hint.text`, Buffer.from('9\n'));
    expect((await Table.open({ location: LOCATION }, world)).properties.count).toBe('10');
    expect(await world.hint()).toBe('9\n');
    await world.open();
    expect(await world.hint()).toBe('11');
  });

  test('has the right hint after a slow writer has moved it back', async () => {
    const world = tableWorld();
    const rival = await world.open();
    const put: ObjectStore['put'] = async (location, bytes) => {
      if (String(bytes) === '2') await count(rival);
      await world.store.put(location, bytes);
    };
    await count(await world.open({ view: { ...world.store, put } }));
    expect(await world.hint()).toBe('3');
  });

  test('stops its writer when it is deleted and made again', async () => {
    const world = tableWorld();
    const table = await world.open();
    await world.store.delete([`${LOCATION}/metadata/v1.metadata.json`]);
    await expect(count(table)).rejects.toThrow('was deleted');
    await world.clock.pass(1000);
    await world.open();
    await expect(count(table)).rejects.toThrow('was replaced');
  });

  test("can be read but not written as a copy, which names the original's files", async () => {
    const world = tableWorld();
    await world.open();
    await world.store.put(
      's3://lake/copy/metadata/v1.metadata.json',
      (await world.store.read(`${LOCATION}/metadata/v1.metadata.json`))!,
    );
    const copy = await Table.open({ location: 's3://lake/copy' }, world);
    await expect(appendNew(copy, { location: 's3://lake/copy/data/a' })).rejects.toMatchObject({
      kind: 'config',
      fix: expect.stringContaining(LOCATION),
    });
    expect(await world.names()).toEqual(['v1.metadata.json', 'version-hint.text']);
  });

  test("is not created over a catalog's table", async () => {
    const world = tableWorld();
    await world.store.put(`${LOCATION}/metadata/00003-5e1c.metadata.json`, Buffer.from('{}'));
    await expect(world.open()).rejects.toThrow('belongs to a catalog');
  });

  test.each([
    ['{"format-version":3}', 'is Iceberg version 3'],
    ['{"format-version":2}', 'has no "table-uuid"'],
    ['{"format-ver', 'is not valid JSON'],
  ])('stops at the metadata %s', async (text, cause) => {
    const world = tableWorld();
    const table = await world.open();
    await world.store.put(`${LOCATION}/metadata/v2.metadata.json`, Buffer.from(text));
    await expect(count(table)).rejects.toMatchObject({ kind: 'unreadable', message: expect.stringContaining(cause) });
  });
});
