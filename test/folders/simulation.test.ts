import { expect, test } from 'vitest';
import { REWRITE_MODULE_URL } from '../../connectors/compaction/execute/rewrite.ts';
import { rowsOf } from '../../core/columns/values.ts';
import { ParquetReader } from '../../core/parquet/read/file-reader.ts';
import { DataFileReader } from '../../core/table/data-file-reader.ts';
import { readPosition } from '../../sinks/iceberg/stored-position.ts';
import { preload } from '../simulation/machine.ts';
import { World } from '../simulation/world.ts';

await preload(REWRITE_MODULE_URL);

const PATH = 's3://lake/events';
const HOUR_MS = 3_600_000;
const EVERY_FEW_SECONDS = { schedule: '*/4 * * * * *', max_depth: 1, quiet_after: '1s' };

/** A world whose pipeline writes a plain folder, seen as a reader that lists files sees it. */
class FolderWorld extends World {
  private readonly idsByFile = new Map<string, string[]>();
  private readonly everVisible = new Set<string>();
  private wasVisible = new Set<string>();
  private idsSeen = new Set<string>();

  constructor(seed: number, partitionCount: number, sink = {}, compaction?: object) {
    super(seed, partitionCount);
    this.settings = { sink: { type: 'parquet', ...sink }, compaction };
  }

  async list(ending = '.parquet') {
    const all = await Array.fromAsync(this.store.list(`${PATH}/`), ({ location }) => location);
    return all.filter((location) => location.endsWith(ending)).sort();
  }

  async visibleIds() {
    const ids = [];
    for (const location of await this.list()) {
      if (!this.idsByFile.has(location)) {
        const batches = await Array.fromAsync((await ParquetReader.open(this.store, location)).read());
        this.idsByFile.set(
          location,
          batches.flatMap(rowsOf).map((row: any) => row.id),
        );
      }
      ids.push(...this.idsByFile.get(location)!);
    }
    return ids.sort();
  }

  async committedIds() {
    const table = await this.table(`${PATH}/_varve`);
    const { position } = table ? await readPosition(table, table.properties, 'events') : { position: new Map() };
    return this.idsBelow((id) => position.get(id)?.next ?? 0);
  }

  idsBelow(endOf: (partition: string) => number = () => Infinity) {
    const idsOf = (id: string, slots: any[]) =>
      slots.slice(0, endOf(id)).flatMap((slot, offset) => (slot?.endsWith('}') ? `${id}@${offset}` : []));
    return [...this.broker.partitions].flatMap(([id, { slots }]) => idsOf(id, slots)).sort();
  }

  /** No row shows before its commit or vanishes afterwards, and no file comes back. Returns the rows that show twice. */
  async checkFolder() {
    const files = await this.list();
    const isSame = files.length === this.wasVisible.size && files.every((file) => this.wasVisible.has(file));
    const ids = await this.visibleIds();
    const distinct = new Set(ids);
    if (!isSame) {
      expect(files.filter((file) => this.everVisible.has(file) && !this.wasVisible.has(file))).toEqual([]);
      expect([...distinct.difference(new Set(await this.committedIds()))]).toEqual([]);
      expect([...this.idsSeen.difference(distinct)]).toEqual([]);
    }
    for (const file of files) this.everVisible.add(file);
    [this.wasVisible, this.idsSeen] = [new Set(files), distinct];
    return ids.length - distinct.size;
  }

  /** Checks the folder after every event that changes it. */
  async watch(ms: number, onCheck: (doubled: number) => void) {
    let isChanged = false;
    const { copy, delete: remove } = this.store;
    this.store.copy = (...args) => ((isChanged = true), copy(...args));
    this.store.delete = (...args) => ((isChanged = true), remove(...args));
    let isOver = false;
    this.clock.after(ms, () => (isOver = true));
    for (;;) {
      await this.clock.step();
      if (isChanged || isOver) onCheck(await this.checkFolder());
      isChanged = false;
      if (isOver) break;
    }
    Object.assign(this.store, { copy, delete: remove });
  }

  /** Resolves just before the machine's first matching copy, which waits for `go`. */
  holdCopy(machine: any, matches: (from: string, to: string) => boolean) {
    const [reached, go] = [Promise.withResolvers<string>(), Promise.withResolvers<void>()];
    const { copy } = machine.store;
    machine.store.copy = async (from: string, to: string) => {
      if (matches(from, to)) {
        reached.resolve(to);
        await go.promise;
      }
      return copy(from, to);
    };
    return { reached: reached.promise, go: go.resolve };
  }
}

