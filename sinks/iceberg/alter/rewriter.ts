import type { ColumnBatch } from '../../../core/columns/batch.ts';
import { REST_FIELD, type Field } from '../../../core/columns/types.ts';
import { rowsOf } from '../../../core/columns/values.ts';
import { followRenames } from '../../../core/table/bloom-columns.ts';
import { DataFileReader, tableFilesOf, type TableFiles } from '../../../core/table/data-file-reader.ts';
import { findDeletedRows } from '../../../core/table/deletes.ts';
import { mergeFooterMetadata } from '../../../core/table/footer-metadata.ts';
import type { DataFile, FileSettings, TableLayout } from '../../../core/table/layout.ts';
import type { SinkTable } from '../../../core/table/table-sink.ts';
import type { Draft, LiveFile } from '../../../core/table/table.ts';
import { checkRowCount, writeRows } from '../changes/write-rows.ts';
import type { Refill } from './columns.ts';
import { Refiller, type JsonDecoderFor } from './refill.ts';

export interface RewriteOptions {
  decoderFor: JsonDecoderFor;
  memoryBytes: number;
  onProgress?(doneBytes: number, totalBytes: number): void;
}

export interface Rewritten {
  input: LiveFile;
  outputs: DataFile[];
  takenCount: number;
}

/** The rest is for the row group being read, and for its rows as objects. */
const WRITER_SHARE = 1 / 2;

/**
 * Rewrites the files that an alteration touches. It remembers its work, so when a commit loses a race with ingest,
 * the next attempt rewrites only the files that came meanwhile.
 */
export class Rewriter {
  private readonly target: SinkTable;
  private readonly options: RewriteOptions;
  private readonly done = new Map<string, Rewritten | undefined>();
  private doneFor = '';

  constructor(target: SinkTable, options: RewriteOptions) {
    this.target = target;
    this.options = options;
  }

  /** `draft` already has the new schema. */
  async rewrite(draft: Draft, candidates: readonly LiveFile[], refills: readonly Refill[]): Promise<Rewritten[]> {
    const layout = draft.layout();
    // A column that ingest added meanwhile has taken the ids that the finished files use.
    const layoutText = JSON.stringify([layout.fields, layout.spec, layout.order]);
    if (layoutText !== this.doneFor) this.done.clear();
    this.doneFor = layoutText;
    const { store } = this.target.table;
    const table = tableFilesOf(store, draft.base);
    const { bloomFilters = [] } = this.target.settings;
    const settings = {
      ...this.target.settings,
      bloomFilters: followRenames(bloomFilters, draft.base.layout().fields, layout.fields),
    };
    const totalBytes = candidates.reduce((sum, { file }) => sum + file.sizeBytes, 0);
    let doneBytes = 0;
    const results: Rewritten[] = [];
    for (const input of candidates) {
      const key = JSON.stringify([input.file, ...input.deletes].map(({ location }) => location));
      if (!this.done.has(key)) this.done.set(key, await this.rewriteFile(table, layout, settings, input, refills));
      const result = this.done.get(key);
      if (result) results.push(result);
      this.options.onProgress?.((doneBytes += input.file.sizeBytes), totalBytes);
    }
    return results;
  }

  private async rewriteFile(
    table: TableFiles,
    layout: TableLayout,
    settings: FileSettings,
    input: LiveFile,
    refills: readonly Refill[],
  ): Promise<Rewritten | undefined> {
    const { location, rowCount } = input.file;
    const refiller = new Refiller(layout.fields, refills, this.options.decoderFor);
    const reader = await DataFileReader.open(table, input.file);
    if (!refills.some(({ replaces }) => replaces) && !(await hasValuesFor(refiller, reader))) return undefined;
    const memory = { bytes: this.options.memoryBytes * WRITER_SHARE };
    const deleted = (await findDeletedRows(table, [input], memory.bytes)).get(location);
    const footer = mergeFooterMetadata([reader.parquet.keyValues]);
    async function* refilled(): AsyncGenerator<ColumnBatch> {
      for await (const batch of reader.read(refiller.storedFields, { deleted })) yield refiller.apply(batch, location);
    }
    const { runtime, store } = this.target.table;
    const outputs = await writeRows(refilled(), layout, {
      runtime,
      store,
      settings,
      memory,
      footerMetadata: () => footer,
    });
    if (!deleted) checkRowCount(outputs, rowCount);
    return { input, outputs, takenCount: refiller.takenCount };
  }
}

export function restFieldOf(fields: readonly Field[]): Field | undefined {
  return fields.find(({ name, type }) => name === REST_FIELD.name && type.kind === 'string');
}

async function hasValuesFor(refiller: Refiller, reader: DataFileReader): Promise<boolean> {
  for await (const batch of reader.read([restFieldOf(refiller.storedFields)!])) {
    if (rowsOf(batch).some((row) => refiller.wants(row[REST_FIELD.name]))) return true;
  }
  return false;
}
