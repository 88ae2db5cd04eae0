import { grown } from '../../../core/columns/grow.ts';
import { type RecordDetails, type Span, TOMBSTONE } from '../../../core/pipeline/source.ts';
import type { KafkaSplit } from '../partition.ts';
import { Arena } from './arena.ts';
import { decompressInto } from './decompress.ts';
import type { RecordBatch } from './record-batch.ts';
import { RecordView, type Run } from './record-view.ts';
import { VarintCursor } from './varint.ts';

/** A record's length, attributes, time, offset, key, value and headers each take a byte at least. */
const SMALLEST_RECORD_BYTES = 7;
const ATTRIBUTE_BYTES = 1;

/**
 * Gathers the records of many batches in reused memory. The walk notes only where each record and its value lie;
 * offsets, times, keys and headers are read again from there if someone asks.
 */
export class Records {
  length = 0;
  spans: Span[] = [];
  runs: Run[] = [];
  valueStarts: Int32Array = new Int32Array(0);
  valueLengths: Int32Array = new Int32Array(0);
  /** Where each record's timestamp lies. */
  #heads: Int32Array = new Int32Array(0);
  /** Kept, because V8 throws away the code for a class whenever a collection finds no object of it. */
  readonly #cursor = new VarintCursor(Buffer.alloc(0));
  readonly arena: Arena;

  constructor(usualBytes: number) {
    this.arena = new Arena(usualBytes);
  }

  clear(): void {
    this.length = 0;
    this.spans = [];
    this.runs = [];
    this.arena.clear();
  }

  /** Adds the batch's records from offset `from` up to `to`, and covers that stretch. If it throws, none is added. */
  add(split: KafkaSplit, batch: RecordBatch, from: number, to: number): void {
    const { baseOffset, timestampMs, hasLogAppendTime, recordCount } = batch;
    const start = this.arena.length;
    decompressInto(this.arena, batch.codec, batch.records);
    if (recordCount < 0 || recordCount * SMALLEST_RECORD_BYTES > this.arena.length - start) {
      throw new Error(`it is too short for ${recordCount} records`);
    }
    this.#reserve(this.length + recordCount);
    const lastDelta = batch.nextOffset - baseOffset - 1;
    const endRecord = this.#walk(start, recordCount, Math.max(from - baseOffset, 0), to - baseOffset, lastDelta);
    this.runs.push({ split, firstRecord: this.length, endRecord, baseOffset, timestampMs, hasLogAppendTime });
    this.cover(split, from, to, endRecord - this.length);
    this.length = endRecord;
  }

  cover(split: KafkaSplit, from: number, to: number, recordCount = 0): void {
    const last = this.spans.at(-1);
    if (last?.splitId === split.id) {
      last.to = to;
      last.recordCount += recordCount;
    } else {
      this.spans.push({ splitId: split.id, from, to, recordCount });
    }
  }

  /** A view to move from record to record. */
  view(): RecordView {
    return new RecordView(this.arena.bytes, this.#heads);
  }

  describe(record: number): RecordDetails {
    const { bytes } = this.arena;
    const run = this.runs.find(({ endRecord }) => record < endRecord)!;
    const view = this.view().moveTo(run, record);
    const copy = (start: number, length: number): Uint8Array | undefined =>
      length < 0 ? undefined : new Uint8Array(bytes.subarray(start, start + length));
    const headers: { key: string; value: Uint8Array | undefined }[] = [];
    view.forEachHeader((keyStart, keyLength, valueStart, valueLength) => {
      headers.push({
        key: bytes.toString('utf8', keyStart, keyStart + keyLength),
        value: copy(valueStart, valueLength),
      });
    });
    return {
      splitId: run.split.id,
      offset: view.offset,
      place: `${run.split.label}, offset ${view.offset}`,
      timestampMs: view.hasTimestamp ? view.timestampMs : undefined,
      key: copy(view.keyStart, view.keyLength),
      headers,
    };
  }

  /** Returns the new number of records. */
  #walk(start: number, recordCount: number, fromDelta: number, toDelta: number, lastDelta: number): number {
    const { valueStarts, valueLengths } = this;
    const heads = this.#heads;
    const batchEnd = this.arena.length;
    const cursor = this.#cursor;
    cursor.bytes = this.arena.bytes;
    cursor.at = start;
    let record = this.length;
    let previousDelta = -1;
    for (let index = 0; index < recordCount; index++) {
      const size = cursor.int();
      const recordEnd = cursor.at + size;
      cursor.at += ATTRIBUTE_BYTES;
      heads[record] = cursor.at;
      cursor.skip();
      const offsetDelta = cursor.int();
      cursor.skipSized();
      const valueLength = cursor.int();
      valueStarts[record] = cursor.at;
      valueLengths[record] = valueLength < 0 ? TOMBSTONE : valueLength;
      if (valueLength > 0) cursor.at += valueLength;
      skipHeaders(cursor, Math.min(recordEnd, batchEnd));
      if (cursor.at !== recordEnd || recordEnd > batchEnd)
        throw new Error(`the sizes in record ${index} do not add up`);
      if (offsetDelta <= previousDelta || offsetDelta > lastDelta) throw new Error('its offsets are out of order');
      previousDelta = offsetDelta;
      if (offsetDelta >= fromDelta && offsetDelta < toDelta) record++;
    }
    if (cursor.at !== batchEnd) throw new Error(`it holds more than its ${recordCount} records`);
    return record;
  }

  #reserve(count: number): void {
    if (count <= this.#heads.length) return;
    this.#heads = grown(this.#heads, count);
    this.valueStarts = grown(this.valueStarts, count);
    this.valueLengths = grown(this.valueLengths, count);
  }
}

function skipHeaders(cursor: VarintCursor, end: number): void {
  for (let left = cursor.int(); left > 0 && cursor.at <= end; left--) {
    cursor.skipSized();
    cursor.skipSized();
  }
}
