import { extname } from 'node:path';
import { Worker } from 'node:worker_threads';
import PQueue from 'p-queue';
import { messageOf, VarveError } from '../errors.ts';
import type { Runtime } from '../runtime.ts';
import type { TaskCall, Workers } from './compaction.ts';
import { takeOverCollection } from './garbage.ts';
import type { LaneThreadData } from './lane-thread.ts';
import { serveLane } from './lane.ts';
import { laneBudget, MAIN_HEAP_BYTES, type LaneBudget } from './memory.ts';
import type { Limits, Pipeline } from './pipeline.ts';
import { toPortable } from './portable.ts';
import type { CoordinatorCalls, LaneCalls } from './protocol.ts';
import { Peer, portPair } from './rpc.ts';

export type Lane = Peer<LaneCalls>;

export interface WorkerOptions {
  runtime: Runtime;
  limits: Limits;
  /** Runs the lanes on this thread, with this runtime. Worker threads always use the real one. */
  inProcess?: boolean;
  /** Given when the lanes are to read, and not only to run tasks. */
  ingest?: { pipeline: Pipeline; calls: Omit<CoordinatorCalls, 'taskProgressed'> };
}

// The file is .ts in a checkout and .js in the package.
const LANE_THREAD_URL = new URL(`./lane-thread${extname(import.meta.filename)}`, import.meta.url);
/** Nearly all data lives in typed arrays, so a larger young heap would only put off freeing them. */
const YOUNG_HEAP_MB = 12;

export function openWorkers(options: WorkerOptions): LanePool {
  return new LanePool(options);
}

/** The process's lanes. Ingest uses them all, and tasks borrow them one each. */
export class LanePool implements Workers {
  readonly lanes: readonly Lane[];
  readonly count: number;
  readonly taskMemoryBytes: number;
  /** Resolves when a thread stops. Calls to its lane fail too, but an idle one may not be called for hours. */
  readonly crashed: Promise<VarveError>;
  private readonly crash = Promise.withResolvers<VarveError>();
  private readonly threads: Worker[] = [];
  private readonly handBackCollection: (() => void) | undefined;
  private readonly tasks: PQueue;
  private readonly running = new Map<Lane, TaskCall<unknown>>();

  constructor({ runtime, limits, inProcess = false, ingest }: WorkerOptions) {
    const budget = laneBudget(limits, ingest !== undefined);
    const portable = ingest && !inProcess ? toPortable(ingest.pipeline) : undefined;
    const usesThreads = !inProcess && (portable !== undefined || !ingest);
    this.handBackCollection = usesThreads ? takeOverCollection(MAIN_HEAP_BYTES) : undefined;
    this.crashed = this.crash.promise;
    this.count = limits.threads;
    this.taskMemoryBytes = budget.taskBytes;
    this.tasks = new PQueue({ concurrency: this.count });
    this.lanes = Array.from({ length: this.count }, (_, index) => {
      const taskProgressed = (done: number): void => this.running.get(this.lanes[index])?.onProgress?.(done);
      const handlers = { ...ingest?.calls, taskProgressed };
      return usesThreads
        ? this.startThread({ budget, pipeline: portable }, handlers)
        : startInProcess(runtime, budget, ingest?.pipeline, handlers);
    });
  }

  run<Input, Output>(call: TaskCall<Input>): Promise<Output> {
    const { moduleUrl, exportName, input, signal } = call;
    return this.tasks.add(async () => {
      signal?.throwIfAborted();
      const lane = this.lanes.find((candidate) => !this.running.has(candidate))!;
      const abort = (): void => lane.tell('abortTask');
      this.running.set(lane, call);
      signal?.addEventListener('abort', abort);
      try {
        return (await lane.call('runTask', { moduleUrl, exportName, input })) as Output;
      } finally {
        signal?.removeEventListener('abort', abort);
        this.running.delete(lane);
      }
    });
  }

  async close(): Promise<void> {
    for (const lane of this.lanes) lane.close(new VarveError('internal', 'the lanes are closed'));
    await Promise.all(this.threads.map((thread) => thread.terminate()));
    this.handBackCollection?.();
  }

  private startThread(workerData: LaneThreadData, handlers: object): Lane {
    const resourceLimits = { maxYoungGenerationSizeMb: YOUNG_HEAP_MB };
    const thread = new Worker(LANE_THREAD_URL, { workerData, resourceLimits });
    const lane: Lane = new Peer(thread, handlers);
    const fix = 'start varve again: it resumes from the last commit';
    const crashed = (cause: unknown): void => {
      const error = new VarveError('internal', `a worker thread stopped: ${messageOf(cause)}`, { fix, cause });
      lane.close(error);
      this.crash.resolve(error);
    };
    thread.on('error', crashed).on('exit', (code) => crashed(`exit code ${code}`));
    this.threads.push(thread);
    return lane;
  }
}

function startInProcess(runtime: Runtime, budget: LaneBudget, pipeline: Pipeline | undefined, handlers: object): Lane {
  const [coordinatorEnd, laneEnd] = portPair();
  serveLane(laneEnd, runtime, budget, pipeline);
  return new Peer(coordinatorEnd, handlers);
}
