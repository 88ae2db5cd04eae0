import { InvalidArgumentError, type Command } from 'commander';
import { Caps } from '../connectors/compaction/caps.ts';
import { sortCompaction } from '../connectors/compaction/compaction.ts';
import { loadPolicy } from '../connectors/compaction/load-policy.ts';
import type { CompactionOptions } from '../connectors/compaction/options.ts';
import { Outlook } from '../connectors/compaction/outlook.ts';
import { bytesOf } from '../connectors/compaction/plan/measures.ts';
import { labelOf } from '../connectors/compaction/plan/partitions.ts';
import { compactTable, mayRewrite, type RoundRequest } from '../connectors/compaction/round.ts';
import type { Shard } from '../connectors/compaction/scope.ts';
import { prepareWorkers } from '../connectors/compaction/task.ts';
import { parseByteSize, parseDuration } from '../core/config/options.ts';
import { errorFromData, VarveError } from '../core/errors.ts';
import { openWorkers } from '../core/pipeline/workers.ts';
import type { SinkTable } from '../core/table/table-sink.ts';
import type { UpkeepReport } from '../core/table/upkeep/upkeep.ts';
import { formatBytes, SECOND_MS } from '../core/units.ts';
import { bothConditions, TABLE_HELP } from './arguments.ts';
import { withTables, type OpenedTables } from './open-table.ts';
import { describeCompaction, describePreview, type TablePreview, type TableRound } from './output/compact-report.ts';
import { action, type Session } from './session.ts';
import { withTelemetry } from './telemetry.ts';

/** With no ingest to share the threads with, finishing sooner is worth a few short files. */
const LEAST_PART_SHARE = 1 / 8;
/** For logs, where no progress bar shows. */
const PROGRESS_LOG_MS = 30 * SECOND_MS;

export interface CompactFlags {
  full?: boolean;
  dryRun?: boolean;
  where?: string;
  shard?: Shard;
  maxTime?: number;
  maxBytes?: number;
}

export function define(command: Command): void {
  command
    .argument('<TABLE>', TABLE_HELP)
    .option('--full', 'merge each partition down to one sorted run, even where data still arrives')
    .option('--dry-run', 'print the tasks, and change nothing')
    .option('--where <condition>', 'only partitions that may match, such as "ts >= \'2026-01-01\'"', bothConditions)
    .option('--shard <I/N>', "this machine's part of the partitions, from 1/N to N/N", parseShard)
    .option('--max-time <duration>', 'start no task after this long, such as 10m', flagParser(parseDuration))
    .option('--max-bytes <size>', 'rewrite no more than this, such as 50GiB', flagParser(parseByteSize))
    .action(action(compact));
}

async function compact(session: Session, target: string, flags: CompactFlags): Promise<void> {
  const { output } = session;
  await withTables(session, target, async (opened) => {
    if (flags.dryRun) {
      const tables = await previewTables(opened, flags);
      return output.result({ dryRun: true, tables }, tables.flatMap(describePreview));
    }
    const tables = await withTelemetry(session, opened.pipeline, (observed) =>
      compactTables(observed, opened, flags, session.stopSignal()),
    );
    output.result({ dryRun: false, tables }, tables.flatMap(describeCompaction));
    const failure = tables.flatMap((table) => table.compaction?.failures ?? []).at(0);
    if (failure) throw errorFromData(failure);
  });
}

/** One round of compaction and upkeep on each table, with a progress bar. Tasks that fail are in the result. */
export async function compactTables(
  session: Session,
  opened: OpenedTables,
  flags: CompactFlags,
  signal: AbortSignal = new AbortController().signal,
): Promise<TableRound[]> {
  const { runtime, emit } = session;
  const { limits } = opened.pipeline;
  // The threads start while this one plans.
  const workers = openWorkers({ runtime, limits });
  prepareWorkers(workers, opened.tables[0]);
  try {
    const request = await requestOf(opened, flags);
    const rounds: TableRound[] = [];
    for (const target of opened.tables) {
      const startMs = runtime.now();
      const { onProgress, end } = showProgress(session, target.name);
      const context = { runtime, emit, limits, workers, signal };
      const compaction = mayRewrite(target)
        ? await compactTable(target, { ...request, onProgress }, context).finally(end)
        : undefined;
      const upkeep = signal.aborted ? undefined : await runUpkeep(target, request, { signal, workers });
      const durationMs = runtime.now() - startMs;
      rounds.push({ table: target.name, compaction, capReached: request.caps.reached, upkeep, durationMs });
    }
    return rounds;
  } finally {
    await workers.close();
  }
}

