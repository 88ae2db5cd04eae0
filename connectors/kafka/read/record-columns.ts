import { isUtf8 } from 'node:buffer';
import { type Column, viewOf } from '../../../core/columns/batch.ts';
import {
  BytesBuilder,
  type ColumnBuilder,
  Int64Builder,
  ListBuilder,
  NumberBuilder,
  StructBuilder,
} from '../../../core/columns/builders.ts';
import { grown } from '../../../core/columns/grow.ts';
import type { BadRecord } from '../../../core/pipeline/format.ts';
import { TOMBSTONE } from '../../../core/pipeline/source.ts';
import type { RecordPart } from '../columns.ts';
import type { KeyFormat, Keys } from '../key-format.ts';
import type { RecordView, Run } from './record-view.ts';
import type { Records } from './records.ts';

const MICROS_PER_MS = 1000;
const FIRST_NON_ASCII = 0x80;

/** Makes the source's own columns for the records that a reader has gathered. */
export class RecordColumns {
  readonly #records: Records;
  readonly #parts: readonly RecordPart[];
  readonly #keyFormat: KeyFormat | undefined;
  readonly #topics = new BytesBuilder();
  readonly #partitions = new NumberBuilder('int32');
  readonly #longs = new Int64Builder();
  readonly #headerKeys = new BytesBuilder();
  readonly #headerValues = new BytesBuilder();
  readonly #headers = new ListBuilder(new StructBuilder([this.#headerKeys, this.#headerValues]));
  #keys: Keys = { length: 0, bytes: new Uint8Array(0), starts: new Int32Array(0), lengths: new Int32Array(0) };

  constructor(records: Records, parts: readonly RecordPart[], keyFormat: KeyFormat | undefined) {
    this.#records = records;
    this.#parts = parts;
    this.#keyFormat = keyFormat;
  }

  /** Fetches what decoding the keys needs. */
  async prepare(): Promise<void> {
    if (!this.#keyFormat) return;
    const { length, arena } = this.#records;
    const withRoom = (values: Int32Array): Int32Array => (values.length < length ? grown(values, length) : values);
    const starts = withRoom(this.#keys.starts);
    const lengths = withRoom(this.#keys.lengths);
    this.#forEach((view, record) => {
      starts[record] = view.keyStart;
      lengths[record] = Math.max(view.keyLength, TOMBSTONE);
    });
    this.#keys = { length, bytes: arena.bytes, starts, lengths };
    await this.#keyFormat.prepare(this.#keys);
  }

  /** `reject` hears of the records whose keys do not decode. */
  build(reject?: (bad: BadRecord) => void): Column[] {
    return this.#parts.map((part) =>
      part === 'key' ? this.#keyFormat!.decode(this.#keys, reject) : this.#column(part),
    );
  }

  #column(part: Exclude<RecordPart, 'key'>): Column {
    switch (part) {
      case 'topic':
        return this.#fillRuns(this.#topics, ({ split, firstRecord, endRecord }) => {
          const name = viewOf(Buffer.from(split.details.topic));
          for (let record = firstRecord; record < endRecord; record++)
            this.#topics.set(record, name, 0, name.byteLength);
        });
      case 'partition':
        return this.#fillRuns(this.#partitions, ({ split, firstRecord, endRecord }) => {
          this.#partitions.values.fill(split.details.partition, firstRecord, endRecord);
          this.#partitions.validity.fill(1, firstRecord, endRecord);
        });
      case 'offset':
        return this.#fill(this.#longs, (view, record) => this.#longs.setNumber(record, view.offset));
      case 'timestamp':
        return this.#fill(this.#longs, (view, record) => {
          if (view.hasTimestamp) this.#setTime(record, view.timestampMs);
        });
      case 'headers':
        return this.#headersColumn();
    }
  }

  #setTime(record: number, ms: number): void {
    const micros = ms * MICROS_PER_MS;
    if (micros <= Number.MAX_SAFE_INTEGER) this.#longs.setNumber(record, micros);
    else this.#longs.setBigInt(record, BigInt(ms) * BigInt(MICROS_PER_MS));
  }

  #headersColumn(): Column {
    const { bytes, view: source } = this.#records.arena;
    const addHeader = (keyStart: number, keyLength: number, valueStart: number, valueLength: number): void => {
      const slot = this.#headers.addElement();
      const keyEnd = keyStart + keyLength;
      this.#headers.elements.validity[slot] = 1;
      // Brokers do not check that a name is text. As in Kafka's own client, what is not becomes U+FFFD.
      if (isText(bytes, keyStart, keyEnd)) this.#headerKeys.set(slot, source, keyStart, keyEnd);
      else this.#headerKeys.setBytes(slot, Buffer.from(bytes.toString('utf8', keyStart, keyEnd)));
      if (valueLength >= 0) this.#headerValues.set(slot, source, valueStart, valueStart + valueLength);
    };
    return this.#fill(this.#headers, (view, record) => {
      this.#headers.set(record);
      view.forEachHeader(addHeader);
    });
  }

  #fill(builder: ColumnBuilder, visit: (view: RecordView, record: number) => void): Column {
    builder.reserve(this.#records.length);
    this.#forEach(visit);
    return builder.finish(this.#records.length);
  }

  #fillRuns(builder: ColumnBuilder, visit: (run: Run) => void): Column {
    builder.reserve(this.#records.length);
    this.#records.runs.forEach(visit);
    return builder.finish(this.#records.length);
  }

  #forEach(visit: (view: RecordView, record: number) => void): void {
    const view = this.#records.view();
    for (const run of this.#records.runs) {
      for (let record = run.firstRecord; record < run.endRecord; record++) visit(view.moveTo(run, record), record);
    }
  }
}

function isText(bytes: Uint8Array, start: number, end: number): boolean {
  for (let at = start; at < end; at++) if (bytes[at] >= FIRST_NON_ASCII) return isUtf8(bytes.subarray(start, end));
  return true;
}
