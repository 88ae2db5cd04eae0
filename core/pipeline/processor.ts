import type { ColumnBatch } from '../columns/batch.ts';
import type { Field } from '../columns/types.ts';
import type { Component, Context } from './component.ts';
import type { BadRecord } from './format.ts';

export interface ProcessorDefinition<Options = unknown> extends Component<'processor', Options> {
  /** Whether it keeps values from the table. Rejects and logs then hold no part of any record. */
  hidesValues?: boolean;
  /** Runs in every lane, and in the coordinator to learn the columns. */
  open(options: Options, context: Context): Promise<Processor>;
}

export function defineProcessor<Options>(
  definition: Omit<ProcessorDefinition<Options>, 'kind'>,
): ProcessorDefinition<Options> {
  return { kind: 'processor', ...definition };
}

export interface Processor {
  /** Called again whenever the input's fields change. Throws a `config` error when the options do not fit them. */
  bind(fields: readonly Field[]): Step;
  /** Awaited before each batch, for processors that keep outside data fresh. */
  prepare?(): Promise<void>;
}

export interface Step {
  fields: readonly Field[];
  /**
   * Returns a batch in `fields`, with the `origins` of its rows. The lane drops every row of a record that is passed to
   * `reject`, so such rows may stay in the result.
   */
  process(batch: ColumnBatch, reject: (bad: BadRecord) => void): ColumnBatch;
}