async function previewTables(opened: OpenedTables, flags: CompactFlags): Promise<TablePreview[]> {
  const request = await requestOf(opened, flags);
  const previews: TablePreview[] = [];
  // Counting the rows that are past `retain` may take reading some files.
  const workers = openWorkers({ runtime: opened.context.runtime, limits: opened.pipeline.limits, inProcess: true });
  for (const target of opened.tables) {
    const preview = mayRewrite(target) ? await new Outlook(target, request).preview() : undefined;
    const compaction = preview && {
      ...preview,
      bytesToRewrite: bytesOf(preview.tasks),
      tasks: preview.tasks.map((task) => ({ ...task, partition: labelOf(task.partition, target.table.layout()) })),
    };
    const upkeep = await runUpkeep(target, request, { dryRun: true, workers });
    previews.push({ table: target.name, compaction, capReached: request.caps.reached, upkeep });
  }
  return previews;
}

async function requestOf({ pipeline, context }: OpenedTables, flags: CompactFlags): Promise<RoundRequest> {
  if (pipeline.compaction?.definition !== sortCompaction) {
    const fix = 'remove `type` from the compaction block, or let `varve run` run that compactor';
    throw new VarveError('config', '`varve compact` runs only the built-in compactor', { fix });
  }
  const options = pipeline.compaction.options as CompactionOptions;
  const { full, where, shard, maxBytes, maxTime } = flags;
  return {
    options,
    policy: await loadPolicy(options, context),
    caps: new Caps(context.runtime, { maxBytes, maxMs: maxTime }),
    full,
    scope: { where, shard },
    leastPartShare: LEAST_PART_SHARE,
  };
}

/** Upkeep covers the whole table, so the first shard does it for all. */
async function runUpkeep(
  target: SinkTable,
  { options, scope }: RoundRequest,
  how: Parameters<SinkTable['runUpkeep']>[0],
): Promise<UpkeepReport | undefined> {
  if (scope?.shard && scope.shard.index > 0) return undefined;
  return target.runUpkeep({ keepHistoryMs: options.keep_history, ...how });
}

function showProgress({ output, runtime }: Session, table: string): Pick<RoundRequest, 'onProgress'> & { end(): void } {
  const bar = output.progress('compacting');
  let loggedMs = runtime.now();
  return {
    end: bar.end,
    onProgress(doneBytes, totalBytes) {
      const note = `${formatBytes(doneBytes)} of ${formatBytes(totalBytes)}`;
      bar.update(doneBytes, totalBytes, note);
      if (runtime.now() - loggedMs < PROGRESS_LOG_MS) return;
      loggedMs = runtime.now();
      output.log.info({ table, doneBytes: Math.round(doneBytes), totalBytes }, `${table}: merged ${note}`);
    },
  };
}

function parseShard(text: string): Shard {
  const [number, count] = /^(\d+)\/(\d+)$/.exec(text.trim())?.slice(1).map(Number) ?? [];
  if (number >= 1 && number <= count) return { index: number - 1, count };
  throw new InvalidArgumentError('Shards count from 1: three machines take 1/3, 2/3 and 3/3.');
}

function flagParser(parse: (text: string) => number): (text: string) => number {
  return (text) => {
    try {
      return parse(text);
    } catch (error) {
      throw error instanceof VarveError ? new InvalidArgumentError(`${error.message}: ${error.fix}.`) : error;
    }
  };
}
