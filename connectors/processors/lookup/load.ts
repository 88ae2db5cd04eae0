import { batchBytes, type ColumnBatch } from '../../../core/columns/batch.ts';
import { concatBatches } from '../../../core/columns/concat.ts';
import { REST_FIELD, type Field } from '../../../core/columns/types.ts';
import { batchOf } from '../../../core/columns/values.ts';
import { VarveError } from '../../../core/errors.ts';
import type { Context } from '../../../core/pipeline/component.ts';
import type { FormatDefinition } from '../../../core/pipeline/format.ts';
import { extendFields, mergeGuesses } from '../../../core/pipeline/learn.ts';
import { readThrough } from '../../../core/pipeline/read-through.ts';
import type { RawBatch } from '../../../core/pipeline/source.ts';
import { resolveLocation } from '../../../core/storage/locations.ts';
import { DataFileReader, tableFilesOf } from '../../../core/table/data-file-reader.ts';
import { findDeletedRows } from '../../../core/table/deletes.ts';
import { Table } from '../../../core/table/table.ts';
import { formatBytes, formatCount, MiB } from '../../../core/units.ts';
import { fileSource } from '../../file/source.ts';
import { csvFormat } from '../../formats/csv/format.ts';
import { jsonFormat } from '../../formats/json/format.ts';
import { parquetFormat } from '../../formats/parquet/format.ts';
import type { LookupOptions } from '../lookup.ts';

const MAX_ROWS = 1_000_000;
const MAX_BYTES = 64 * MiB;
const READER_BYTES = 16 * MiB;

export interface LookupRows {
  name: string;
  /** Differs whenever the rows may. */
  version: string;
  batch: ColumnBatch;
}

/** A file or table as it is now, before its rows are read. */
interface Origin {
  version: string;
  fields(): Promise<readonly Field[]>;
  read(fields: readonly Field[]): AsyncIterable<ColumnBatch>;
}

/** With `previous`, the rows come in its fields, and are `previous` itself if nothing has changed. */
export async function loadLookup(options: LookupOptions, context: Context, previous?: LookupRows): Promise<LookupRows> {
  const name = (options.file ?? options.table)!;
  const origin = await (options.file === undefined ? openTable(options, context) : openFile(options, context));
  if (origin.version === previous?.version) return previous;
  const fields = previous?.batch.fields ?? (await origin.fields());
  const batches = [batchOf(fields, [])];
  let [rowCount, bytes] = [0, 0];
  for await (const batch of origin.read(fields)) {
    batches.push(batch);
    refuseIfLarge(name, (rowCount += batch.length), (bytes += batchBytes(batch)));
  }
  return { name, version: origin.version, batch: concatBatches(batches) };
}

async function openTable({ table: name, catalog, s3 }: LookupOptions, { runtime, folder }: Context): Promise<Origin> {
  const reference = catalog ? { catalog, name: name! } : { location: resolveLocation(name!, folder) };
  const table = await Table.open(reference, { runtime, s3 });
  const source = tableFilesOf(table.store, table.state);
  return {
    version: String(table.currentSnapshot?.id),
    fields: async () => table.layout().fields,
    async *read(fields) {
      const files = await table.liveFiles();
      const deleted = await findDeletedRows(source, files, READER_BYTES);
      for (const { file } of files) {
        yield* (await DataFileReader.open(source, file)).read(fields, { deleted: deleted.get(file.location) });
      }
    },
  };
}

async function openFile({ file, s3, schema }: LookupOptions, context: Context): Promise<Origin> {
  const definition = formatOf(file!);
  const options = definition.options.parse({});
  const sourceContext = {
    ...context,
    format: { definition, options, moduleUrl: undefined },
    memoryBytes: READER_BYTES,
  };
  const source = { definition: fileSource, options: { paths: [file!], s3 } };
  const splits = await (await fileSource.openEnumerator(source.options, sourceContext)).discover();
  const format = await definition.open(options, context);
  // The source's fingerprint looks at only a part of a file, and a lookup is the kind of file that is edited in place.
  const modified = await context.runtime.store(s3).stat(resolveLocation(file!, context.folder));

  async function* readRaw(): AsyncGenerator<RawBatch> {
    let rowCount = 0;
    for (const split of splits) {
      for await (const raw of readThrough(source, [{ split, from: split.earliest, until: split.end }], sourceContext)) {
        if (!raw) continue;
        refuseIfLarge(file!, (rowCount += raw.length), 0);
        yield raw;
      }
    }
  }

  return {
    version: JSON.stringify([splits.map((split) => split.identity), modified?.modifiedMs]),
    async fields() {
      const declared = Object.entries(schema).map(([name, type]): Field => ({ name, ...type }));
      let guesses: readonly Field[] = [];
      for await (const raw of readRaw())
        guesses = mergeGuesses(guesses, format.decoder(declared, 'add').decode(raw).discovered);
      // No longer guesses: a value that does not fit is an error, since there is no `_rest` to keep it in.
      const firm = guesses
        .filter(({ name }) => name !== REST_FIELD.name)
        .map((field) => ({ ...field, inferred: false }));
      return extendFields(declared, firm);
    },
    async *read(fields) {
      const decoder = format.decoder(fields, 'ignore');
      for await (const raw of readRaw()) {
        const { batch, bad } = decoder.decode(raw);
        if (bad.length > 0) {
          const [{ record, field, cause }] = bad;
          const fix = "mend the file, or give the column's type in the lookup's schema";
          throw new VarveError(
            'config',
            `lookup: ${raw.describe(record).place}: ${field ? `field "${field}": ` : ''}${cause}`,
            { fix },
          );
        }
        yield batch;
      }
    },
  };
}

function formatOf(file: string): FormatDefinition {
  const ending = /\.(\w+)(\.gz|\.zip)?$/i.exec(file)?.[1].toLowerCase() ?? '';
  if (['csv', 'tsv'].includes(ending)) return csvFormat;
  if (['json', 'jsonl', 'ndjson'].includes(ending)) return jsonFormat;
  if (ending === 'parquet') return parquetFormat;
  throw new VarveError('config', `lookup: cannot tell the format of ${file}`, {
    fix: 'end its name in .csv, .jsonl or .parquet',
  });
}

function refuseIfLarge(name: string, rowCount: number, bytes: number): void {
  if (rowCount <= MAX_ROWS && bytes <= MAX_BYTES) return;
  const limit = `${formatCount(MAX_ROWS, 'row')} or ${formatBytes(MAX_BYTES)}`;
  throw new VarveError('config', `lookup: ${name} is larger than ${limit}`, {
    fix: 'join it in the query engine instead',
  });
}
