import { takeColumn } from '../columns/take.ts';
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
    columns: raw.columns && (() => raw.columns!().map((column) => takeColumn(column, records()))),
    describe: (record) => raw.describe(start + record),
  };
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
