import assert from 'node:assert/strict';
import { rowsOf } from '../../../core/columns/values.ts';
import { ParquetReader } from '../../../core/parquet/read/file-reader.ts';
import type { Runtime } from '../../../core/runtime.ts';
import { baseName } from '../../../core/storage/locations.ts';
import type { ObjectStore } from '../../../core/storage/store.ts';
import { folderStore } from '../../../core/table/folder/folder.ts';
import { ManifestStore } from '../../../core/table/manifests/manifest-store.ts';
import type { TableMetadata } from '../../../core/table/metadata.ts';
import { TableState, type Snapshot } from '../../../core/table/state.ts';
import { CLONE_PREFIX, MAIN, ROUTE_PREFIX, VIEW, WAREHOUSE } from './plan.ts';

/** A reject has no `n`. */
export interface Row {
  id: string;
  n: number | undefined;
  kind: string | null;
}

export interface SeenTable {
  name: string;
  role: 'main' | 'route' | 'rejects' | 'view' | 'clone';
  state: TableState;
  /** The data files of the current snapshot. */
  files: string[];
  /** By `stemOf`: every file that a kept snapshot or a property leads to. */
  needed: Map<string, string>;
}

const COLUMNS = ['id', 'n', 'kind', 'split', 'offset'];

/** Every table as it truly is, read with no faults and in no simulated time. No file is read twice, as none changes. */
export class Tables {
  /** By table id. */
  readonly seen = new Map<string, SeenTable>();
  readonly store: ObjectStore;
  private readonly manifests: ManifestStore;
  private readonly rowsByFile = new Map<string, Row[]>();
  private readonly filesByManifest = new Map<string, string[]>();
  private readonly contentsByList = new Map<string, { files: string[]; needed: [string, string][] }>();

  constructor(store: ObjectStore, runtime: Runtime) {
    this.store = folderStore(store, () => this.main?.state.layout().folder);
    this.manifests = new ManifestStore(runtime, this.store);
  }

  get main(): SeenTable | undefined {
    return this.withRole('main')[0];
  }

  /** Of the parquet sink. */
  get folder(): string | undefined {
    return this.main?.state.layout().folder?.location;
  }

  withRole(...roles: SeenTable['role'][]): SeenTable[] {
    return [...this.seen.values()].filter(({ role }) => roles.includes(role));
  }

  /** Takes in a table's next version, and checks that all the files it leads to exist. */
  async advance(metadata: TableMetadata): Promise<{ table: SeenTable; before: SeenTable | undefined }> {
    const before = this.seen.get(metadata['table-uuid']);
    const state = new TableState(metadata, before?.state);
    const name = state.location.slice(WAREHOUSE.length + 1).split('/')[0];
    const table: SeenTable = { name, role: roleOf(name), state, files: [], needed: new Map() };
    this.seen.set(state.uuid, table);
    for (const snapshot of state.snapshots)
      for (const [stem, location] of (await this.contentsOf(state, snapshot)).needed) table.needed.set(stem, location);
    for (const location of sideFilesIn(state.properties)) table.needed.set(stemOf(location), location);
    if (state.currentSnapshot) table.files = (await this.contentsOf(state, state.currentSnapshot)).files;
    for (const [stem, location] of table.needed) if (!before?.needed.has(stem)) await this.checkExists(location, name);
    return { table, before };
  }

  async checkNotNeeded(deleted: string): Promise<void> {
    for (const { name, needed } of this.seen.values()) {
      const location = needed.get(stemOf(deleted));
      if (location) await this.checkExists(location, name);
    }
  }

  async checkExists(location: string, keeper: string): Promise<void> {
    assert.ok(await this.store.stat(location), `${keeper} needs ${location}, which is gone`);
  }

  async rowsIn(locations: readonly string[]): Promise<Row[]> {
    for (const location of locations)
      if (!this.rowsByFile.has(location)) this.rowsByFile.set(location, await this.read(location));
    return locations.flatMap((location) => this.rowsByFile.get(location)!);
  }

  private async read(location: string): Promise<Row[]> {
    const reader = await ParquetReader.open(this.store, location);
    const fields = reader.fields.filter(({ name }) => COLUMNS.includes(name));
    return (await Array.fromAsync(reader.read({ fields }))).flatMap(rowsOf).map((row: any) => {
      return row.id ? { ...row, n: Number(row.n) } : { id: `${row.split}@${row.offset}`, n: undefined, kind: null };
    });
  }

  private async contentsOf(state: TableState, { manifestList }: Snapshot) {
    if (this.contentsByList.has(manifestList)) return this.contentsByList.get(manifestList)!;
    const { manifests, header } = await this.manifests.readList(manifestList);
    for (const manifest of manifests.filter(({ location }) => !this.filesByManifest.has(location))) {
      const locations = (await this.manifests.readLive(state, [manifest])).map(({ file }) => file.location);
      this.filesByManifest.set(manifest.location, locations);
    }
    const files = manifests.flatMap(({ location }) => this.filesByManifest.get(location)!);
    const all = [manifestList, ...manifests.map(({ location }) => location), ...files, ...sideFilesIn(header)];
    const contents = { files, needed: all.map((location): [string, string] => [stemOf(location), location]) };
    this.contentsByList.set(manifestList, contents);
    return contents;
  }
}

/** The same for a plain folder's file whether it is staged, visible or retired. */
export function stemOf(location: string): string {
  return baseName(location).split('.')[0];
}

function sideFilesIn(pairs: Readonly<Record<string, string>>): string[] {
  return Object.values(pairs).flatMap((value) => /"file":"([^"]+)"/.exec(value)?.[1] ?? []);
}

function roleOf(name: string): SeenTable['role'] {
  if (name === MAIN || name === VIEW) return name === MAIN ? 'main' : 'view';
  return name.startsWith(ROUTE_PREFIX) ? 'route' : name.startsWith(CLONE_PREFIX) ? 'clone' : 'rejects';
}
