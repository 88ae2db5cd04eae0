import { describe, expect, test, vi } from 'vitest';
import { sumOf } from '../../core/sum.ts';
import { VarveError } from '../../core/errors.ts';
import { baseName } from '../../core/storage/locations.ts';
import type { ObjectStore } from '../../core/storage/store.ts';
import type { DataFile } from '../../core/table/layout.ts';
import { newDataFileLocation } from '../../core/table/names.ts';
import { commitRewrite } from '../../core/table/rewrite.ts';
import { checkSweepCutoff, Table } from '../../core/table/table.ts';
import { runUpkeep } from '../../core/table/upkeep/upkeep.ts';
import { DAY_MS, HOUR_MS, MINUTE_MS } from '../../core/units.ts';
import {
  append,
  appendNew,
  FIELDS,
  liveLocations,
  LOCATION,
  locationsOf,
  storedFile,
  tableWorld,
  trapCommit,
} from './world.ts';

const NOTHING = {
  manifestsMerged: 0,
  snapshotsExpired: 0,
  expiredFilesDeleted: 0,
  orphansDeleted: 0,
  bytesDeleted: 0,
  metadataFilesDeleted: 0,
  uploadsAborted: 0,
};

async function setUp(properties = {}) {
  const world = tableWorld();
  const table = await world.open({ properties });
  const wait = (ms: number) => void (world.clock.nowMs += ms);
  const exist = (...files: Pick<DataFile, 'location'>[]) =>
    Promise.all(files.map(async ({ location }) => (await world.store.stat(location)) !== undefined));
  return { world, table, wait, exist };
}

async function compact(table: Table) {
  const inputs = await table.liveFiles();
  const output = await storedFile(table, { rowCount: 10 * inputs.length });
  await commitRewrite(table, { inputs, outputs: [output], sequenceNumber: table.currentSnapshot!.sequenceNumber });
  return output;
}

