import assert from 'node:assert/strict';
import { builtInComponents } from '../../components.ts';
import { rowsOf } from '../../core/columns/values.ts';
import { loadPipeline } from '../../core/config/load.ts';
import { entryOf } from '../../core/config/registry.ts';
import { VarveError } from '../../core/errors.ts';
import type { PipelineEvent } from '../../core/pipeline/events.ts';
import type { Pipeline } from '../../core/pipeline/pipeline.ts';
import { runPipeline } from '../../core/pipeline/run.ts';
import { DataFileReader } from '../../core/table/data-file-reader.ts';
import { Table } from '../../core/table/table.ts';
import { readDebts } from '../../sinks/iceberg/pending.ts';
import { readPosition } from '../../sinks/iceberg/stored-position.ts';
import { seededRandom } from '../support/random.ts';
import { memoryStore, type Faults } from '../support/stores.ts';
import { SimulatedBroker } from './broker.ts';
import { SimulatedClock } from './clock.ts';
import { Machine } from './machine.ts';

export const TABLE = 's3://lake/events';
const DAY_MS = 86_400_000;
/** By their files. Loading one costs as much as several commits. */
const PIPELINES = new Map<string, Pipeline>();

/** The real engine and sink, on a simulated clock, broker and store. The same seed gives the same run. */
export class World {
  readonly clock = new SimulatedClock();
  readonly dice;
  readonly broker: SimulatedBroker;
  readonly store = memoryStore({ now: () => this.clock.nowMs });
  readonly faults: Faults = { latencyMs: 20 };
  readonly events: PipelineEvent[] = [];
  readonly machines: Machine[] = [];
  /** What each pipeline file says, on top of the defaults below. */
  settings: any = {};
  private readonly observer: Machine;
  private readonly rowsByFile = new Map<string, any[]>();
  private lastOffsets = new Map<string, number>();

  constructor(seed: number, partitionCount = 1) {
    this.dice = seededRandom(seed);
    this.broker = new SimulatedBroker(this.clock, this.dice.random);
    this.observer = new Machine(this.clock, seededRandom(0).random, this.store, {});
    for (let index = 0; index < partitionCount; index++) this.broker.addPartition(`events/${index}`);
  }

  /** Each record's id is its place, so that the table can be checked against the log. */
  produce(partition: string, count: number, extra: (offset: number) => object = () => ({})): void {
    const first = this.broker.partitions.get(partition)!.slots.length;
    for (let offset = first; offset < first + count; offset++) {
      const ts = this.clock.nowMs - (offset % 2) * DAY_MS;
      this.broker.append(partition, JSON.stringify({ id: `${partition}@${offset}`, ts, ...extra(offset) }));
    }
  }

  async pipelineOn(machine: Machine, settings = this.settings, { group = true } = {}) {
    const place = settings.sink?.type === 'parquet' ? { path: TABLE } : { table: TABLE };
    const file = {
      name: 'events',
      schema: { id: 'string', ts: 'timestamp(ms)' },
      compaction: { schedule: 'off' },
      limits: { threads: 2, spill_dir: '/spill' },
      ...settings,
      source: { type: 'simulated', ...settings.source },
      sink: { ...place, partition_by: ['day(ts)'], sort_by: ['ts'], commit_every: '2s', ...settings.sink },
    };
    const definition = this.broker.sourceFor(machine, { group });
    const key = JSON.stringify(file);
    const pipeline =
      PIPELINES.get(key) ?? (await loadPipeline(file, { components: [...builtInComponents, entryOf(definition)] }));
    PIPELINES.set(key, pipeline);
    return { ...pipeline, source: { ...pipeline.source, definition } } as Pipeline;
  }

  newMachine({ faults = this.faults, skewMs = 0 } = {}): Machine {
    const machine = new Machine(this.clock, this.dice.random, this.store, faults, skewMs);
    this.machines.push(machine);
    return machine;
  }

  /** Starts a replica. */
  async start({ untilEnd = false, group = true, settings = this.settings, machine = this.newMachine() } = {}) {
    const stopping = new AbortController();
    const pipeline = await this.pipelineOn(machine, settings, { group });
    const emit = (event: PipelineEvent) => void this.events.push(event);
    const done = runPipeline(pipeline, {
      runtime: machine.runtime,
      emit,
      signal: stopping.signal,
      untilEnd,
      inProcess: true,
    });
    const replica = { machine, done, hasEnded: false, error: undefined as any, stop: () => (stopping.abort(), done) };
    void done.catch((error) => (replica.error = error)).then(() => (replica.hasEnded = true));
    return replica;
  }

