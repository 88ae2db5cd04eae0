import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll } from 'vitest';
import { viewOf } from '../../core/columns/batch.ts';
import type { DataType, Field } from '../../core/columns/types.ts';
import { batchOf, rowsOf, type Row } from '../../core/columns/values.ts';
import { nodeRuntime } from '../../core/node-runtime.ts';
import { FileMetaData } from '../../core/parquet/format.ts';
import { ParquetReader } from '../../core/parquet/read/file-reader.ts';
import { decodeStruct } from '../../core/parquet/thrift.ts';
import { ParquetWriter } from '../../core/parquet/write/file-writer.ts';
import type { ObjectStore } from '../../core/storage/store.ts';
import type { DataFile, FileSettings, SortKey, TableLayout } from '../../core/table/layout.ts';
import { parseTransform } from '../../core/table/transforms.ts';
import { MiB } from '../../core/units.ts';
import { RollingWriter, type RollingWriterOptions } from '../../sinks/rolling/writer.ts';
import { withIds } from '../support/arbitrary.ts';
import { memoryStore } from '../support/stores.ts';

export const runtime = nodeRuntime();

export const SETTINGS: FileSettings = {
  fileBytes: 256 * MiB,
  rowGroupBytes: 16 * MiB,
  rowGroupMaxRows: 1 << 20,
  pageBytes: MiB,
  compression: 'zstd',
  encodings: 'compatible',
  metadata: {},
};

/** Optional fields, with ids from 1. */
export function fieldsOf(types: Record<string, DataType | DataType['kind']>): Field[] {
  const typeOf = (type: DataType | string) => (typeof type === 'string' ? ({ kind: type } as DataType) : type);
  return withIds(Object.entries(types).map(([name, type]) => ({ name, type: typeOf(type), required: false })));
}

/** Partition fields are pairs of a source id and a transform. */
export function layoutOf(
  fields: Field[],
  { partitionBy = [] as [number, string][], sortBy = [] as Partial<SortKey>[] } = {},
): TableLayout {
  return {
    tableUuid: runtime.uuid(),
    dataLocation: 's3://lake/table/data',
    schemaId: 0,
    fields,
    spec: {
      id: 0,
      fields: partitionBy.map(([sourceId, text], at) => ({
        id: 1000 + at,
        name: `p${at}`,
        sourceId,
        transform: parseTransform(text)!,
      })),
    },
    order: {
      id: sortBy.length > 0 ? 1 : 0,
      keys: sortBy.map((key) => ({
        sourceId: 1,
        transform: { kind: 'identity' },
        descending: false,
        nullsFirst: true,
        ...key,
      })),
    },
  };
}

export function rolling(options: Partial<RollingWriterOptions> = {}) {
  const events: any[] = [];
  const { store = memoryStore() } = options;
  const defaults = { runtime, memory: { bytes: 256 * MiB }, settings: SETTINGS, footerMetadata: () => ({}) };
  const writer = new RollingWriter({ ...defaults, emit: (event) => events.push(event), ...options, store });
  const sealFiles = async () => (await writer.seal()).flatMap(({ files }) => files);
  return { writer, store, events, sealFiles };
}

export function encodeFile(fields: Field[], rows: Row[], settings: Partial<FileSettings> = {}) {
  const writer = new ParquetWriter(fields, { ...SETTINGS, ...settings });
  writer.write(batchOf(fields, rows));
  writer.finish();
  return Buffer.concat(writer.takeOutput());
}

export function footerOf(bytes: Uint8Array): FileMetaData {
  const lengthAt = bytes.length - 8;
  return decodeStruct(FileMetaData, bytes, lengthAt - viewOf(bytes).getUint32(lengthAt, true)).value;
}

export async function storedFooter(store: ObjectStore, file: DataFile) {
  return footerOf((await store.read(file.location))!);
}

export async function storedRows(store: ObjectStore, file: DataFile): Promise<any[]> {
  const reader = await ParquetReader.open(store, file.location);
  return (await Array.fromAsync(reader.read())).flatMap(rowsOf);
}

/** Gives a function that puts bytes where Python can read them. */
export function scratchFiles() {
  const folder = mkdtempSync(join(tmpdir(), 'varve-writer-'));
  afterAll(() => rmSync(folder, { recursive: true }));
  return (bytes: Uint8Array) => {
    const path = join(folder, `${runtime.uuid()}.parquet`);
    writeFileSync(path, bytes);
    return path;
  };
}
