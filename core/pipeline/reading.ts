import PQueue from 'p-queue';
import { REST_FIELD, type Field } from '../columns/types.ts';
import { messageOf, VarveError } from '../errors.ts';
import { retry } from '../retry.ts';
import type { Context, MemoryLease } from './component.ts';
import type { Decoded } from './format.ts';
import { OpenEpoch } from './open-epoch.ts';
import { sourceOf, type Pipeline } from './pipeline.ts';
import type { CoordinatorCalls, Epoch, ReadJob } from './protocol.ts';
import { HOPELESS_REJECTS, nothingFits, Rejects } from './rejects.ts';
import type { Peer } from './rpc.ts';
import type { SinkWriter } from './sink.ts';
import { sliceRaw } from './slice-raw.ts';
import type { RawBatch, Reader } from './source.ts';
import { keepRecords, type BoundStages, type Processed, type Stages } from './stages.ts';
import { wrongUnitIn } from './time-units.ts';

export interface LaneParts {
  pipeline: Pipeline;
  context: Context;
  coordinator: Peer<CoordinatorCalls>;
  stages(): Promise<Stages>;
  readerBytes: number;
  writerMemory: MemoryLease;
  /** Hears how many leaf columns the rows have, whenever that may have changed. */
  onColumns(leafCount: number): void;
}

const PAUSE_MS = 100;
const CELLS_AT_ONCE = 2 ** 20;
/** Rejects are built as rows, so a batch of nothing else is taken in slices. */
const REJECTS_AT_ONCE = 2048;

/** A lane at work on one set of assignments: read, decode, process, write, until it is sealed for the last time. */
export class Reading {
  private readonly parts: LaneParts;
  private readonly job: ReadJob;
  private readonly epoch: OpenEpoch;
  private readonly ending = new AbortController();
  /** Writes and seals take turns, so that an epoch holds all of a batch or none of it. */
  private readonly turns = new PQueue({ concurrency: 1 });
  private reader: Reader | undefined;
  private writer: SinkWriter | undefined;
  /** After a failed write or seal, the files no longer match the account. Nothing more may be sealed. */
  private spoiledBy: unknown;
  private readUntilMs = 0;
  /** Undefined once a record has been accepted. */
  private rejectsSinceStart: number | undefined;
  private stages!: Stages;
  private bound!: BoundStages;
  private rejects!: Rejects;
  /** The last offer that the coordinator declined, so that it is not made for every batch. */
  private declined: string | undefined;

  constructor(parts: LaneParts, job: ReadJob) {
    this.parts = parts;
    this.job = job;
    this.epoch = new OpenEpoch(job.assignments);
    this.rejectsSinceStart = job.unproven ? 0 : undefined;
    this.extend();
  }

