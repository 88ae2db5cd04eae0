import { TOMBSTONE, type RawBatch } from './source.ts';

/** A batch of the given records, from offset 0 of one split. Null is a tombstone. */
export function rawBatchOf(values: readonly (Uint8Array | string | null)[]): RawBatch {
  const lengths = Int32Array.from(values, (value) => (value === null ? TOMBSTONE : Buffer.byteLength(value)));
  const bytes = new Uint8Array(lengths.reduce((sum, length) => sum + Math.max(length, 0), 0));
  const buffer = Buffer.from(bytes.buffer);
  const starts = new Int32Array(values.length);
  let end = 0;
  values.forEach((value, record) => {
    starts[record] = end;
    if (value === null) return;
    if (typeof value === 'string') buffer.write(value, end);
    else bytes.set(value, end);
    end += lengths[record];
  });
  return {
    spans: [{ splitId: 'test/0', from: 0, to: values.length, recordCount: values.length }],
    length: values.length,
    bytes,
    starts,
    lengths,
    describe: (record) => ({ splitId: 'test/0', offset: record, place: `record ${record}` }),
  };
}