describe('expiry', () => {
  test('frees replaced files an hour after the last snapshot that listed them, and then has nothing to do', async () => {
    const { world, table, wait, exist } = await setUp();
    const inputs = [await appendNew(table), await appendNew(table)];
    const output = await compact(table);
    wait(5 * DAY_MS - HOUR_MS);
    expect(await runUpkeep(table)).toEqual(NOTHING);
    wait(2 * HOUR_MS);
    expect(await runUpkeep(table)).toEqual({ ...NOTHING, snapshotsExpired: 2 });
    wait(59 * MINUTE_MS);
    expect(await runUpkeep(table)).toEqual(NOTHING);
    expect(await exist(...inputs)).toEqual([true, true]);
    wait(2 * MINUTE_MS);
    expect(await runUpkeep(table)).toMatchObject({ expiredFilesDeleted: 6, orphansDeleted: 0 });
    expect(await exist(...inputs, output)).toEqual([false, false, true]);
    expect(await liveLocations(await world.open())).toEqual([output.location]);

    const before = await world.names();
    wait(100 * DAY_MS);
    expect(await runUpkeep(table)).toEqual(NOTHING);
    expect(await world.names()).toEqual(before);
    expect(await world.names('metadata/_')).toEqual([]);
  });

  test("counts a snapshot's age from when it stopped being current", async () => {
    const { table, wait } = await setUp();
    await appendNew(table);
    wait(30 * DAY_MS);
    await appendNew(table);
    wait(DAY_MS);
    expect((await runUpkeep(table)).snapshotsExpired).toBe(0);
    expect((await runUpkeep(table, { keepHistoryMs: HOUR_MS })).snapshotsExpired).toBe(1);
    expect(table.properties['history.expire.max-snapshot-age-ms']).toBe('3600000');
    expect(table.state.metadata['snapshot-log']).toHaveLength(1);
  });

  test('keeps what tags, branches and the least count need', async () => {
    const { table, wait, exist } = await setUp({ 'history.expire.min-snapshots-to-keep': '2' });
    const files = [];
    for (let count = 0; count < 4; count++) files.push(await appendNew(table));
    await compact(table);
    await append(table);
    const ids = table.snapshots.map(({ id }) => id);
    await table.commit((draft) => {
      draft.apply({ action: 'set-snapshot-ref', 'ref-name': 'audit', type: 'tag', 'snapshot-id': ids[0] });
      draft.apply({
        action: 'set-snapshot-ref',
        'ref-name': 'b',
        type: 'branch',
        'snapshot-id': ids[2],
        'min-snapshots-to-keep': 1,
      });
    });
    for (const _ of [1, 2]) {
      wait(10 * DAY_MS);
      await runUpkeep(table);
    }
    expect(table.snapshots.map(({ id }) => ids.indexOf(id))).toEqual([0, 2, 4, 5]);
    expect(await exist(...files)).toEqual([true, true, true, false]);
  });

  test.each([
    ['another engine wrote', 'data/00000-0-spark.parquet', {}, false],
    ['lies outside the table', '../other/data/a.parquet', {}, true],
    ['lies outside its data folder', 'old/a.parquet', {}, true],
    ['may have been imported', 'data/a.parquet', { 'schema.name-mapping.default': '[]' }, true],
  ])('of a file that %s', async (_, path, properties, stays) => {
    const { table, wait, exist } = await setUp(properties);
    const file = await appendNew(table, { location: new URL(path, `${LOCATION}/`).href });
    await compact(table);
    for (const _round of [1, 2]) {
      wait(10 * DAY_MS);
      await runUpkeep(table);
    }
    expect(await exist(file)).toEqual([stays]);
  });

  test("happens in ordinary commits on others' tables only if their properties ask for it", async () => {
    const { table, wait } = await setUp();
    await table.commit((draft) => draft.removeProperties(Object.keys(draft.properties)));
    for (let day = 0; day < 70; day++) await append(table).then(() => wait(DAY_MS));
    expect(table.snapshots).toHaveLength(70);
    await table.commit((draft) => draft.setProperties({ 'history.expire.max-snapshot-age-ms': String(9.5 * DAY_MS) }));
    await append(table);
    expect(table.snapshots).toHaveLength(11);
  });

  test("keeps the proof of a rollback behind a pipeline's position until the position is set again", async () => {
    const { table, wait } = await setUp();
    const ingest = () =>
      table.commit((draft) => {
        const position = { snapshotId: String(draft.snapshotId), sequenceNumber: draft.sequenceNumber };
        draft.setProperties({ 'varve.position.clicks': JSON.stringify(position) });
        draft.addSnapshot({ operation: 'append' });
      });
    const keptLater = async () => {
      wait(10 * DAY_MS);
      await runUpkeep(table);
      return table.snapshots.map(({ sequenceNumber }) => sequenceNumber);
    };
    await Promise.all([ingest(), ingest(), ingest(), ingest()]);
    const back = { type: 'branch', 'snapshot-id': table.snapshots[1].id } as const;
    await table.commit((draft) => draft.apply({ action: 'set-snapshot-ref', 'ref-name': 'main', ...back }));
    await Promise.all([append(table), append(table)]);
    expect(await keptLater()).toEqual([2, 4, 5, 6]);
    await Promise.all([ingest(), append(table), append(table)]);
    expect(await keptLater()).toEqual([9]);
  });

  test('does not fail a writer that was frozen while it looked at a snapshot that is now gone', async () => {
    const { world, table, wait } = await setUp();
    const files = [await appendNew(table)];
    const writer = await world.open();
    await writer.commit(async (draft) => {
      if (draft.sequenceNumber === 2) {
        files.push(await appendNew(table));
        for (const _ of [1, 2]) await runUpkeep((wait(10 * DAY_MS), table));
      }
      draft.addSnapshot({ operation: 'append' });
    });
    expect(await liveLocations(writer)).toEqual(locationsOf(files));
  });

  test('and deleting are off with gc.enabled false', async () => {
    const { table, wait } = await setUp({ 'gc.enabled': 'false' });
    await Promise.all([append(table), append(table), storedFile(table)]);
    wait(10 * DAY_MS);
    expect(await runUpkeep(table)).toEqual(NOTHING);
  });
});

