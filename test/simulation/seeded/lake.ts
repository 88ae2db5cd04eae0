import { createHash } from 'node:crypto';
import { nextTick } from 'node:process';
import { crc32 } from 'node:zlib';
import type { ObjectStore } from '../../../core/storage/store.ts';
import { parseExactJson } from '../../../core/table/exact-json.ts';
import { checkMetadata, type TableMetadata } from '../../../core/table/metadata.ts';
import { SimulatedCatalog } from '../catalog.ts';
import { Machine } from '../machine.ts';
import { World } from '../world.ts';
import { Checker, type Author } from './checker.ts';
import { Counts } from './counts.ts';
import { drawPlan, WAREHOUSE } from './plan.ts';
import { Tables, type Row } from './tables.ts';

const VERSION = /^(?<folder>.*)\/v(?<number>\d+)\.metadata\.json$/;

/** A world in which all that any process changes is traced, and checked before the next timer fires. */
export class WatchedLake extends World {
  readonly plan = drawPlan(this.dice);
  readonly counts = new Counts();
  readonly checker: Checker;
  private readonly catalog: SimulatedCatalog;
  private readonly heads = new Map<string, number>();
  private readonly checks: (() => unknown)[] = [];
  private readonly traced = createHash('sha256');
  private readonly onTrace: ((line: string) => void) | undefined;

  constructor(seed: number, onTrace?: (line: string) => void) {
    super(seed, 0);
    this.onTrace = onTrace;
    const { runtime } = new Machine(this.clock, this.dice.random, this.store, {});
    const isInView = ({ kind }: Row) => !this.plan.view?.isFiltered || (kind !== null && kind !== 'b');
    this.checker = new Checker(new Tables(this.store, runtime), this.counts, isInView);
    this.catalog = new SimulatedCatalog(WAREHOUSE, runtime);
    this.clock.settle = async () => {
      // A tick comes once every promise has run. The event loop gets no turn, so nothing real can sway the order.
      await new Promise(nextTick);
      while (this.checks.length > 0) await this.checks.shift()!();
    };
  }

  /** Two runs with the same hash wrote the same bytes at the same times. */
  get traceHash(): string {
    return this.traced.copy().digest('hex').slice(0, 16);
  }

  trace(name: string, text: string): void {
    const { nowMs } = this.clock;
    this.traced.update(`${nowMs} ${name} ${text}\n`);
    this.onTrace?.(`${new Date(nowMs).toISOString().slice(5, -1)} ${name}: ${text}`);
  }

  /** For code that runs on its own, where a throw would reach nobody. */
  checkSoon(check: () => unknown): void {
    this.checks.push(check);
  }

  machineFor(author: Author, skewMs: number): Machine {
    // It follows the world's faults, except where it is given its own.
    const faults = Object.create(this.faults);
    const machine = new Machine(this.clock, this.dice.random, this.storeFor(author), faults, skewMs);
    machine.serveHttp = this.catalogFor(author);
    this.machines.push(machine);
    return machine;
  }

  catalogFor(author: Author): Machine['serveHttp'] {
    return (request) => this.catalog.serve(request, (metadata) => this.onCommit(metadata, author));
  }

  private onCommit(metadata: TableMetadata, author: Author): void {
    const current = metadata.snapshots.find((snapshot) => snapshot['snapshot-id'] === metadata['current-snapshot-id']);
    const { operation, 'varve.change': change, 'varve.ranges': ranges = '' } = current?.summary ?? {};
    const kept = metadata.snapshots.map((snapshot) => snapshot['sequence-number']);
    this.trace(author.name, `COMMIT ${metadata.location} keeps [${kept}], the last: ${change ?? operation} ${ranges}`);
    this.checkSoon(() => this.checker.onCommit(metadata, author));
  }

  private onCreated(location: string, bytes: Uint8Array, author: Author): void {
    const { folder, number } = VERSION.exec(location)?.groups ?? {};
    // A stalled writer can make a version again that was deleted as old. No reader takes that for the table.
    if (!folder || Number(number) <= (this.heads.get(folder) ?? 0)) return;
    this.heads.set(folder, Number(number));
    this.onCommit(checkMetadata(parseExactJson(Buffer.from(bytes).toString(), location), location), author);
  }

  private storeFor(author: Author): ObjectStore {
    const { store, checker, counts } = this;
    const trace = (text: string) => this.trace(author.name, text);
    const onFile = (location: string) => {
      if (!location.endsWith('.parquet') || !location.startsWith(`${checker.tables.folder}/`)) return;
      counts.add('files shown in a folder');
      this.checkSoon(() => checker.folder.onShown(location));
    };
    return {
      ...store,
      put: (location, bytes) => (trace(`put ${location} ${crc32(bytes)}`), store.put(location, bytes)),
      create: async (location, bytes) => {
        const outcome = await store.create(location, bytes);
        trace(`create ${location} ${crc32(bytes)}: ${outcome}`);
        if (outcome === 'created') this.onCreated(location, bytes, author);
        return outcome;
      },
      upload(location) {
        const upload = store.upload(location);
        const finish = async () => {
          await upload.finish();
          trace(`upload ${location} ${crc32((await store.read(location))!)}`);
          onFile(location);
        };
        return { ...upload, finish };
      },
      async copy(from, to) {
        const outcome = await store.copy(from, to);
        trace(`copy ${from} to ${to}: ${outcome}`);
        if (outcome === 'copied') onFile(to);
        return outcome;
      },
      delete: async (locations) => {
        for (const location of locations) {
          if (!(await store.stat(location))) continue;
          trace(`delete ${location}`);
          if (location.startsWith(WAREHOUSE) && /\.(parquet|retired)$/.test(location)) counts.add('data files deleted');
          this.checkSoon(() => checker.onDeleted(location));
        }
        await store.delete(locations);
      },
    };
  }
}
