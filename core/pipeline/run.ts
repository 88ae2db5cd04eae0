import { keepCatchingUp } from './catch-up.ts';
import { Coordinator } from './coordinator.ts';
import { withEnds, type Ends, type EndsOptions } from './ends.ts';
import type { PipelineEvent } from './events.ts';
import { InputSchema } from './input-schema.ts';
import { sourceOf, type Pipeline } from './pipeline.ts';
import { Sampler } from './sample.ts';
import { Stages } from './stages.ts';
import { tally, type RunSummary } from './summary.ts';
import { openWorkers, type LanePool } from './workers.ts';

export type { RunSummary };

export interface RunOptions extends EndsOptions {
  /** Commits what is buffered, leaves the group and resolves. */
  signal?: AbortSignal;
  /** Stops after the offsets that were last at the start. A bounded source always does. */
  untilEnd?: boolean;
  /** Runs the lanes on this thread, with `runtime`. */
  inProcess?: boolean;
}

/** Moves records from the pipeline's source to its sink, exactly once. */
export async function runPipeline(pipeline: Pipeline, options: RunOptions): Promise<RunSummary> {
  const { runtime, inProcess, signal = new AbortController().signal } = options;
  const { bounded } = sourceOf(pipeline).definition;
  const endsByItself = bounded || options.untilEnd === true;
  const { summary, count } = tally(runtime);
  const emit = (event: PipelineEvent): void => {
    count(event);
    options.emit?.(event);
  };

  // The threads load their code while this one connects. They ask nothing before they are told to read.
  let ready: { ends: Ends; schema: InputSchema; coordinator: Coordinator };
  const pool = openWorkers({
    runtime,
    inProcess,
    limits: pipeline.limits,
    ingest: {
      pipeline,
      calls: {
        emit(event) {
          emit(event);
          if (event.type === 'fileWritten' && event.reason !== 'commit') ready.coordinator.countFile();
        },
        learn: (discovered) => ready.schema.agree(ready.ends.sink, discovered),
        ask: async (question) => ready.ends.sink.answer?.(question),
      },
    },
  });
  try {
    await withEnds(pipeline, { runtime, emit }, async (ends) => {
      const stages = await Stages.open(pipeline, ends.context);
      const schema = new InputSchema(pipeline, stages);
      const sampler = new Sampler(pipeline, ends.context, stages);
      const coordinator = new Coordinator({ ends, schema, sampler, lanes: pool.lanes, bounded, endsByItself, signal });
      ready = { ends, schema, coordinator };
      void pool.crashed.then((error) => coordinator.fail(error));
      if (await coordinator.start()) await runBesideCompaction(pipeline, ends, pool, coordinator, endsByItself);
      if (!endsByItself || signal.aborted) return;
      await ends.sink.catchUp?.({ workers: pool, signal, mustFinish: true }).catch((error: unknown) => {
        if (!signal.aborted) throw error;
      });
    });
  } finally {
    await pool.close();
  }
  return summary();
}

async function runBesideCompaction(
  { compaction, limits }: Pipeline,
  ends: Ends,
  workers: LanePool,
  coordinator: Coordinator,
  endsByItself: boolean,
): Promise<void> {
  const { context, sink } = ends;
  const ingestEnded = new AbortController();
  const isLeader = (): boolean => coordinator.isLeader();
  const compacting = compaction?.definition
    .serve(compaction.options, {
      ...context,
      sink,
      limits,
      workers,
      endsByItself,
      isLeader,
      signal: ingestEnded.signal,
    })
    .catch((error: unknown) => ingestEnded.signal.aborted || coordinator.fail(error));
  const catchingUp = keepCatchingUp(ends, workers, isLeader, ingestEnded.signal);
  try {
    await coordinator.run();
  } finally {
    ingestEnded.abort();
    await Promise.all([compacting, catchingUp]);
  }
}