describe('a sweep', () => {
  test('shuts out a writer that was frozen between upload and commit', async () => {
    const { world, table, wait, exist } = await setUp();
    const { view, arm } = trapCommit(world.store);
    const writer = await world.open({ view });
    const file = await storedFile(writer);
    arm(async (create) => {
      wait(2 * DAY_MS);
      expect((await runUpkeep(table)).orphansDeleted).toBe(3);
      return create();
    });
    await expect(world.run(append(writer, file))).rejects.toMatchObject({ kind: 'fenced' });
    expect(await exist(file)).toEqual([false]);
    expect(await liveLocations(table)).toEqual([]);
    await appendNew(writer);
  });

  test('spares a file that is committed just before the cutoff is', async () => {
    const { world, table, wait, exist } = await setUp();
    const { view, arm } = trapCommit(world.store);
    const [late, orphan] = [await storedFile(table), await storedFile(table)];
    wait(2 * DAY_MS);
    const sweeper = await world.open({ view });
    arm((create) => append(table, late).then(create));
    await world.run(runUpkeep(sweeper));
    expect(await exist(late, orphan)).toEqual([true, false]);
  });

  test('makes a frozen commit of accepted files write its manifest again', async () => {
    const { world, table, wait } = await setUp();
    const { view, arm } = trapCommit(world.store);
    const writer = await world.open({ view });
    const added = [await storedFile(writer)];
    arm((create) => (wait(2 * DAY_MS), runUpkeep(table, { alsoLive: async () => locationsOf(added) }).then(create)));
    await world.run(writer.commit((draft) => draft.addSnapshot({ operation: 'append', added, alreadyAccepted: true })));
    expect(await liveLocations(await world.open())).toEqual(locationsOf(added));
  });

  test("spares other spellings of live files, young files, and files that are not provably this table's", async () => {
    const { world, table, wait, exist } = await setUp();
    const named = (layout: Parameters<typeof newDataFileLocation>[0]) => newDataFileLocation(layout, '', world.runtime);
    const kept = [
      await appendNew(table, { location: named(table.layout()).replace('s3:', 's3a:') }),
      await storedFile(table, { location: `${LOCATION}/data/somebody's.parquet` }),
      await storedFile(table, { location: named({ ...table.layout(), tableUuid: world.runtime.uuid() }) }),
    ];
    const orphan = await storedFile(table);
    wait(2 * HOUR_MS);
    kept.push(await storedFile(table));
    wait(23 * HOUR_MS);
    expect(await runUpkeep(table)).toEqual({ ...NOTHING, orphansDeleted: 1, bytesDeleted: 100 });
    expect(await exist(orphan, ...kept)).toEqual([false, true, true, true, true]);
  });

  test('keeps a side file for as long as a property or a kept snapshot names it', async () => {
    const { world, table, wait } = await setUp();
    const save = async (inHeader: boolean) => {
      const { result } = await table.commit(async (draft) => {
        const location = draft.newSideFileLocation('position');
        await table.store.put(location, Buffer.from('{}'));
        draft.setProperties({ ledger: JSON.stringify({ location }) });
        draft.addSnapshot({ operation: 'append', header: { ledger: inHeader ? location : undefined } });
        return baseName(location);
      });
      return result;
    };
    const [, inHeader, inProperty] = [await save(false), await save(true), await save(false)];
    wait(2 * DAY_MS);
    await runUpkeep(table);
    expect(await world.names('metadata/_varve-position-')).toEqual([inHeader, inProperty]);
  });

  test('of a second table commits its cutoff on the main one, and spares what is pending there', async () => {
    const { world, table, wait, exist } = await setUp();
    const rejects = await Table.openOrCreate({ location: `${LOCATION}_rejects` }, world, { fields: FIELDS });
    const [pending, orphan] = [await storedFile(rejects), await storedFile(rejects)];
    wait(2 * DAY_MS);
    await runUpkeep(rejects, { mainTable: table, alsoLive: async () => [pending.location] });
    expect(await exist(pending, orphan)).toEqual([true, false]);
    expect(() => checkSweepCutoff(table.state, [orphan])).toThrow('upkeep may have deleted it');
  });

  test('by a machine whose clock is years ahead does not shut writers out', async () => {
    const { world, table, wait } = await setUp();
    await storedFile(table);
    await runUpkeep(await world.open({ skewMs: 9000 * DAY_MS }));
    wait(1000);
    await appendNew(table);
    expect(await liveLocations(table)).toHaveLength(1);
  });

  test('does the rest, and says so, when it may not list uploads', async () => {
    const { world, table, wait } = await setUp();
    await storedFile(table);
    wait(2 * DAY_MS);
    const view = { ...world.store, abortUploads: () => Promise.reject(new VarveError('denied', 'no')) };
    const report = await runUpkeep(await world.open({ view }));
    expect(report).toMatchObject({
      orphansDeleted: 1,
      warning: expect.stringContaining('s3:ListBucketMultipartUploads'),
    });
  });

  test('deletes nothing when it cannot read all that is live', async () => {
    const { world, table, wait, exist } = await setUp();
    const file = await appendNew(table);
    await world.store.delete([(await table.manifests.listOf(table.currentSnapshot)).manifests[0].location]);
    wait(2 * DAY_MS);
    await expect(runUpkeep(await world.open())).rejects.toMatchObject({ kind: 'unreadable' });
    expect(await exist(file)).toEqual([true]);
  });
});

