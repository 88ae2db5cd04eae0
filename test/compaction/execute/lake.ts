// A table's files in memory, and the rewrite task run over them.
import { rewriteFiles } from '../../../connectors/compaction/execute/rewrite.ts';
import type { RewriteInput } from '../../../connectors/compaction/execute/types.ts';
import type { Field } from '../../../core/columns/types.ts';
import { batchOf, type Row } from '../../../core/columns/values.ts';
import { nodeRuntime } from '../../../core/node-runtime.ts';
import { ParquetReader } from '../../../core/parquet/read/file-reader.ts';
import { DataFileWriter } from '../../../core/table/data-file-writer.ts';
import type { DataFile, FileSettings, SortKey, TableLayout } from '../../../core/table/layout.ts';
import { GiB, MiB } from '../../../core/units.ts';
import { rowsFrom } from '../../parquet/read/files.ts';
import { withIds } from '../../support/arbitrary.ts';
import { fieldsOf } from '../../support/decoding.ts';
import { memoryStore } from '../../support/stores.ts';
import { SETTINGS } from '../../writer/support.ts';

export const POSITION_FIELDS = fieldsOf({ file_path: 'string not null', pos: 'long not null' }).map((field, at) => {
  return { ...field, id: 2147483546 - at };
});

export function tableFields(types: Record<string, string>) {
  return withIds(fieldsOf(types));
}

export function sortKey(sourceId: number, options: Partial<SortKey> = {}): SortKey {
  return { sourceId, transform: { kind: 'identity' }, descending: false, nullsFirst: true, ...options };
}

export function layoutOf(
  fields: readonly Field[],
  keys: SortKey[] = [],
  spec: TableLayout['spec'] = { id: 0, fields: [] },
) {
  return {
    tableUuid: 'abc',
    dataLocation: '/table/data',
    schemaId: 0,
    fields,
    spec,
    order: { id: keys.length && 1, keys },
  };
}

type WriteOptions = {
  settings?: Partial<FileSettings>;
  partition?: DataFile['partition'];
  footer?: Record<string, string>;
};
type RewriteOptions = Partial<Omit<RewriteInput, 'settings'>> & {
  settings?: Partial<FileSettings>;
  memoryBytes?: number;
  signal?: AbortSignal;
  progress?: (done: number) => void;
};

export function openLake(store = memoryStore()) {
  const runtime = { ...nodeRuntime(), store: () => store };
  const list = async (prefix: string) => Array.fromAsync(store.list(prefix), ({ location }) => location);
  const open = (file: DataFile) => ParquetReader.open(store, file.location);

  async function write(layout: TableLayout, rows: Row[], { settings, partition = [], footer = {} }: WriteOptions = {}) {
    const options = { runtime, store, layout, partition, footerMetadata: () => footer };
    const writer = new DataFileWriter({ ...options, settings: { ...SETTINGS, ...settings } });
    await writer.write(batchOf(layout.fields, rows));
    return (await writer.finish())[0];
  }

  async function positionDeletes(positions: [DataFile, number][]): Promise<DataFile> {
    const rows = positions.map(([file, position]) => ({ file_path: file.location, pos: BigInt(position) }));
    return { ...(await write(layoutOf(POSITION_FIELDS), rows)), content: 'positionDeletes' };
  }

  async function equalityDeletes(fields: readonly Field[], equalityIds: number[], rows: Row[]): Promise<DataFile> {
    return { ...(await write(layoutOf(fields), rows)), content: 'equalityDeletes', equalityIds };
  }

  async function rewrite(
    layout: TableLayout,
    files: (DataFile | RewriteInput['files'][number])[],
    options: RewriteOptions = {},
  ) {
    const {
      memoryBytes = 200 * MiB,
      signal = new AbortController().signal,
      progress = () => {},
      settings,
      ...rest
    } = options;
    const input = {
      layout,
      settings: { ...SETTINGS, ...settings },
      specs: [layout.spec],
      files: files.map((file) => ('file' in file ? file : { file, deletes: [] })),
      spill: { folder: '/spill', maxBytes: GiB },
      ...rest,
    };
    const output = await rewriteFiles(structuredClone(input), { runtime, memoryBytes, signal, progress });
    const rowsByFile = await Promise.all(output.files.map(async (file) => rowsFrom((await open(file)).read())));
    return { ...output, rowsByFile, rows: rowsByFile.flat() as any[] };
  }

  return { store, runtime, list, open, write, positionDeletes, equalityDeletes, rewrite };
}
