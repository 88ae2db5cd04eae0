import { VarveError } from '../../errors.ts';
import { mapInParallel } from '../../parallel.ts';
import type { Runtime } from '../../runtime.ts';
import { joinLocation } from '../../storage/locations.ts';
import type { ObjectStore } from '../../storage/store.ts';
import { MiB } from '../../units.ts';
import { specToJson } from '../layout-json.ts';
import { FORMAT_VERSION } from '../metadata.ts';
import { newStamp } from '../names.ts';
import { numberProperty } from '../properties.ts';
import type { Snapshot, TableState } from '../state.ts';
import { ContainerWriter } from './container.ts';
import { decodeEntries, entrySchema, writeEntry, type Entry, type NewEntry } from './entries.ts';
import { decodeManifestList, encodeManifestList, type Manifest, type ManifestList } from './manifest-list.ts';
import type { MetricIds } from './metrics.ts';
import { partitionSchema, summarize, type TypedSpec } from './partition.ts';

const CACHE_BYTES = 32 * MiB;
const DEFAULT_MANIFEST_BYTES = 8 * MiB;
const CONCURRENT_READS = 8;
const ENTRIES_PER_BREATH = 2000;

/** A manifest that no list holds yet. Its `minSequenceNumber` is Infinity when all its entries inherit theirs. */
export type NewManifest = Omit<Manifest, 'sequenceNumber'>;

export function targetManifestBytes(state: TableState): number {
  return numberProperty(state.properties, 'commit.manifest.target-size-bytes') ?? DEFAULT_MANIFEST_BYTES;
}

/** Reads and writes one table's manifests and manifest lists. They never change, so they are cached by location. */
export class ManifestStore {
  readonly #runtime: Runtime;
  readonly #store: ObjectStore;
  /** As stored, which is a tenth of their decoded size. The least recently used comes first. */
  readonly #cache = new Map<string, Uint8Array>();
  #cachedBytes = 0;
  #lastList: { location: string; list: ManifestList } | undefined;

  constructor(runtime: Runtime, store: ObjectStore) {
    this.#runtime = runtime;
    this.#store = store;
  }

  async readList(location: string): Promise<ManifestList> {
    if (this.#lastList?.location === location) return this.#lastList.list;
    const list = decodeManifestList(location, await this.#fetch(location));
    this.#lastList = { location, list };
    return list;
  }

  async listOf(snapshot: Snapshot | undefined): Promise<ManifestList> {
    return snapshot ? this.readList(snapshot.manifestList) : { header: {}, manifests: [] };
  }

  async readEntries(state: TableState, manifest: Manifest, metricIds?: MetricIds): Promise<Entry[]> {
    const { location, files } = manifest;
    const bytes = this.#cache.get(location) ?? (await this.#fetch(location));
    const entries = decodeEntries(manifest, bytes, typedSpec(state, manifest.specId), metricIds);
    // A file that was cut off between two blocks is still valid Avro.
    if (entries.length < files.added + files.existing + files.deleted) {
      throw new VarveError('unreadable', `${location} has fewer entries than its manifest list says`);
    }
    this.#remember(location, bytes);
    if (entries.length >= ENTRIES_PER_BREATH) await this.#runtime.breathe();
    return entries;
  }

  /** Without the deleted entries, in the order of the manifests. */
  async readLive(state: TableState, manifests: readonly Manifest[], metricIds?: MetricIds): Promise<Entry[]> {
    const entries = await readEach(manifests, (manifest) => this.readEntries(state, manifest, metricIds));
    return entries.flat().filter(({ status }) => status !== 'deleted');
  }

  /** Writes entries of one spec and one kind of content, as several manifests if they are many. */
  async write(state: TableState, snapshotId: bigint, entries: readonly NewEntry[]): Promise<NewManifest[]> {
    const manifests: NewManifest[] = [];
    const targetBytes = targetManifestBytes(state);
    for (let end = 0; end < entries.length;) {
      const start = end;
      const { specId } = entries[start].file;
      const content = entries[start].file.content === 'data' ? 'data' : 'deletes';
      const spec = typedSpec(state, specId);
      const location = this.newLocation(state, 'm');
      const writer = new ContainerWriter(location, entrySchema(partitionSchema(spec)), {
        schema: JSON.stringify(state.schemaJson),
        'schema-id': String(state.schemaJson['schema-id']),
        'partition-spec': JSON.stringify(specToJson(spec.spec).fields),
        'partition-spec-id': String(specId),
        'format-version': String(FORMAT_VERSION),
        content,
      });
      const fullBytes = writer.sizeBytes + targetBytes;
      do {
        writeEntry(writer.nextRecord(), entries[end++], spec);
        if (end % ENTRIES_PER_BREATH === 0) await this.#runtime.breathe();
      } while (end < entries.length && writer.sizeBytes < fullBytes);
      const bytes = writer.finish();
      await this.#store.put(location, bytes);
      this.#remember(location, bytes);
      const totals = totalsOf(entries.slice(start, end), spec);
      manifests.push({ location, sizeBytes: bytes.length, specId, content, snapshotId, ...totals });
    }
    return manifests;
  }

  async writeList(snapshot: Parameters<typeof encodeManifestList>[0], list: ManifestList): Promise<void> {
    await this.#store.put(snapshot.manifestList, encodeManifestList(snapshot, list));
    this.#lastList = { location: snapshot.manifestList, list };
  }

  /** They have a folder of their own, so that finding a local table's newest version does not wade through them. */
  newLocation(state: TableState, kind: 'm' | 'snap'): string {
    const stamp = newStamp(state.uuid, this.#runtime, state.sweepCutoffMs);
    return joinLocation(state.metadataLocation, 'manifests', `${kind}-${stamp}.avro`);
  }

  async #fetch(location: string): Promise<Uint8Array> {
    const bytes = await this.#store.read(location);
    if (!bytes) throw new MissingFileError(location);
    return bytes;
  }

  #remember(location: string, bytes: Uint8Array): void {
    if (!this.#cache.delete(location)) this.#cachedBytes += bytes.length;
    this.#cache.set(location, bytes);
    for (const [oldest, { length }] of this.#cache) {
      if (this.#cachedBytes <= CACHE_BYTES) break;
      this.#cache.delete(oldest);
      this.#cachedBytes -= length;
    }
  }
}

export class MissingFileError extends VarveError {
  constructor(location: string) {
    super('unreadable', `the table lists ${location}, which does not exist`, {
      fix: 'if its snapshot expired just now, try again; otherwise restore the file',
    });
  }
}

/** Reads a few at a time, and starts no more after a failure. */
export function readEach<Item, Result>(
  items: Iterable<Item>,
  read: (item: Item) => Promise<Result>,
): Promise<Result[]> {
  return mapInParallel(items, CONCURRENT_READS, read);
}

function typedSpec(state: TableState, specId: number): TypedSpec {
  return { spec: state.spec(specId), types: state.partitionTypes(specId) };
}

function totalsOf(
  entries: readonly NewEntry[],
  { types }: TypedSpec,
): Pick<Manifest, 'files' | 'rows' | 'minSequenceNumber' | 'partitions'> {
  const files = { added: 0, existing: 0, deleted: 0 };
  const rows = { ...files };
  let minSequenceNumber = Infinity;
  for (const { status, file, sequenceNumber = Infinity } of entries) {
    files[status]++;
    rows[status] += file.rowCount;
    if (status !== 'deleted') minSequenceNumber = Math.min(minSequenceNumber, sequenceNumber);
  }
  const partitions = summarize(
    entries.map(({ file }) => file.partition),
    types,
  );
  return { files, rows, minSequenceNumber, partitions };
}