test('a dry run counts what a round does, and writes nothing', async () => {
  const { world, table, wait } = await setUp();
  for (let count = 0; count < 5; count++) await appendNew(table);
  await storedFile(table);
  world.store.upload(newDataFileLocation(table.layout(), '', world.runtime));
  const properties = { 'commit.manifest.min-count-to-merge': '3', 'write.metadata.previous-versions-max': '2' };
  await table.commit((draft) => draft.setProperties(properties));
  wait(6 * DAY_MS);
  const running = world.store.upload(newDataFileLocation(table.layout(), '', world.runtime));

  const refuse = () => Promise.reject(new Error('a dry run wrote'));
  const readOnly: ObjectStore = { ...world.store, put: refuse, create: refuse, delete: refuse };
  const reader = await Table.open({ location: LOCATION }, { runtime: { ...world.runtime, store: () => readOnly } });
  const report = {
    ...NOTHING,
    manifestsMerged: 5,
    snapshotsExpired: 4,
    orphansDeleted: 1,
    bytesDeleted: 100,
    metadataFilesDeleted: 4,
    uploadsAborted: 1,
  };
  expect(await runUpkeep(reader, { dryRun: true })).toEqual(report);
  expect(await runUpkeep(table)).toEqual(report);
  expect(await liveLocations(table)).toHaveLength(5);
  await running.finish();
});

test('a table that only gets appends keeps its metadata bounded, and upkeep later frees the rest', async () => {
  const { world, table, wait } = await setUp();
  const peaks = Array.from({ length: 5 }, () => ({ metadataBytes: 0, manifests: 0, versions: 0 }));
  // What a commit writes stands in for its time.
  const writtenBytes = peaks.map(() => 0);
  const writes = [vi.spyOn(world.store, 'put'), vi.spyOn(world.store, 'create')];
  for (let commit = 0; commit < 5000; commit++) {
    await appendNew(table);
    for (const write of writes) {
      writtenBytes[Math.floor(commit / 1000)] += sumOf(write.mock.calls, ([, bytes]) => bytes.length);
      write.mockClear();
    }
    wait(HOUR_MS);
    if (commit % 7 !== 0) continue;
    const versions = await Array.fromAsync(world.store.list(`${LOCATION}/metadata/v`));
    const peak = peaks[Math.floor(commit / 1000)];
    peak.versions = Math.max(peak.versions, versions.length);
    peak.metadataBytes = Math.max(peak.metadataBytes, ...versions.map(({ sizeBytes }) => sizeBytes));
    peak.manifests = Math.max(peak.manifests, (await table.manifests.listOf(table.currentSnapshot)).manifests.length);
  }
  expect(peaks[4].metadataBytes).toBeLessThan(peaks[0].metadataBytes * 1.05);
  expect(writtenBytes[4]).toBeLessThan(writtenBytes[1] * 1.05);
  expect(peaks[4].manifests).toBeLessThanOrEqual(101);
  expect(peaks[4].versions).toBeLessThanOrEqual(112);
  expect(table.snapshots.length).toBeGreaterThanOrEqual(5 * 24);

  await runUpkeep(table);
  wait(2 * HOUR_MS);
  await runUpkeep(table);
  expect((await world.names('metadata/')).length).toBeLessThan(600);
  expect(await world.names('data/')).toHaveLength(5000);
  const reader = await world.open();
  expect(await liveLocations(reader)).toHaveLength(5000);
  expect((await reader.liveFiles(reader.snapshots[0])).length).toBeGreaterThan(4800);
});

test('frequent commits never leave more snapshots than the cap', async () => {
  expect((await setUp()).table.properties['varve.history.max-snapshots']).toBe('2000');
  const { table } = await setUp({ 'varve.history.max-snapshots': '120' });
  const counts = [];
  for (let commit = 0; commit < 300; commit++) counts.push((await append(table)).state.snapshots.length);
  expect([Math.min(...counts.slice(120)), Math.max(...counts)]).toEqual([70, 120]);
});