test('a replica that thaws late does not bring back a file that compaction has removed', async () => {
  const world = new FolderWorld(1, 1, { partition_by: [] }, EVERY_FEW_SECONDS);
  const machine = world.newMachine();
  const { reached, go } = world.holdCopy(machine, (from) => from.endsWith('.staged'));
  world.produce('events/0', 5);
  await world.start({ machine });
  const file = await world.clock.until(reached);
  machine.freeze();

  // Until someone shows it, the table's own readers find the file where it is staged.
  const table = (await world.table(`${PATH}/_varve`))!;
  const [live] = await table.liveFiles();
  expect(await world.list()).toEqual([]);
  expect((await DataFileReader.open({ store: table.store, specs: table.state.specs }, live.file)).file.rowCount).toBe(
    5,
  );

  world.produce('events/0', 5);
  await world.start();
  await world.clock.pass(60_000);
  expect(await world.list()).not.toContain(file);
  expect(await world.list('.retired')).toHaveLength(2);
  go();
  machine.thaw();
  await world.watch(20_000, (doubled) => expect(doubled).toBe(0));
  expect(await world.visibleIds()).toEqual(world.idsBelow());
});

test('upkeep removes a file that a slow copy brought back, and in time all hidden files', async () => {
  const world = new FolderWorld(1, 1, { partition_by: [] });
  for (let run = 0; run < 2; run++) {
    world.produce('events/0', 3);
    await world.runToEnd();
  }
  const [first] = await world.list();
  const bytes = (await world.store.read(first))!;
  const replica = await world.start({ settings: { ...world.settings, compaction: EVERY_FEW_SECONDS } });
  await world.clock.pass(20_000);
  await world.clock.until(replica.stop());
  await world.store.put(first, bytes);
  await world.store.put(`${PATH}/someone-elses.csv`, bytes);
  const abandoned = first.replace(PATH, `${PATH}/_varve/data`).replace(/.\.parquet$/, 'x.staged');
  await world.store.put(abandoned, bytes);

  for (const hours of [0, 6 * 24, 2]) {
    world.clock.nowMs += hours * HOUR_MS;
    const upkeep = await world.start();
    await world.clock.pass(3000);
    await world.clock.until(upkeep.stop());
    await world.operate(async (pipeline, { runtime }) => {
      const context = { pipelineName: 'events', folder: '/', runtime, emit() {} };
      const sink = await pipeline.sink.definition.open(pipeline.sink.options, context);
      await (await sink.tables())[0].runUpkeep({});
    });
    expect(await world.visibleIds()).toEqual(world.idsBelow());
  }
  expect(await Array.fromAsync(world.store.list(`${PATH}/_varve/data/`))).toEqual([]);
  expect(await world.list('.csv')).toHaveLength(1);
});

test('a service leaves the files alone unless it is given a schedule', async () => {
  const world = new FolderWorld(1, 1, { partition_by: [], commit_every: '1m' }, { max_depth: 1, quiet_after: '1s' });
  world.clock.nowMs += 12 * 60_000;
  await world.start();
  for (let minute = 0; minute < 4; minute++) {
    world.produce('events/0', 3);
    await world.clock.pass(60_000);
  }
  expect(world.events.filter(({ type }) => type === 'roundEnded')).toEqual([]);
  expect((await world.list()).length).toBeGreaterThan(2);
});

test('_SUCCESS waits until an hour is over, its allowance has passed, and every partition has caught up', async () => {
  const sink = { partition_by: ['hour(ts)', 'bucket(2, id)'], success_after: '1m' };
  const world = new FolderWorld(1, 2, sink);
  const markers = async () => (await world.list('_SUCCESS')).map((location) => location.slice(PATH.length + 1));
  const produce = (id: string, extra = {}) => world.produce(id, 2, () => ({ ts: world.clock.nowMs, ...extra }));
  world.clock.nowMs += HOUR_MS - 20_000;
  const inFirstHour = { ts: world.clock.nowMs };
  produce('events/0');
  produce('events/0', { ts: null });
  await world.start();
  await world.clock.pass(70_000);
  expect(await markers()).toEqual([]);

  const slow = world.broker.partitions.get('events/1')!;
  slow.isStalled = true;
  produce('events/1', inFirstHour);
  produce('events/0');
  await world.clock.pass(40_000);
  expect(await markers()).toEqual([]);

  slow.isStalled = false;
  while ((await markers()).length === 0) await world.clock.step();
  expect(await world.visibleIds()).toEqual(world.idsBelow());
  expect(await markers()).toEqual(['day=2026-01-01/hour=00/_SUCCESS']);

  // A quiet topic makes no commits, and a backfill makes folders that are over already.
  world.clock.nowMs += HOUR_MS;
  produce('events/0', { ts: Date.UTC(2020, 1, 29, 23) });
  await world.clock.pass(30_000);
  expect(await markers()).toEqual(
    ['2020-02-29/hour=23', '2026-01-01/hour=00', '2026-01-01/hour=01'].map((name) => `day=${name}/_SUCCESS`),
  );
});
