import PQueue from 'p-queue';
import { errorToData, kindOf, messageOf, type ErrorData } from '../../core/errors.ts';
import { isLeased } from '../../core/table/lease.ts';
import type { SinkTable } from '../../core/table/table-sink.ts';
import { formatCount } from '../../core/units.ts';
import { Outlook, type PlanRequest, type View } from './outlook.ts';
import { bytesOf } from './plan/measures.ts';
import { MAX_PASSES, shapeOf, type PlannedTask, type Shape } from './plan/planner.ts';
import { runTask, type RoundContext, type TaskRun } from './task.ts';

/** A writer that changes the same files faster than they can be merged would otherwise keep a round going. */
const MAX_CONFLICTED_PASSES = 3;

export interface RoundRequest extends PlanRequest {
  /** Spreading a merge over threads ends each part with a short file. No part is below this share of a full one. */
  leastPartShare?: number;
  /** The total grows as later passes are planned. */
  onProgress?(doneBytes: number, totalBytes: number): void;
}

export interface RoundReport {
  before: Shape;
  after: Shape;
  /** Those that were committed, as are the files and bytes. */
  taskCount: number;
  filesIn: number;
  filesOut: number;
  bytesIn: number;
  bytesOut: number;
  /** Tasks whose output was dropped because another writer changed their files. */
  conflictCount: number;
  failures: ErrorData[];
  /** False when a cap, a signal, a lease or conflicts ended the round with tasks left. */
  finished: boolean;
}

/** Plans and merges until nothing is left to gain. A task that fails is reported, and the others go on. */
export function compactTable(target: SinkTable, request: RoundRequest, context: RoundContext): Promise<RoundReport> {
  return new Round(target, request).run(context);
}

/** `varve replay` goes through rejects in the order of their commits, which a rewrite would lose. */
export function mayRewrite({ role }: SinkTable): boolean {
  return role !== 'rejects';
}

type Tally = Omit<RoundReport, 'before' | 'after' | 'finished'>;

/** What a pass found before it merged, and how that went. */
interface Pass {
  shape: Shape;
  taskCount: number;
  debtBytes: number;
  hasStarted: boolean;
  hadConflicts: boolean;
}

class Round {
  readonly #target: SinkTable;
  readonly #request: RoundRequest;
  readonly #outlook: Outlook;
  readonly #tally: Tally = {
    taskCount: 0,
    filesIn: 0,
    filesOut: 0,
    bytesIn: 0,
    bytesOut: 0,
    conflictCount: 0,
    failures: [],
  };
  #doneBytes = 0;

  constructor(target: SinkTable, request: RoundRequest) {
    this.#target = target;
    this.#request = request;
    this.#outlook = new Outlook(target, request);
  }

  async run(context: RoundContext): Promise<RoundReport> {
    const { runtime, emit } = context;
    const startMs = runtime.now();
    const tally = this.#tally;
    let pass = await this.#lookAndMerge(true, context);
    const before = pass.shape;
    let conflictedPasses = 0;
    for (let count = 1; pass.hasStarted; count++) {
      if (pass.hadConflicts) {
        conflictedPasses++;
        await this.#outlook.startOver();
      }
      pass = await this.#lookAndMerge(count < MAX_PASSES && conflictedPasses < MAX_CONFLICTED_PASSES, context);
    }
    const { shape: after, debtBytes, taskCount } = pass;
    const trouble = { debtBytes, conflictCount: tally.conflictCount, failureCount: tally.failures.length };
    emit({ type: 'roundEnded', table: this.#target.name, durationMs: runtime.now() - startMs, ...after, ...trouble });
    return { before, after, ...tally, finished: taskCount === 0 };
  }

  /** The view lists every file of the table, so it must be gone before the next pass makes its own. */
  async #lookAndMerge(mayMerge: boolean, context: RoundContext): Promise<Pass> {
    const view = await this.#outlook.look();
    const tasks = this.#outlook.plan(view);
    const { conflictCount } = this.#tally;
    const hasStarted = mayMerge && (await this.#runPass(tasks, view, context));
    const hadConflicts = this.#tally.conflictCount > conflictCount;
    return {
      shape: shapeOf(view.partitions),
      taskCount: tasks.length,
      debtBytes: bytesOf(tasks),
      hasStarted,
      hadConflicts,
    };
  }

  /** Returns whether any task started. */
  async #runPass(tasks: readonly PlannedTask[], { survey }: View, context: RoundContext): Promise<boolean> {
    const { caps, leastPartShare = 1, onProgress } = this.#request;
    const passBytes = bytesOf(tasks);
    const totalBytes = this.#doneBytes + passBytes;
    let hasStarted = false;
    const start = async (task: PlannedTask): Promise<void> => {
      // A delete or an update is under way, and would only have to do these files again.
      if (isLeased(this.#target.table.state, context.runtime.now())) return;
      if (context.signal.aborted || !caps.admit(task.sizeBytes)) return;
      hasStarted = true;
      const fairShare = Math.round((context.workers.count * task.sizeBytes) / passBytes);
      const mostParts = Math.floor(task.sizeBytes / (this.#target.settings.fileBytes * leastPartShare));
      const threadCount = Math.max(Math.min(fairShare, mostParts), 1);
      let doneShare = 0;
      const advance = (share: number): void => {
        this.#doneBytes += (share - doneShare) * task.sizeBytes;
        doneShare = share;
        onProgress?.(this.#doneBytes, totalBytes);
      };
      await this.#attempt({ target: this.#target, survey, task, threadCount, onProgress: advance }, context);
      advance(1);
    };
    // One more than the threads, so that none of them idles during a commit.
    await new PQueue({ concurrency: context.workers.count + 1 }).addAll(tasks.map((task) => () => start(task)));
    return hasStarted;
  }

  async #attempt(run: TaskRun, context: RoundContext): Promise<void> {
    const { task } = run;
    const tally = this.#tally;
    try {
      const outputs = await runTask(run, context);
      this.#outlook.landed(outputs);
      const moved = {
        filesIn: task.files.length,
        filesOut: outputs.length,
        bytesIn: task.sizeBytes,
        bytesOut: bytesOf(outputs),
      };
      for (const key of Object.keys(moved) as (keyof typeof moved)[]) tally[key] += moved[key];
      tally.taskCount++;
      context.emit({ type: 'filesCompacted', table: this.#target.name, ...moved });
    } catch (error) {
      if (context.signal.aborted) return;
      const what = `${this.#target.name}: a merge of ${formatCount(task.files.length, 'file')}`;
      if (kindOf(error) === 'fenced') {
        tally.conflictCount++;
        context.emit({ type: 'noted', level: 'info', message: `${what} is planned again: ${messageOf(error)}` });
        return;
      }
      tally.failures.push(errorToData(error));
      this.#outlook.failed(task);
      context.emit({ type: 'noted', level: 'warn', message: `${what} failed: ${messageOf(error)}` });
    }
  }
}
