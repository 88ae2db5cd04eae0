import type { Field } from '../columns/types.ts';
import { VarveError } from '../errors.ts';
import type { CompactionDefinition } from './compaction.ts';
import type { Component } from './component.ts';
import type { FormatDefinition, NewFieldPolicy } from './format.ts';
import type { ProcessorDefinition } from './processor.ts';
import type { SinkDefinition } from './sink.ts';
import type { SourceDefinition } from './source.ts';

/** A pipeline file after validation, with every default filled in. */
export interface Pipeline {
  name: string;
  folder: string;
  /** `varve compact` needs none. */
  source: Configured<SourceDefinition> | undefined;
  format: Configured<FormatDefinition>;
  /** The input fields that the file declares. */
  declared: readonly Field[];
  records: RecordPolicy;
  processors: readonly Configured<ProcessorDefinition>[];
  sink: Configured<SinkDefinition>;
  compaction: Configured<CompactionDefinition> | undefined;
  limits: Limits;
  http: HttpSettings;
}

export interface Configured<Definition extends Component> {
  definition: Definition;
  options: unknown;
  /** A module that exports the definition. Without one, worker threads cannot load it, and lanes run in-process. */
  moduleUrl: string | undefined;
}

export interface RecordPolicy {
  newFields: NewFieldPolicy;
  /** Fields found in records become columns only up to this many leaf columns. */
  maxColumns: number;
  badRecords: 'reject' | 'stop';
  tombstones: 'skip' | 'keep';
}

export interface Limits {
  threads: number;
  /** For the whole process. */
  memoryBytes: number;
  spillFolder: string;
  spillBytes: number;
}

/** For the command line's server. The engine does not look at it. */
export interface HttpSettings {
  port: number | undefined;
  host: string | undefined;
  stallAfterMs: number;
}

export function sourceOf({ source }: Pipeline): Configured<SourceDefinition> {
  if (source) return source;
  throw new VarveError('config', 'the pipeline has no source', {
    fix: 'add one, such as source: {type: kafka, brokers: localhost:9092, topics: [clicks]}',
  });
}
