import { sliceBatch } from '../columns/concat.ts';
import type { Field } from '../columns/types.ts';
import { rowsOf, type Row } from '../columns/values.ts';
import type { VarveError } from '../errors.ts';
import { MiB } from '../units.ts';
import type { Context } from './component.ts';
import { lookAtEnds, withEnds, type EndsOptions } from './ends.ts';
import type { BadRecord } from './format.ts';
import { InputSchema } from './input-schema.ts';
import { mergeGuesses } from './learn.ts';
import type { Misfit } from './misfit.ts';
import { sourceOf, type Pipeline } from './pipeline.ts';
import type { Position } from './position.ts';
import { readThrough } from './read-through.ts';
import { Rejects } from './rejects.ts';
import type { RawBatch, Split } from './source.ts';
import { Stages } from './stages.ts';
import { wrongUnitIn } from './time-units.ts';

const SAMPLED_SPLITS = 16;
const RECORDS_PER_SPLIT = 1000;
const READER_BYTES = 16 * MiB;
/** A reader gives up on a read after half a second, which a far broker can take to answer. */
const EMPTY_READS = 10;

export interface SampledBad {
  /** The place, the field and the cause. */
  problem: string;
  fix: string | undefined;
}

/** Reads a few records of a source, spread over its splits, and moves no position. */
export class Sampler {
  private readonly pipeline: Pipeline;
  private readonly context: Context;
  private readonly stages: Stages;
  private readonly rejects: Rejects;

  constructor(pipeline: Pipeline, context: Context, stages: Stages) {
    this.pipeline = pipeline;
    this.context = context;
    this.stages = stages;
    this.rejects = new Rejects(pipeline, stages.sourceFields);
  }

  /** The fields that the records hold beyond `known`, and the records that were bad. */
  async discover(
    splits: readonly Split[],
    position: Position,
    known: readonly Field[],
  ): Promise<{ discovered: readonly Field[]; bad: SampledBad[] }> {
    const discoveries: (readonly Field[])[] = [];
    const bad: SampledBad[] = [];
    for await (const raw of this.read(splits, position)) {
      const decoded = this.stages.format.decoder(known, 'add').decode(raw);
      discoveries.push(decoded.discovered);
      bad.push(...this.describe(raw, decoded.bad));
    }
    return { discovered: discoveries.reduce(mergeGuesses, []), bad };
  }

  /** What the sink would get with these input fields. */
  async rows(
    splits: readonly Split[],
    position: Position,
    input: readonly Field[],
  ): Promise<Pick<Sample, 'rows' | 'bad' | 'wrongUnit'>> {
    const bound = this.stages.bind(input);
    const rows: Row[] = [];
    const bad: SampledBad[] = [];
    let wrongUnit: VarveError | undefined;
    for await (const raw of this.read(splits, position)) {
      const decoded = bound.decoder.decode(raw);
      wrongUnit ??= wrongUnitIn(decoded.batch);
      const { batch, bad: badRecords } = bound.process(raw, decoded);
      rows.push(...rowsOf(sliceBatch(batch, 0, Math.min(batch.length, RECORDS_PER_SPLIT))));
      bad.push(...this.describe(raw, badRecords));
    }
    return { rows, bad, wrongUnit };
  }

  private describe(raw: RawBatch, records: readonly BadRecord[]): SampledBad[] {
    return records
      .slice(0, RECORDS_PER_SPLIT)
      .map((bad) => ({ problem: this.rejects.describe(raw, bad), fix: bad.fix }));
  }

  private async *read(splits: readonly Split[], position: Position): AsyncGenerator<RawBatch> {
    const filled = splits.filter((split) => split.end > split.earliest);
    const stride = Math.ceil(filled.length / SAMPLED_SPLITS);
    for (const split of filled.filter((_, index) => index % stride === 0)) {
      const next = position.get(split.id)?.next ?? split.earliest;
      yield* this.readSplit(split, next >= split.earliest && next < split.end ? next : split.earliest);
    }
  }

  private async *readSplit(split: Split, from: number): AsyncGenerator<RawBatch> {
    const context = { ...this.context, format: this.pipeline.format, memoryBytes: READER_BYTES };
    let records = 0;
    let emptyReads = 0;
    for await (const raw of readThrough(sourceOf(this.pipeline), [{ split, from, until: split.end }], context)) {
      if (raw) {
        records += raw.length;
        await this.stages.prepare(raw);
        yield raw;
      } else emptyReads++;
      if (records >= RECORDS_PER_SPLIT || emptyReads === EMPTY_READS) return;
    }
  }
}

export interface Sample {
  splits: readonly Split[];
  /** What would stop a run. */
  misfits: readonly Misfit[];
  /** The input's fields, declared and inferred. */
  input: readonly Field[];
  /** The fields of `rows`. Empty when nothing is declared and there is no record to infer from. */
  columns: readonly Field[];
  rows: readonly Row[];
  bad: readonly SampledBad[];
  /** What would stop a pipeline that has yet to store a row. */
  wrongUnit?: VarveError;
}

/** Tries a pipeline's source, stages and sink as a run would, and writes nothing. */
export function sampleRows(pipeline: Pipeline, options: EndsOptions): Promise<Sample> {
  return withEnds(pipeline, options, async (ends) => {
    const { context } = ends;
    const stages = await Stages.open(pipeline, context);
    const { state, splits, misfits } = await lookAtEnds(ends);
    const schema = new InputSchema(pipeline, stages);
    const sampler = new Sampler(pipeline, context, stages);
    const known = schema.known(state);
    const { discovered, bad } = await sampler.discover(splits, state.position, known);
    const input = schema.isOpen(known) ? schema.withDiscovered(state, discovered) : known;
    if (input.length === 0) return { splits, misfits, input, columns: [], rows: [], bad };
    const columns = stages.columnsFor(input);
    const { wrongUnit, ...tried } = await sampler.rows(splits, state.position, input);
    return { splits, misfits, input, columns, ...tried, ...(state.hasRows === false && { wrongUnit }) };
  });
}