  async run(): Promise<void> {
    const { runtime } = this.parts.context;
    const { signal } = this.ending;
    try {
      await this.inTurn(() => this.open());
      while (!this.epoch.isFinished && !signal.aborted) {
        while (runtime.now() > this.readUntilMs) await runtime.sleep(PAUSE_MS, signal);
        const raw = await this.reader!.read();
        if (raw) for (const slice of this.slices(raw)) if (!signal.aborted) await this.take(slice);
        await runtime.breathe();
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      await this.reader?.close();
    }
  }

  extend(): void {
    this.readUntilMs = this.parts.context.runtime.now() + this.job.leewayMs;
  }

  seal(last: boolean): Promise<Epoch> {
    if (last) this.ending.abort();
    return this.inTurn(async () => this.epoch.close(await this.writer!.seal()));
  }

  async stop(): Promise<void> {
    this.ending.abort();
    await this.turns.onIdle();
    await Promise.all([this.reader?.close(), this.writer?.close()]);
  }

  private async open(): Promise<void> {
    const { pipeline, context, coordinator, readerBytes, writerMemory } = this.parts;
    const source = sourceOf(pipeline);
    this.stages = await this.parts.stages();
    this.bind(this.job.fields);
    this.rejects = new Rejects(pipeline, this.stages.sourceFields);
    this.writer = await pipeline.sink.definition.openWriter(pipeline.sink.options, {
      ...context,
      memory: writerMemory,
      ask: (question) => coordinator.call('ask', question),
      moves: () => this.epoch.moves,
    });
    const readerContext = { ...context, format: pipeline.format, memoryBytes: readerBytes };
    this.reader = await source.definition.openReader(source.options, this.job.assignments, readerContext);
  }

  private bind(fields: ReadJob['fields']): void {
    this.bound = this.stages.bind(fields);
    this.parts.onColumns(this.bound.widestLeafCount);
  }

  /** Columns are dense, so many small records under a wide schema would decode to far more memory than they take. */
  private *slices(raw: RawBatch): Generator<RawBatch> {
    let start = 0;
    do {
      const end = Math.min(start + Math.ceil(CELLS_AT_ONCE / this.bound.widestLeafCount), raw.length);
      yield end - start === raw.length ? raw : sliceRaw(raw, start, end);
      start = end;
    } while (start < raw.length);
  }

  private async take(raw: RawBatch): Promise<void> {
    const decoded = await this.decode(raw);
    const wrongUnit = this.rejectsSinceStart !== undefined && wrongUnitIn(decoded.batch);
    if (wrongUnit) throw wrongUnit;
    const processed = this.bound.process(raw, decoded);
    const stopsAtBadRecord = this.parts.pipeline.records.badRecords === 'stop' || !this.writer!.reject;
    if (processed.bad.length > 0 && stopsAtBadRecord) return this.stopAtBadRecord(raw, processed);
    this.checkSomethingFits(raw, processed);
    await this.store(raw, processed);
    this.report(raw, processed);
  }

  private async decode(raw: RawBatch): Promise<Decoded> {
    await this.persist('prepare to decode', () => this.stages.prepare(raw));
    for (;;) {
      const decoded = this.bound.decoder.decode(raw);
      if (!(await this.learn(decoded.discovered))) return decoded;
    }
  }

  /** Whether the input's fields changed. Only a commit may change them, so the lane waits for it. */
  private async learn(discovered: readonly Field[]): Promise<boolean> {
    const { input } = this.bound;
    const wanted = this.stages.extend(input, discovered);
    if (wanted === input || JSON.stringify(wanted) === this.declined) return false;
    const agreed = await this.persist('add columns', () => this.parts.coordinator.call('learn', discovered));
    if (JSON.stringify(agreed) === JSON.stringify(input)) {
      this.declined = JSON.stringify(wanted);
      return false;
    }
    this.bind(agreed);
    return true;
  }

  private store(raw: RawBatch, { batch, bad, tombstoneCount }: Processed): Promise<void> {
    return this.inTurn(async () => {
      const { epoch } = this;
      if (this.ending.signal.aborted) return;
      epoch.cover(raw.spans);
      epoch.rowCount += batch.length;
      epoch.acceptedCount += raw.length - bad.length - tombstoneCount;
      epoch.rejectCount += bad.length;
      if (bad.length > 0) epoch.firstReject ??= this.rejects.describe(raw, bad[0]);
      if (batch.length > 0) await this.writer!.write(batch, raw.spans);
      for (let start = 0; start < bad.length; start += REJECTS_AT_ONCE) {
        const slice = bad.slice(start, start + REJECTS_AT_ONCE);
        const nowMs = this.parts.context.runtime.now();
        await this.writer!.reject!(this.rejects.batch(raw, slice, nowMs, (splitId) => epoch.identityOf(splitId)));
      }
    });
  }

  /** Stores the records before the bad one, so that the position ends up on it and skipping it loses no other. */
  private async stopAtBadRecord(raw: RawBatch, processed: Processed): Promise<never> {
    const [bad] = processed.bad;
    const batch = keepRecords(processed.batch, (record) => record < bad.record);
    await this.store(sliceRaw(raw, 0, bad.record), { ...processed, batch, bad: [], tombstoneCount: 0 });
    throw new VarveError('badRecord', await this.rejects.describeExactly(raw, bad), {
      fix: `${bad.fix ?? 'correct the schema'}; or set bad_records: reject to keep such records in a table of their own`,
    });
  }

  private checkSomethingFits(raw: RawBatch, { bad, tombstoneCount }: Processed): void {
    if (this.rejectsSinceStart === undefined) return;
    const anyAccepted = bad.length + tombstoneCount < raw.length;
    this.rejectsSinceStart = anyAccepted ? undefined : this.rejectsSinceStart + bad.length;
    if (this.rejectsSinceStart === undefined || this.rejectsSinceStart < HOPELESS_REJECTS) return;
    throw nothingFits(this.rejectsSinceStart, this.rejects.describe(raw, bad[0]), bad[0].fix);
  }

  private report(raw: RawBatch, { batch, bad, tombstoneCount, filteredCount }: Processed): void {
    const { emit } = this.parts.context;
    const offsets = raw.spans.reduce((sum, span) => sum + span.to - span.from, 0);
    let bytes = 0;
    for (let record = 0; record < raw.length; record++) bytes += Math.max(raw.lengths[record], 0);
    emit({ type: 'recordsRead', count: raw.length, bytes, offsets, spans: raw.spans });
    if (tombstoneCount > 0) emit({ type: 'recordsDropped', count: tombstoneCount, reason: 'tombstone' });
    if (filteredCount > 0) emit({ type: 'recordsDropped', count: filteredCount, reason: 'filtered' });
    if (bad.length > 0)
      emit({ type: 'recordsRejected', count: bad.length, example: this.rejects.describe(raw, bad[0]) });
    const rest = batch.columns[batch.fields.findIndex((field) => field.name === REST_FIELD.name)];
    const rowCount = rest ? (rest.validity?.reduce((sum, valid) => sum + valid, 0) ?? batch.length) : 0;
    if (rowCount > 0) emit({ type: 'valuesSetAside', rowCount });
  }

  private persist<T>(action: string, attempt: () => Promise<T>): Promise<T> {
    const { runtime, emit } = this.parts.context;
    const onRetry = (error: unknown): void => emit({ type: 'attemptFailed', action, cause: messageOf(error) });
    return retry(runtime, { signal: this.ending.signal, onRetry }, attempt);
  }

  private inTurn<T>(work: () => Promise<T>): Promise<T> {
    return this.turns.add(async () => {
      if (this.spoiledBy) throw this.spoiledBy;
      try {
        return await work();
      } catch (error) {
        this.spoiledBy = error;
        throw error;
      }
    });
  }
}
