import { TOMBSTONE, type RawBatch } from './source.ts';

/** A batch of the given records, from offset 0 of one split. Null is a tombstone. */
export function rawBatchOf(values: readonly (Uint8Array | string | null)[]): RawBatch {
  const parts = values.map((value) => (typeof value === 'string' ? Buffer.from(value) : (value ?? new Uint8Array(0))));
  const starts = new Int32Array(parts.length);
  for (let record = 1; record < parts.length; record++) starts[record] = starts[record - 1] + parts[record - 1].length;
  return {
    spans: [{ splitId: 'test/0', from: 0, to: values.length, recordCount: values.length }],
    length: values.length,
    bytes: new Uint8Array(Buffer.concat(parts)),
    starts,
    lengths: Int32Array.from(values, (value, record) => (value === null ? TOMBSTONE : parts[record].length)),
    describe: (record) => ({ splitId: 'test/0', offset: record, place: `record ${record}` }),
  };
}
