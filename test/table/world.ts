import { exchange } from '../../core/auth/http.ts';
import type { Field } from '../../core/columns/types.ts';
import { batchOf, type Row } from '../../core/columns/values.ts';
import type { Runtime } from '../../core/runtime.ts';
import { baseName } from '../../core/storage/locations.ts';
import type { ObjectStore } from '../../core/storage/store.ts';
import { DataFileWriter } from '../../core/table/data-file-writer.ts';
import { DEFAULT_FILE_SETTINGS } from '../../core/table/file-settings.ts';
import type { DataFile, PartitionValues } from '../../core/table/layout.ts';
import { newDataFileLocation } from '../../core/table/names.ts';
import { Table, type NewTable } from '../../core/table/table.ts';
import { DAY_MS } from '../../core/units.ts';
import { SimulatedClock } from '../simulation/clock.ts';
import { seededRandom } from '../support/random.ts';
import { memoryStore } from '../support/stores.ts';

export const LOCATION = 's3://lake/events';
export const FIELDS: Field[] = [
  { name: 'id', type: { kind: 'long' }, required: false },
  { name: 'shop', type: { kind: 'int' }, required: false },
];
export const BY_SHOP = [{ column: 'shop', transform: { kind: 'identity' } }] as const;

/** One table in memory, on a simulated clock. Each `open` stands for another process. */
export function tableWorld(seed = 1) {
  const clock = new SimulatedClock();
  const { random } = seededRandom(seed);
  const store = memoryStore({ now: () => clock.nowMs });
  const runtimeOn = (view: ObjectStore, skewMs = 0): Runtime => ({
    now: () => clock.nowMs + skewMs,
    sleep: (ms, signal) => clock.sleep(ms, signal),
    breathe: async () => {},
    random,
    uuid: () => 'xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx'.replaceAll('x', () => Math.floor(random() * 16).toString(16)),
    store: () => view,
    exchange,
    load: (url) => import(url),
  });
  const runtime = runtimeOn(store);
  const readText = async (location: string) => new TextDecoder().decode(await store.read(location));
  return {
    clock,
    store,
    runtime,
    readText,
    run: <T>(work: Promise<T>) => clock.until(work, 100 * DAY_MS),
    open: ({ view = store, skewMs = 0, ...wanted }: Partial<NewTable> & { view?: ObjectStore; skewMs?: number } = {}) =>
      Table.openOrCreate({ location: LOCATION }, { runtime: runtimeOn(view, skewMs) }, { fields: FIELDS, ...wanted }),
    hint: () => readText(`${LOCATION}/metadata/version-hint.text`),
    names: async (prefix = '') =>
      (await Array.fromAsync(store.list(`${LOCATION}/${prefix}`))).map(({ location }) => baseName(location)),
  };
}

/** A stored file with no Parquet in it, for tests that read only metadata. */
export async function storedFile(
  table: Table,
  overrides: Partial<DataFile> = {},
  store = table.store,
): Promise<DataFile> {
  const layout = table.layout();
  const file: DataFile = {
    content: 'data',
    location: newDataFileLocation(layout, '', table.runtime),
    format: 'PARQUET',
    specId: layout.spec.id,
    partition: [],
    rowCount: 10,
    sizeBytes: 100,
    metrics: new Map([[1, { valueCount: 10, nullCount: 0 }]]),
    ...overrides,
  };
  await store.put(file.location, new Uint8Array(file.sizeBytes));
  return file;
}

export async function parquetFile(table: Table, rows: Row[], partition: PartitionValues = []): Promise<DataFile> {
  const { runtime, store } = table;
  const layout = table.layout();
  const settings = DEFAULT_FILE_SETTINGS;
  const writer = new DataFileWriter({ runtime, store, layout, partition, settings, footerMetadata: () => ({}) });
  await writer.write(batchOf(layout.fields, rows));
  return (await writer.finish())[0];
}

export function append(table: Table, ...added: DataFile[]) {
  return table.commit((draft) => draft.addSnapshot({ operation: 'append', added }));
}

export async function appendNew(table: Table, overrides?: Partial<DataFile>): Promise<DataFile> {
  const file = await storedFile(table, overrides);
  await append(table, file);
  return file;
}

export async function liveLocations(table: Table): Promise<string[]> {
  await table.refresh();
  return locationsOf((await table.liveFiles()).map(({ file }) => file));
}

export function locationsOf(files: readonly DataFile[]): string[] {
  return files.map(({ location }) => location).sort();
}

/** An operation that shows if it is applied twice. */
export function count(table: Table) {
  return table.commit((draft) => draft.setProperties({ count: String(Number(draft.properties.count ?? 0) + 1) }));
}

/** A view of the store in which the first create of a metadata version after `arm` goes through `around`. */
export function trapCommit(store: ObjectStore) {
  let around: ((create: () => ReturnType<ObjectStore['create']>) => ReturnType<ObjectStore['create']>) | undefined;
  const view: ObjectStore = {
    ...store,
    create(location, bytes) {
      const trap = location.endsWith('.metadata.json') ? around : undefined;
      if (trap) around = undefined;
      return trap ? trap(() => store.create(location, bytes)) : store.create(location, bytes);
    },
  };
  return { view, arm: (trap: typeof around) => void (around = trap) };
}
