import type { Runtime } from '../runtime.ts';
import type { Context } from './component.ts';
import type { PipelineEvent } from './events.ts';
import { findMisfits, type Misfit } from './misfit.ts';
import { sourceOf, type Pipeline } from './pipeline.ts';
import { Sightings } from './sightings.ts';
import type { Sink, SinkState } from './sink.ts';
import type { Enumerator, Split } from './source.ts';

export interface EndsOptions {
  runtime: Runtime;
  emit?(event: PipelineEvent): void;
}

/** The coordinator's side of a pipeline's source and sink. */
export interface Ends {
  context: Context;
  sink: Sink;
  enumerator: Enumerator;
  /** What the sink's watermark comes from. Empty unless a run fills it. */
  sightings: Sightings;
}

export function contextOf({ name, folder }: Pipeline, { runtime, emit = () => {} }: EndsOptions): Context {
  return { pipelineName: name, folder, runtime, emit };
}

/** Opens both ends for the length of `use`. */
export async function withEnds<T>(
  pipeline: Pipeline,
  options: EndsOptions,
  use: (ends: Ends) => Promise<T>,
): Promise<T> {
  const context = contextOf(pipeline, options);
  const source = sourceOf(pipeline);
  const { definition: compaction, options: compactionOptions } = pipeline.compaction ?? {};
  const sightings = new Sightings();
  const sink = await pipeline.sink.definition.open(pipeline.sink.options, {
    ...context,
    lateAfterMs: compaction?.lateAfterMs?.(compactionOptions),
    keepHistoryMs: compaction?.keepHistoryMs?.(compactionOptions),
    watermarkOf: (position) => sightings.watermarkOf(position),
  });
  let enumerator: Enumerator | undefined;
  try {
    enumerator = await source.definition.openEnumerator(source.options, { ...context, format: pipeline.format });
    return await use({ context, sink, enumerator, sightings });
  } finally {
    await Promise.all([enumerator?.close(), sink.close()]);
  }
}

/** Where the source and the sink stand, and what would stop a run from there. */
export async function lookAtEnds(
  { sink, enumerator }: Ends,
  discover = (): Promise<readonly Split[]> => enumerator.discover(),
): Promise<{ state: SinkState; splits: readonly Split[]; misfits: Misfit[] }> {
  // In this order, the position cannot be past the end merely because another replica committed in between.
  const state = await sink.load();
  const splits = await discover();
  return { state, splits, misfits: findMisfits(state, splits, enumerator.replacedCause) };
}
