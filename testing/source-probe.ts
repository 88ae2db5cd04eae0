import assert from 'node:assert/strict';
import { type Row, rowsOf } from '../core/columns/values.ts';
import { nodeRuntime } from '../core/node-runtime.ts';
import type { PipelineEvent } from '../core/pipeline/events.ts';
import {
  type Assignment,
  type Enumerator,
  type Member,
  type RawBatch,
  type Reader,
  type RecordDetails,
  type SourceContext,
  type SourceDefinition,
  type Split,
  TOMBSTONE,
} from '../core/pipeline/source.ts';
import { MiB } from '../core/units.ts';

export interface SourceSetup {
  definition: SourceDefinition;
  /** For sources that ask the format how to cut their input into records. */
  format?: SourceContext['format'];
  /** Over the defaults: the real runtime, the working folder and a pipeline name of its own. */
  context?: Partial<SourceContext>;
}

export interface ProbedRecord extends RecordDetails {
  /** As UTF-8. Null for a tombstone. */
  value: string | null;
  /** The source's own columns. */
  columns: Row;
}

const READER_BYTES = 16 * MiB;
const STALL_MS = 60_000;

/** Drives a source as the engine would, and checks every batch against the rules of `RawBatch`. */
export class SourceProbe {
  readonly events: PipelineEvent[] = [];
  readonly context: SourceContext;
  readonly #definition: SourceDefinition;
  readonly #options: unknown;
  readonly #opened: (Enumerator | Reader)[] = [];

  constructor({ definition, format, context }: SourceSetup, options: unknown) {
    const runtime = nodeRuntime();
    this.#definition = definition;
    this.#options = definition.options.parse(options);
    this.context = {
      pipelineName: `probe-${runtime.uuid()}`,
      folder: process.cwd(),
      runtime,
      emit: (event) => this.events.push(event),
      format: format!,
      ...context,
    };
  }

  async openEnumerator(): Promise<Enumerator> {
    return this.#keep(await this.#definition.openEnumerator(this.#options, this.context));
  }

  async openReader(assignments: readonly Assignment[], memoryBytes: number = READER_BYTES): Promise<Reader> {
    return this.#keep(await this.#definition.openReader(this.#options, assignments, { ...this.context, memoryBytes }));
  }

  /** Through a new enumerator, as a new run would. */
  async discover(): Promise<Split[]> {
    const enumerator = await this.openEnumerator();
    return enumerator.discover().finally(() => enumerator.close());
  }

  /** Through a new reader, up to each assignment's `until`. */
  async read(assignments: readonly Assignment[], memoryBytes?: number): Promise<ProbedRecord[]> {
    const reader = await this.openReader(assignments, memoryBytes);
    return this.drain(reader, assignments).finally(() => reader.close());
  }

  /** Reads until the spans have covered `stretches`. Records go into `found` as they come, even if a read then fails. */
  async drain(reader: Reader, stretches: readonly Assignment[], found: ProbedRecord[] = []): Promise<ProbedRecord[]> {
    const left = new Map(
      stretches.filter(({ from, until }) => from < until).map((part) => [part.split.id, { ...part }]),
    );
    for (let progressMs = Date.now(); left.size > 0;) {
      const raw = await reader.read();
      assert.ok(raw || Date.now() - progressMs < STALL_MS, `no progress on ${[...left.keys()]}`);
      if (!raw) continue;
      progressMs = Date.now();
      for (const { splitId, from, to } of raw.spans) {
        const part = left.get(splitId);
        assert.equal(from, part?.from, `a span of ${splitId} must start where the last one ended`);
        assert.ok(part && from <= to && to <= part.until, `a span of ${splitId} must not pass "until"`);
        part.from = to;
        if (to === part.until) left.delete(splitId);
      }
      for (const record of this.#recordsOf(raw)) found.push(record);
    }
    return found;
  }

  /** Closes whatever was opened. */
  async close(): Promise<void> {
    await Promise.all(this.#opened.splice(0).map((opened) => opened.close()));
  }

  *#recordsOf(raw: RawBatch): Generator<ProbedRecord> {
    const fields = this.#definition.fields?.(this.#options) ?? [];
    const columns = raw.columns?.() ?? [];
    assert.equal(columns.length, fields.length, 'a batch must have a column for each of the source’s fields');
    const rows = rowsOf({ fields, columns, length: raw.length });
    let record = 0;
    for (const { splitId, from, to, recordCount } of raw.spans) {
      for (let next = from, end = record + recordCount; record < end; record++) {
        const details = raw.describe(record);
        assert.equal(details.splitId, splitId);
        assert.ok(details.offset >= next && details.offset < to, 'offsets must rise, inside their span');
        next = details.offset + 1;
        yield { ...details, value: valueOf(raw, record), columns: rows[record] };
      }
    }
    assert.equal(record, raw.length, 'the spans must count every record');
  }

  #keep<Opened extends Enumerator | Reader>(opened: Opened): Opened {
    this.#opened.push(opened);
    return opened;
  }
}

/** All that a split holds just now. */
export function whole(split: Split): Assignment {
  return { split, from: split.earliest, until: split.end };
}

/** Stands in for the coordinator in a group. */
export class RecordingMember implements Member {
  owned: readonly string[] = [];
  /** Every share so far, in order. */
  readonly shares: (readonly string[])[] = [];
  failure: unknown;

  assign(splitIds: readonly string[]): void {
    this.owned = splitIds;
    this.shares.push(splitIds);
  }

  async release(): Promise<void> {
    this.owned = [];
  }

  fail(error: unknown): void {
    this.failure = error;
  }
}

function valueOf({ bytes, starts, lengths }: RawBatch, record: number): string | null {
  if (lengths[record] === TOMBSTONE) return null;
  return Buffer.from(bytes.subarray(starts[record], starts[record] + lengths[record])).toString();
}
