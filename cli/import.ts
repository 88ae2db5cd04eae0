import type { Command } from 'commander';
import { formatTerms, parsePartitionTerm, parseSortTerm } from '../core/config/table-terms.ts';
import { splitAtCommas } from '../core/config/type-text.ts';
import { VarveError } from '../core/errors.ts';
import { contextOf, withEnds, type Ends } from '../core/pipeline/ends.ts';
import type { Pipeline } from '../core/pipeline/pipeline.ts';
import type { Sink } from '../core/pipeline/sink.ts';
import { resolveLocation } from '../core/storage/locations.ts';
import { importFolder, refuseOverlap, type ImportRequest } from '../core/table/import/import.ts';
import { readLedger } from '../core/table/import/ledger.ts';
import type { TableSink } from '../core/table/table-sink.ts';
import { termsOf } from '../core/table/terms.ts';
import { formatCount, SECOND_MS } from '../core/units.ts';
import type { IcebergOptions } from '../sinks/iceberg/options.ts';
import { refuseIfView } from '../sinks/iceberg/views/list.ts';
import { oweRebuilds } from '../sinks/iceberg/views/region.ts';
import { present } from './import/report.ts';
import { ConnectorTakeOver } from './import/take-over.ts';
import { isPipelineFile, pipelineFor } from './open-table.ts';
import { action, type Session } from './session.ts';

/** For logs, where no progress bar shows. */
const PROGRESS_LOG_MS = 10 * SECOND_MS;

interface Flags {
  partitionBy?: string;
  sortBy?: string;
  ignoreFolders?: boolean;
  allowUnusualTypes?: boolean;
  takeOver?: string;
  trustOffsets?: boolean;
  dryRun?: boolean;
}

export function define(command: Command): void {
  command
    .argument('<FOLDER>', 'the folder or URL that holds the Parquet files')
    .argument('<TABLE>', 'a pipeline file, or a folder or URL for the table, which is made if need be')
    .option('--partition-by <terms>', "for a new table, such as 'day(ts)'; by default the pipeline's, or the folders'")
    .option('--sort-by <terms>', "for a new table: the order that compaction gives it; by default the pipeline's")
    .option('--ignore-folders', 'make no columns of values that only folder names hold')
    .option('--allow-unusual-types', 'take nanosecond times and unsigned numbers, which Spark misreads')
    .option('--take-over <group>', "start the pipeline where a stopped Confluent S3 sink's consumer group stands")
    .option('--trust-offsets', 'with --take-over: accept files with fewer rows than Kafka has records')
    .option('--dry-run', 'check and count, and change nothing')
    .action(action(runImport));
}

async function runImport(session: Session, source: string, target: string, flags: Flags): Promise<void> {
  const { takeOver: group, trustOffsets = false } = flags;
  if (group === undefined && trustOffsets) throw usage('--trust-offsets needs --take-over', 'leave it out');
  if (group !== undefined && !isPipelineFile(target))
    throw usage('--take-over needs a pipeline file as TABLE', "write one whose source has the connector's topics");
  const pipeline = await session.load(await pipelineFor(session, target), { tableOnly: group === undefined });
  if (pipeline.sink.definition.type !== 'iceberg')
    throw usage(`varve import does not work on a sink of type ${pipeline.sink.definition.type}`, 'use an iceberg sink');

  const importInto = async (sink: Sink, ends?: Ends): Promise<void> => {
    const request = await requestOf(session, resolveLocation(source), pipeline, sink as TableSink, flags);
    const { takenOver } = await readLedger(request.store, request.table?.properties ?? {});
    // Once it has taken over, the same command only looks for new files.
    const takeOver =
      ends && !takenOver ? await ConnectorTakeOver.open({ pipeline, ends, group: group!, trustOffsets }) : undefined;
    const { onProgress, end } = showProgress(session);
    const report = await importFolder({ ...request, takeOver, onProgress }).finally(end);
    present(session.output, report, { target, dryRun: flags.dryRun ?? false, offsets: takenOver ?? takeOver?.offsets });
  };
  if (group !== undefined) return withEnds(pipeline, session, (ends) => importInto(ends.sink, ends));
  const sink = await pipeline.sink.definition.open(pipeline.sink.options, contextOf(pipeline, session));
  await importInto(sink).finally(() => sink.close());
}

async function requestOf(
  { runtime }: Session,
  folder: string,
  pipeline: Pipeline,
  sink: TableSink,
  flags: Flags,
): Promise<ImportRequest> {
  const options = pipeline.sink.options as IcebergOptions;
  const location = options.catalog ? options.location : resolveLocation(options.table, pipeline.folder);
  if (location !== undefined) refuseOverlap(folder, location);
  const [main] = await sink.tables();
  if (main) refuseIfView(main.table);
  const termsIn = <Term>(text: string | undefined, parse: (text: string) => Term): Term[] | undefined =>
    text === undefined ? undefined : splitAtCommas(text.trim().replace(/^\[(.*)\]$/s, '$1')).map(parse);
  const given = {
    partitionBy: termsIn(flags.partitionBy, parsePartitionTerm),
    sortBy: termsIn(flags.sortBy, parseSortTerm),
  };
  if (main && main.table.state.lastColumnId > 0) {
    const has = termsOf(main.table.layout());
    for (const [key, flag] of [
      ['partitionBy', '--partition-by'],
      ['sortBy', '--sort-by'],
    ] as const) {
      if (given[key] && formatTerms(given[key]) !== formatTerms(has[key]))
        throw usage(
          `${flag} differs from the table's [${formatTerms(has[key])}]`,
          'leave it out, or use `varve alter` first',
        );
    }
  }
  return {
    runtime,
    store: runtime.store(options.s3),
    folder,
    table: main?.table,
    async createTable() {
      await sink.prepare((stored) => stored);
      return (await sink.tables())[0].table;
    },
    partitionBy: given.partitionBy ?? options.partition_by,
    sortBy: given.sortBy ?? options.sort_by,
    ignoreFolders: flags.ignoreFolders,
    allowUnusualTypes: flags.allowUnusualTypes,
    onAdded: oweRebuilds,
    dryRun: flags.dryRun,
  };
}

function showProgress({ output, runtime }: Session): Pick<ImportRequest, 'onProgress'> & { end(): void } {
  const bar = output.progress('reading footers');
  let loggedMs = runtime.now();
  return {
    end: bar.end,
    onProgress(filesRead, fileCount) {
      const note = `${filesRead} of ${formatCount(fileCount, 'file')}`;
      bar.update(filesRead, fileCount, note);
      if (runtime.now() - loggedMs < PROGRESS_LOG_MS) return;
      loggedMs = runtime.now();
      output.log.info({ filesRead, fileCount }, `read the footers of ${note}`);
    },
  };
}

function usage(cause: string, fix: string): VarveError {
  return new VarveError('config', cause, { fix });
}
