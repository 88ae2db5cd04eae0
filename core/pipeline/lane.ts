import { VarveError } from '../errors.ts';
import type { Runtime } from '../runtime.ts';
import type { Task } from './compaction.ts';
import type { Context } from './component.ts';
import type { LaneBudget } from './memory.ts';
import type { Pipeline } from './pipeline.ts';
import type { CoordinatorCalls, LaneCalls } from './protocol.ts';
import { Reading } from './reading.ts';
import { Peer, type Port } from './rpc.ts';
import { Stages } from './stages.ts';

/** Answers the coordinator over a port, in a worker thread or in-process. A lane with no pipeline only runs tasks. */
export function serveLane(port: Port, runtime: Runtime, budget: LaneBudget, pipeline: Pipeline | undefined): void {
  const writerMemory = { bytes: budget.writerBytes };
  let stages: Stages | undefined;
  let reading: Reading | undefined;
  let task: AbortController | undefined;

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
      reading = new Reading({ pipeline, context, coordinator, stages: openStages, readerBytes, writerMemory }, job);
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
      writerMemory.bytes = budget.writerBytes - budget.taskBytes;
      try {
        const run = (await runtime.load(moduleUrl))[exportName] as Task<unknown, unknown>;
        const progress = (done: number): void => coordinator.tell('taskProgressed', done);
        const setAside = (bytes: number): void => void (budget.setAsideBytes = bytes);
        return await run(input, { runtime, memoryBytes: budget.taskBytes, signal, progress, setAside });
      } finally {
        budget.setAsideBytes = 0;
        writerMemory.bytes = budget.writerBytes;
      }
    },
    abortTask: () => task?.abort(),
  } satisfies LaneCalls);
}
