import { VarveError } from '../errors.ts';
import type { Runtime } from '../runtime.ts';
import type { Task } from './compaction.ts';
import type { Context } from './component.ts';
import { furtherColumnBytes, type LaneBudget } from './memory.ts';
import type { Pipeline } from './pipeline.ts';
import type { CoordinatorCalls, LaneCalls } from './protocol.ts';
import { Reading } from './reading.ts';
import { Peer, type Port } from './rpc.ts';
import { Stages } from './stages.ts';

/** With a task's half, this leaves the writer a quarter. */
const MOST_COLUMN_SHARE = 1 / 4;

/** Answers the coordinator over a port, in a worker thread or in-process. A lane with no pipeline only runs tasks. */
export function serveLane(port: Port, runtime: Runtime, budget: LaneBudget, pipeline: Pipeline | undefined): void {
  const writerMemory = { bytes: budget.writerBytes };
  let stages: Stages | undefined;
  let reading: Reading | undefined;
  let task: AbortController | undefined;
  const taken = { byTask: 0, byTaskColumns: 0, byIngestColumns: 0 };
  const take = (change: Partial<typeof taken>): void => {
    Object.assign(taken, change);
    writerMemory.bytes = budget.writerBytes - taken.byTask - taken.byIngestColumns;
    budget.setAsideBytes = taken.byTaskColumns + taken.byIngestColumns;
  };
  const onColumns = (leafCount: number): void =>
    take({ byIngestColumns: Math.min(furtherColumnBytes(leafCount), budget.writerBytes * MOST_COLUMN_SHARE) });

  const coordinator: Peer<CoordinatorCalls> = new Peer(port, {
    read(job) {
      if (!pipeline) throw new VarveError('internal', 'this lane has no pipeline to read for');
      const context: Context = {
        pipelineName: pipeline.name,
        folder: pipeline.folder,
        runtime,
        emit: (event) => coordinator.tell('emit', event),
      };
      // Kept between readings, as formats and processors cache what they fetch.
      const openStages = async (): Promise<Stages> => (stages ??= await Stages.open(pipeline, context));
      const { readerBytes } = budget;
      const parts = { pipeline, context, coordinator, stages: openStages, readerBytes, writerMemory, onColumns };
      reading = new Reading(parts, job);
      return reading.run();
    },
    seal: (last) => reading!.seal(last),
    extend: () => reading?.extend(),
    async stop() {
      const stopping = reading;
      reading = undefined;
      await stopping?.stop();
    },
    async runTask({ moduleUrl, exportName, input }) {
      const { signal } = (task = new AbortController());
      take({ byTask: budget.taskBytes });
      try {
        const run = (await runtime.load(moduleUrl))[exportName] as Task<unknown, unknown>;
        const progress = (done: number): void => coordinator.tell('taskProgressed', done);
        const setAside = (bytes: number): void => take({ byTaskColumns: bytes });
        return await run(input, { runtime, memoryBytes: budget.taskBytes, signal, progress, setAside });
      } finally {
        take({ byTask: 0, byTaskColumns: 0 });
      }
    },
    abortTask: () => task?.abort(),
  } satisfies LaneCalls);
}
