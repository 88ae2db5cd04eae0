import type { Column } from '../columns/batch.ts';
import { takeColumn } from '../columns/take.ts';
import type { BadRecord } from './format.ts';
import type { RawBatch, Span } from './source.ts';

/** The records from `start` up to `end`. Slices that follow each other cover the batch's spans without gap or overlap. */
export function sliceRaw(raw: RawBatch, start: number, end: number): RawBatch {
  const records = (): Int32Array => Int32Array.from({ length: end - start }, (_, index) => start + index);
  return {
    spans: sliceSpans(raw, start, end),
    length: end - start,
    bytes: raw.bytes,
    starts: raw.starts.subarray(start, end),
    lengths: raw.lengths.subarray(start, end),
    fileHeader: raw.fileHeader,
    columns: raw.columns && ((reject) => takeSourceColumns(raw, records(), reject)),
    describe: (record) => raw.describe(start + record),
  };
}

/** The source's columns for some of a batch's records, which are in rising order and are numbered anew. */
export function takeSourceColumns(raw: RawBatch, records: Int32Array, reject?: (bad: BadRecord) => void): Column[] {
  let places: Map<number, number> | undefined;
  const columns = raw.columns!((bad) => {
    places ??= new Map(Array.from(records, (record, place) => [record, place]));
    if (places.has(bad.record)) reject?.({ ...bad, record: places.get(bad.record)! });
  });
  return records.length === raw.length ? [...columns] : columns.map((column) => takeColumn(column, records));
}

/** Offsets that hold no record go with the slice before them. */
function sliceSpans(raw: RawBatch, start: number, end: number): Span[] {
  const spans: Span[] = [];
  let first = 0;
  for (const span of raw.spans) {
    const last = first + span.recordCount;
    const recordCount = Math.min(last, end) - Math.max(first, start);
    const isEmptyHere = span.recordCount === 0 && (first > start || start === 0) && first <= end;
    if (recordCount > 0 || isEmptyHere) {
      const from = start > first ? raw.describe(start).offset : span.from;
      spans.push({ ...span, from, to: end < last ? raw.describe(end).offset : span.to, recordCount });
    }
    first = last;
  }
  return spans;
}
