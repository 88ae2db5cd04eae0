import PQueue from 'p-queue';
import { errorToData, kindOf, messageOf, type ErrorData } from '../../core/errors.ts';
import type { SinkTable } from '../../core/table/table-sink.ts';
import { formatCount } from '../../core/units.ts';
import type { Caps } from './caps.ts';
import { isParquet } from './footers.ts';
import type { CompactionOptions } from './options.ts';
import { bytesOf } from './plan/measures.ts';
import { partitionsOf, type Partition, type SurveyedFile } from './plan/partitions.ts';
import {
  MAX_PASSES,
  planTasks,
  previewRound,
  shapeOf,
  type PlannedTask,
  type Preview,
  type Shape,
} from './plan/planner.ts';
import type { CompactionPolicy, PolicySettings } from './plan/policy.ts';
import { filesInScope, type Scope } from './scope.ts';
import { OrderChecker, surveyTable, type Survey } from './survey.ts';
import { runTask, type RoundContext, type TaskRun } from './task.ts';

/** A task is what a conflict or a crash wastes, and what one commit has to list. */
const MAX_TASK = { targetFiles: 16, inputFiles: 1000 };
/** A writer that changes the same files faster than they can be merged would otherwise keep a round going. */
const MAX_CONFLICTED_PASSES = 3;

export interface RoundRequest {
  options: CompactionOptions;
  policy: CompactionPolicy;
  caps: Caps;
  /** Down to one sorted run, even where data still arrives. */
  full?: boolean;
  scope?: Scope;
  /** Spreading a merge over threads ends each part with a short file. No part is below this share of a full one. */
  leastPartShare?: number;
  /** Lets rounds share what they have learned from footers. */
  orderChecker?: OrderChecker;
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
  /** False when a cap, a signal or conflicts ended the round with tasks left. */
  finished: boolean;
}

/** Plans and merges until nothing is left to gain. A task that fails is reported, and the others go on. */
export function compactTable(target: SinkTable, request: RoundRequest, context: RoundContext): Promise<RoundReport> {
  return new Round(target, request).run(context);
}

/** What `compactTable` would do. It writes nothing. */
export async function previewTable(target: SinkTable, request: RoundRequest): Promise<Preview & { before: Shape }> {
  const round = new Round(target, request);
  const { partitions, settings } = await round.look();
  const preview = previewRound(partitions, request.policy, settings, (bytes) => request.caps.admit(bytes));
  return { ...preview, before: shapeOf(partitions) };
}

/** `varve replay` goes through rejects in the order of their commits, which a rewrite would lose. */
export function mayRewrite({ role }: SinkTable): boolean {
  return role !== 'rejects';
}

interface View {
  survey: Survey;
  partitions: Partition[];
  settings: PolicySettings;
}

type Tally = Omit<RoundReport, 'before' | 'after' | 'finished'>;

class Round {
  readonly #target: SinkTable;
  readonly #request: RoundRequest;
  readonly #orderChecker: OrderChecker;
  readonly #tally: Tally = {
    taskCount: 0,
    filesIn: 0,
    filesOut: 0,
    bytesIn: 0,
    bytesOut: 0,
    conflictCount: 0,
    failures: [],
  };
  /** The files that were there at the start, and the round's own. Chasing later ones, it would never end. */
  #known: Set<string> | undefined;
  readonly #failed = new Set<string>();
  #doneBytes = 0;

  constructor(target: SinkTable, request: RoundRequest) {
    this.#target = target;
    this.#request = request;
    this.#orderChecker = request.orderChecker ?? new OrderChecker();
  }

  async run(context: RoundContext): Promise<RoundReport> {
    let view = await this.look();
    const before = shapeOf(view.partitions);
    let tasks = this.#plan(view);
    for (
      let pass = 0, conflicted = 0;
      tasks.length > 0 && pass < MAX_PASSES && conflicted < MAX_CONFLICTED_PASSES;
      pass++
    ) {
      const { conflictCount } = this.#tally;
      if (!(await this.#runPass(tasks, view, context))) break;
      if (this.#tally.conflictCount > conflictCount) {
        conflicted++;
        // The rival's files hold rows that this round set out to merge.
        this.#known = undefined;
        await this.#target.table.refresh();
      }
      view = await this.look();
      tasks = this.#plan(view);
    }
    return { before, after: shapeOf(view.partitions), ...this.#tally, finished: tasks.length === 0 };
  }

  async look(): Promise<View> {
    const { options, caps, full = false, scope = {} } = this.#request;
    const { table, settings } = this.#target;
    const survey = await surveyTable(table);
    const known = (this.#known ??= new Set(survey.files.map(({ file }) => file.location)));
    const inScope = (await filesInScope(survey, scope)).filter(({ file }) => known.has(file.location));
    const files = await this.#orderChecker.mark({ ...survey, files: inScope }, full);
    const layout = survey.state.layout();
    return {
      survey,
      partitions: partitionsOf(files, layout),
      settings: {
        nowMs: table.runtime.now(),
        sorted: layout.order.keys.length > 0,
        full,
        fileBytes: settings.fileBytes,
        maxDepth: options.max_depth,
        quietAfterMs: options.quiet_after,
        maxTaskBytes: Math.min(settings.fileBytes * MAX_TASK.targetFiles, caps.maxBytes),
        maxTaskFiles: MAX_TASK.inputFiles,
      },
    };
  }

  #plan({ partitions, settings }: View): PlannedTask[] {
    const isUsable = ({ file, deletes }: SurveyedFile): boolean =>
      !this.#failed.has(file.location) && isParquet(file) && deletes.every(isParquet);
    const usable = partitions.map((partition) => ({
      ...partition,
      candidates: partition.candidates.filter(({ files }) => files.every(isUsable)),
    }));
    return planTasks(usable, this.#request.policy, settings);
  }

  /** Returns whether any task started. */
  async #runPass(tasks: readonly PlannedTask[], { survey }: View, context: RoundContext): Promise<boolean> {
    const { caps, leastPartShare = 1, onProgress } = this.#request;
    const passBytes = bytesOf(tasks);
    const totalBytes = this.#doneBytes + passBytes;
    let hasStarted = false;
    const start = async (task: PlannedTask): Promise<void> => {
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
      for (const { location } of outputs) this.#known?.add(location);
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
      for (const { file } of task.files) this.#failed.add(file.location);
      context.emit({ type: 'noted', level: 'warn', message: `${what} failed: ${messageOf(error)}` });
    }
  }
}
