import { kindOf, messageOf, VarveError } from '../../core/errors.ts';
import type { CompactionContext } from '../../core/pipeline/compaction.ts';
import { retry } from '../../core/retry.ts';
import { sumOf } from '../../core/sum.ts';
import type { DataFile } from '../../core/table/layout.ts';
import { commitRewrite } from '../../core/table/rewrite.ts';
import type { SinkTable } from '../../core/table/table-sink.ts';
import { REWRITE_MODULE_URL } from './execute/rewrite.ts';
import type { RewriteInput, RewriteOutput } from './execute/types.ts';
import { partsOf, type Part } from './parts.ts';
import { maxOf } from './plan/measures.ts';
import type { PlannedTask } from './plan/planner.ts';
import { newRunName, type Survey } from './survey.ts';

const PART_ATTEMPTS = 4;

export type RoundContext = Pick<CompactionContext, 'runtime' | 'emit' | 'limits' | 'workers' | 'signal'>;

export interface TaskRun {
  target: SinkTable;
  survey: Survey;
  task: PlannedTask;
  /** How many threads it may spread over. */
  threadCount: number;
  /** Hears what share of the task's rows has been read. */
  onProgress(share: number): void;
}

/** Gets every thread ready, without waiting. What fails here fails again in a task, which reports it. */
export function prepareWorkers(workers: RoundContext['workers'], { table }: SinkTable): void {
  const call = { moduleUrl: REWRITE_MODULE_URL, exportName: 'prepareToRewrite', input: table.layout().dataLocation };
  for (let thread = 0; thread < workers.count; thread++) workers.run(call).catch(() => {});
}

/** Rewrites a task's files and commits the result, all or nothing. Throws `fenced` if the table moved under it. */
export async function runTask(run: TaskRun, context: RoundContext): Promise<DataFile[]> {
  const { target, survey, task } = run;
  const outputs: DataFile[] = [];
  const drop = (): Promise<void> =>
    // What cannot be deleted now is an orphan, which upkeep removes.
    target.table.store.delete(outputs.map((file) => file.location)).catch(() => {});
  try {
    const results = await rewriteParts(run, context, outputs);
    checkRows(task, results);
  } catch (error) {
    await drop();
    throw error;
  }
  try {
    const { sequenceNumber } = survey.state.currentSnapshot!;
    await commitRewrite(target.table, { inputs: task.files, outputs, sequenceNumber }, { signal: context.signal });
  } catch (error) {
    // After any other error, the commit may have landed.
    if (kindOf(error) === 'fenced') await drop();
    throw error;
  }
  return outputs;
}

/** Adds to `outputs` even when it throws. It ends only once all parts have, so no file can appear later. */
async function rewriteParts(run: TaskRun, context: RoundContext, outputs: DataFile[]): Promise<RewriteOutput[]> {
  const { target, survey, task } = run;
  const { runtime, limits, workers } = context;
  const { specs, nameMapping } = survey.tableFiles;
  const shared: Omit<RewriteInput, keyof Part> = {
    layout: survey.state.layout(),
    settings: target.settings,
    s3: target.s3,
    specs,
    nameMapping,
    spill: { folder: limits.spillFolder, maxBytes: Math.floor(limits.spillBytes / workers.count) },
    run: newRunName(
      maxOf(task.files, ({ changedMs }) => changedMs),
      runtime,
    ),
  };
  const parts = await partsOf(task, survey, run.threadCount);
  const rowsDone = parts.map(() => 0);
  const rowCount = Math.max(rowsOf(task), 1);
  const failed = new AbortController();
  const signal = AbortSignal.any([context.signal, failed.signal]);
  const onRetry = (error: unknown): void =>
    context.emit({ type: 'attemptFailed', action: 'compaction', cause: messageOf(error) });

  const results: RewriteOutput[] = [];
  const rewrite = async (part: Part, index: number): Promise<void> => {
    const onProgress = (done: number): void => {
      rowsDone[index] = done;
      run.onProgress(Math.min(sumOf(rowsDone, Number) / rowCount, 1));
    };
    const input = { ...shared, ...part };
    const call = { moduleUrl: REWRITE_MODULE_URL, exportName: 'rewriteFiles', input, signal, onProgress };
    const result = await retry(runtime, { attempts: PART_ATTEMPTS, signal, onRetry }, () =>
      workers.run<RewriteInput, RewriteOutput>(call),
    );
    results.push(result);
    for (const file of result.files) outputs.push(file);
  };
  await Promise.all(parts.map((part, index) => rewrite(part, index).catch((error: unknown) => failed.abort(error))));
  failed.signal.throwIfAborted();
  return results;
}

function checkRows(task: PlannedTask, results: readonly RewriteOutput[]): void {
  const read = sumOf(results, (result) => result.rowsRead);
  const deleted = sumOf(results, (result) => result.rowsDeleted);
  const written = sumOf(results, (result) => sumOf(result.files, (file) => file.rowCount));
  if (read === rowsOf(task) && written === read - deleted) return;
  const counts = `${rowsOf(task)} rows listed, ${read} read, ${deleted} deleted and ${written} written`;
  const files = `${task.files[0].file.location} and the files merged with it`;
  throw new VarveError('unreadable', `the rows of ${files} do not add up (${counts}), so nothing was committed`, {
    fix: 'their bounds may be wrong: rewrite them with the engine that wrote them, or compact with one thread',
  });
}

function rowsOf(task: PlannedTask): number {
  return sumOf(task.files, ({ file }) => file.rowCount);
}