  async runToEnd(settings = this.settings) {
    return this.clock.until((await this.start({ untilEnd: true, settings })).done);
  }

  /** Runs something that an operator would, such as a change of position. */
  async operate<T>(action: (pipeline: any, options: any) => Promise<T>, settings = this.settings): Promise<T> {
    const machine = this.newMachine({ faults: {} });
    return this.clock.until(action(await this.pipelineOn(machine, settings), { runtime: machine.runtime }));
  }

  outage(): VarveError {
    return new VarveError('unavailable', 'injected: 503');
  }

  table(location = TABLE): Promise<Table | undefined> {
    return Table.find({ location }, { runtime: this.observer.runtime });
  }

  async rows(location = TABLE): Promise<any[]> {
    const table = await this.table(location);
    return table
      ? this.rowsIn(
          table,
          (await table.liveFiles()).map(({ file }) => file),
        )
      : [];
  }

  async offsets(name = this.settings.name ?? 'events'): Promise<Map<string, number>> {
    const table = await this.table();
    const { position } = table ? await readPosition(table, table.properties, name) : { position: new Map() };
    return new Map(Array.from(position, ([id, { next }]) => [id, next]));
  }

  /**
   * The promise itself: every record below the position is in exactly one table or owed to one, nothing else is, and
   * the position never falls. It takes no simulated time, so it sees one instant.
   */
  async checkExact({ from = new Map<string, number>(), owing = true } = {}): Promise<void> {
    const main = await this.table();
    if (!main) return;
    const offsets = await this.offsets();
    for (const [id, next] of this.lastOffsets) assert.ok(offsets.get(id)! >= next, `${id} fell from ${next}`);
    this.lastOffsets = offsets;

    const found = (await this.rows()).map((row) => row.id);
    const debts = await readDebts(main, main.state);
    for (const location of await this.sideTables()) {
      const table = (await this.table(location))!;
      const applied = Number(table.properties[`varve.applied.${main.state.uuid}`] ?? 0);
      const owed = debts.filter((debt) => debt.address === location && debt.sequenceNumber > applied);
      assert.ok(owing || owed.length === 0, `${location} is still owed files`);
      const rows = [
        ...(await this.rows(location)),
        ...(await this.rowsIn(
          table,
          owed.flatMap((debt) => debt.files),
        )),
      ];
      found.push(...rows.map((row) => row.id ?? `${row.split}@${row.offset}`));
    }
    const expected = [...offsets].flatMap(([id, next]) =>
      this.broker.partitions.get(id)!.slots.flatMap((slot, offset) => {
        return typeof slot === 'string' && offset >= (from.get(id) ?? 0) && offset < next ? `${id}@${offset}` : [];
      }),
    );
    assert.deepEqual(found.sort(), expected.sort());
  }

  async isDrained(): Promise<boolean> {
    const offsets = await this.offsets();
    return [...this.broker.partitions].every(([id, { slots }]) => offsets.get(id) === slots.length);
  }

  /** Passes time until every record is stored, and checks the tables. */
  async drain(options?: Parameters<World['checkExact']>[0], limitMs = 120_000): Promise<void> {
    for (const deadline = this.clock.nowMs + limitMs; !(await this.isDrained()); await this.clock.pass(500)) {
      assert.ok(this.clock.nowMs < deadline, 'the pipeline did not catch up');
    }
    await this.checkExact(options);
  }

  private async sideTables(): Promise<string[]> {
    const objects = await Array.fromAsync(this.store.list(`${TABLE}_`));
    return [
      ...new Set(objects.flatMap(({ location }) => /^(.*)\/metadata\/v\d+\.metadata\.json$/.exec(location)?.[1] ?? [])),
    ];
  }

  private async rowsIn(table: Table, files: readonly any[]): Promise<any[]> {
    const rows = [];
    for (const file of files) {
      assert.ok(await this.store.stat(file.location), `${file.location} is listed but gone`);
      const key = `${file.location} ${table.layout().schemaId}`;
      if (!this.rowsByFile.has(key)) {
        const reader = await DataFileReader.open({ store: this.store, specs: table.state.specs }, file);
        this.rowsByFile.set(key, (await Array.fromAsync(reader.read(table.layout().fields))).flatMap(rowsOf));
      }
      rows.push(...this.rowsByFile.get(key)!);
    }
    return rows;
  }
}
