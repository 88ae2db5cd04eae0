import { builtInComponents } from './components.ts';
import * as loader from './core/config/load.ts';
import { entryOf } from './core/config/registry.ts';
import type { Environment } from './core/config/variables.ts';
import { nodeRuntime } from './core/node-runtime.ts';
import type { Component } from './core/pipeline/component.ts';
import type { PipelineEvent } from './core/pipeline/events.ts';
import * as engine from './core/pipeline/run.ts';
import { sampleRows, type Sample } from './core/pipeline/sample.ts';
import type { Pipeline } from './core/pipeline/pipeline.ts';
import type { ScanRequest } from './core/table/scan/open.ts';
import type { Scan } from './core/table/scan/scan.ts';

export interface ComponentBlock {
  type?: string;
  [option: string]: unknown;
}

/** A pipeline file as an object. docs/reference.md lists every key. */
export interface PipelineConfig {
  name: string;
  source?: ComponentBlock;
  format?: ComponentBlock | string;
  schema?: Record<string, unknown>;
  processors?: readonly ComponentBlock[];
  sink: ComponentBlock;
  compaction?: ComponentBlock | 'off';
  plugins?: readonly string[];
  [key: string]: unknown;
}

export interface LoadOptions {
  /** Your own components. A pipeline that uses one runs on this thread; those under `plugins` use worker threads. */
  components?: readonly Component[];
  /** For `${NAME}` in a YAML file. Defaults to `process.env`. */
  env?: Environment;
  /** Where relative paths start. Defaults to the file's folder, or else the working folder. */
  folder?: string;
}

export interface RunOptions extends LoadOptions {
  /** Stops after the offsets that were last at the start. */
  untilEnd?: boolean;
  /** Commits what is buffered, and resolves. */
  signal?: AbortSignal;
  onEvent?(event: PipelineEvent): void;
}

/** Runs a pipeline, given as the path of a YAML file or as an object. Rejects with a `VarveError`. */
export async function runPipeline(
  input: string | PipelineConfig,
  options: RunOptions = {},
): Promise<engine.RunSummary> {
  const { untilEnd, signal, onEvent: emit } = options;
  return engine.runPipeline(await loadPipeline(input, options), { runtime: nodeRuntime(), untilEnd, signal, emit });
}

/** The rows that a few of the source's records would give, and the records that are bad. Writes nothing. */
export async function samplePipeline(input: string | PipelineConfig, options: LoadOptions = {}): Promise<Sample> {
  return sampleRows(await loadPipeline(input, options), { runtime: nodeRuntime() });
}

/** Validates a pipeline without touching any service. Rejects with a `ConfigError` that lists every problem. */
export function loadPipeline(input: string | PipelineConfig, options: LoadOptions = {}): Promise<Pipeline> {
  const own = (options.components ?? []).map((definition) => entryOf(definition));
  return loader.loadPipeline(input, {
    env: options.env,
    folder: options.folder,
    components: [...own, ...builtInComponents],
  });
}

/** Opens a scan of a folder or URL or, with `catalog`, of a name such as `db.clicks`. Its `batches()` give the rows. */
export async function scanTable(table: string, request: ScanRequest = {}): Promise<Scan> {
  // The SQL parser is slow to load, and most programs have no use for it.
  const { openScan } = await import('./core/table/scan/open.ts');
  return openScan(nodeRuntime(), table, request);
}

export type { ScanReport } from './core/table/scan/report.ts';
export type { Scan, ScanRequest };
export { ConfigError, type ConfigProblem } from './core/config/problems.ts';
export { VarveError, type ErrorKind } from './core/errors.ts';
export type { RunSummary } from './core/pipeline/run.ts';
export type { Component, Pipeline, PipelineEvent, Sample };

// For writing components.
export { z } from 'zod';
export { byteSize, columnType, duration, s3Settings, stringList } from './core/config/options.ts';
export type { Context, OptionProblem } from './core/pipeline/component.ts';
export { defineFormat } from './core/pipeline/format.ts';
export type * from './core/pipeline/format.ts';
export { defineMap, type MapDefinition, type PlainRow } from './core/pipeline/map.ts';
export { applyMoves, type Move, type Position, type SplitPosition } from './core/pipeline/position.ts';
export { defineProcessor } from './core/pipeline/processor.ts';
export type * from './core/pipeline/processor.ts';
export { rawBatchOf } from './core/pipeline/raw-batch.ts';
export { defineSink } from './core/pipeline/sink.ts';
export type * from './core/pipeline/sink.ts';
export { defineSource, TOMBSTONE } from './core/pipeline/source.ts';
export type * from './core/pipeline/source.ts';
export type { Runtime } from './core/runtime.ts';
export type { ObjectStore } from './core/storage/store.ts';

// Columns.
export type { Column, ColumnBatch } from './core/columns/batch.ts';
export { parseScalar } from './core/columns/parse/text-writers.ts';
export { takeBatch } from './core/columns/take.ts';
export { formatScalar, toPlain } from './core/columns/text.ts';
export type { DataType, Field } from './core/columns/types.ts';
export { batchOf, columnOf, rowsOf, valueAt, type Row, type Scalar, type Value } from './core/columns/values.ts';

// For writing a compaction policy.
export { clustersOf } from './connectors/compaction/plan/measures.ts';
export type { Candidate, CompactionPolicy, Merge, PolicySettings } from './connectors/compaction/plan/policy.ts';
export { tieredPolicy } from './connectors/compaction/plan/tiered-policy.ts';
