import { isDeepStrictEqual } from 'node:util';
import { VarveError } from '../errors.ts';
import type { Runtime } from '../runtime.ts';
import type { Component } from './component.ts';
import type { Configured, Pipeline } from './pipeline.ts';

/** A pipeline as plain data: each definition is cut down to the kind and type by which its module is searched. */
export type PortablePipeline = Pipeline & { readonly portable: true };

type AnyConfigured = Configured<Component>;

/** Undefined if a component has no module or has options that are not plain data, such as a client or a function. */
export function toPortable(pipeline: Pipeline): PortablePipeline | undefined {
  if (!laneComponents(pipeline).every(({ moduleUrl, options }) => moduleUrl && isPlainData(options))) return undefined;
  const cut = laneComponents(pipeline).map(({ definition: { kind, type }, ...rest }) => ({
    ...rest,
    definition: { kind, type } as Component,
  }));
  return { ...withLaneComponents(pipeline, cut), portable: true };
}

export async function fromPortable(portable: PortablePipeline, runtime: Runtime): Promise<Pipeline> {
  const loading = laneComponents(portable).map(async ({ definition: { kind, type }, options, moduleUrl }) => {
    const exported = Object.values(await runtime.load(moduleUrl!)).flat() as (Component | undefined)[];
    const definition = exported.find((candidate) => candidate?.kind === kind && candidate.type === type);
    if (!definition) throw new VarveError('internal', `${moduleUrl} exports no ${kind} of type ${type}`);
    return { definition, options, moduleUrl };
  });
  return withLaneComponents(portable, await Promise.all(loading));
}

function laneComponents({ source, format, sink, processors }: Pipeline): AnyConfigured[] {
  return [source!, format, sink, ...processors];
}

function withLaneComponents(pipeline: Pipeline, [source, format, sink, ...processors]: AnyConfigured[]): Pipeline {
  return { ...pipeline, source, format, sink, processors, compaction: undefined } as unknown as Pipeline;
}

function isPlainData(value: unknown): boolean {
  try {
    // A clone silently loses its class, so being cloneable is not enough.
    return isDeepStrictEqual(structuredClone(value), value);
  } catch {
    return false;
  }
}
