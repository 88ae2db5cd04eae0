import type { Field } from '../../../core/columns/types.ts';
import { batchOf, type Row } from '../../../core/columns/values.ts';
import type { Configured } from '../../../core/pipeline/pipeline.ts';
import { rawBatchOf } from '../../../core/pipeline/raw-batch.ts';
import { readThrough } from '../../../core/pipeline/read-through.ts';
import { SOURCE_COLUMNS } from '../../../core/pipeline/rejects.ts';
import { takeSourceColumns } from '../../../core/pipeline/slice-raw.ts';
import type {
  Assignment,
  RawBatch,
  Reader,
  ReaderContext,
  RecordDetails,
  SourceDefinition,
  Split,
} from '../../../core/pipeline/source.ts';
import { topicOf } from '../router.ts';
import type { Reject } from './log.ts';

export interface RejectsReaderOptions {
  log: AsyncIterable<Reject[]>;
  assignment: Assignment;
  /** For rejects that do not hold enough to be decoded. */
  original: Configured<SourceDefinition>;
  sourceFields: readonly Field[];
  context: ReaderContext;
  onMissing(cause: string): void;
}

type Values = Pick<RawBatch, 'bytes' | 'starts' | 'lengths' | 'fileHeader' | 'columns'>;

/** Gives rejects back as the records that they were. */
export class RejectsReader implements Reader {
  private readonly options: RejectsReaderOptions;
  private readonly batches: AsyncGenerator<RawBatch | undefined>;
  private next: number;
  private originalSplits: Split[] | undefined;

  constructor(options: RejectsReaderOptions) {
    this.options = options;
    this.next = options.assignment.from;
    this.batches = this.readAll();
  }

  async read(): Promise<RawBatch | undefined> {
    return (await this.batches.next()).value;
  }

  async close(): Promise<void> {
    await this.batches.return(undefined);
  }

  private async *readAll(): AsyncGenerator<RawBatch | undefined> {
    for await (const rejects of this.options.log) {
      for (const run of runsOf(rejects)) {
        if (run[0].row.needs_source) yield* this.readAgain(run);
        else yield this.batchOf(run, storedValues(run, this.options.sourceFields));
      }
    }
    yield this.batchOf([], storedValues([], this.options.sourceFields), this.options.assignment.until);
  }

  private async *readAgain(run: readonly Reject[]): AsyncGenerator<RawBatch | undefined> {
    const { original, context, onMissing } = this.options;
    const { splitId, identity } = originOf(run[0]);
    const split = (await this.discover()).find((known) => known.id === splitId && known.identity === identity);
    const wanted = new Map(run.map((reject) => [originOf(reject).offset, reject]));
    const reportMissingBelow = (end: number): void => {
      for (const [offset, { row }] of wanted) {
        if (offset >= end) return;
        onMissing(`the source no longer has the record from ${row.place}`);
        wanted.delete(offset);
      }
    };
    reportMissingBelow(split?.earliest ?? Infinity);
    const [from] = wanted.keys();
    if (!split || from === undefined || from >= split.end) return reportMissingBelow(Infinity);

    for await (const raw of readThrough(original, [{ split, from, until: split.end }], context)) {
      if (!raw) {
        yield undefined;
        continue;
      }
      const records = Int32Array.from({ length: raw.length }, (_, record) => record).filter((record) =>
        wanted.has(raw.describe(record).offset),
      );
      const found = Array.from(records, (record) => wanted.get(raw.describe(record).offset)!);
      for (const reject of found) wanted.delete(originOf(reject).offset);
      const readTo = raw.spans.at(-1)?.to ?? from;
      reportMissingBelow(readTo < split.end ? readTo : Infinity);
      if (found.length > 0) yield this.batchOf(found, valuesAt(raw, records));
      if (wanted.size === 0) return;
    }
  }

  private async discover(): Promise<Split[]> {
    if (this.originalSplits) return this.originalSplits;
    const { original, context } = this.options;
    const enumerator = await original.definition.openEnumerator(original.options, context);
    return (this.originalSplits = await enumerator.discover().finally(() => enumerator.close()));
  }

  private batchOf(run: readonly Reject[], values: Values, to = run.at(-1)!.offset + 1): RawBatch {
    const splitId = this.options.assignment.split.id;
    const topic = run.length > 0 ? topicOf(originOf(run[0])) : undefined;
    const span = { splitId, from: this.next, to, recordCount: run.length, topic };
    this.next = to;
    return {
      ...values,
      spans: [span],
      length: run.length,
      describe: (record) => ({ splitId, ...detailsOf(run[record]) }),
    };
  }
}

/** Stretches that can go in one batch: of one topic, and if they must be read again, of one split and in its order. */
function runsOf(rejects: readonly Reject[]): Reject[][] {
  const runs: Reject[][] = [];
  for (const reject of rejects) {
    const run = runs.at(-1);
    if (run && follows(reject, run.at(-1)!)) run.push(reject);
    else runs.push([reject]);
  }
  return runs;
}

function follows(reject: Reject, previous: Reject): boolean {
  if (reject.row.needs_source !== previous.row.needs_source) return false;
  const [now, before] = [originOf(reject), originOf(previous)];
  if (!reject.row.needs_source) return topicOf(now) === topicOf(before);
  return now.splitId === before.splitId && now.identity === before.identity && now.offset > before.offset;
}

function storedValues(run: readonly Reject[], sourceFields: readonly Field[]): Values {
  const { bytes, starts, lengths } = rawBatchOf(run.map(({ row }) => row.value as Uint8Array | null));
  const sourceRows = run.map(({ row }) => (row[SOURCE_COLUMNS] as Row | null) ?? {});
  return { bytes, starts, lengths, columns: () => batchOf(sourceFields, sourceRows).columns };
}

function valuesAt(raw: RawBatch, records: Int32Array): Values {
  return {
    bytes: raw.bytes,
    fileHeader: raw.fileHeader,
    starts: records.map((record) => raw.starts[record]),
    lengths: records.map((record) => raw.lengths[record]),
    columns: (reject) => takeSourceColumns(raw, records, reject),
  };
}

function originOf({ row }: Reject): NonNullable<RecordDetails['origin']> {
  return { splitId: row.split as string, identity: row.split_identity as string, offset: Number(row.offset) };
}

function detailsOf(reject: Reject): Omit<RecordDetails, 'splitId'> {
  const { place, timestamp, key, headers } = reject.row;
  return {
    offset: reject.offset,
    origin: originOf(reject),
    place: place as string,
    timestampMs: timestamp === null ? undefined : Number((timestamp as bigint) / 1000n),
    key: (key as Uint8Array | null) ?? undefined,
    headers: (headers as RecordDetails['headers'] | null) ?? undefined,
  };
}
