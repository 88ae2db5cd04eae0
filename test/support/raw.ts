import { TOMBSTONE, type RawBatch } from '../../core/pipeline/source.ts';

/** One record for each value, packed with no gaps. `null` is a tombstone. */
export function rawBatchOf(
  values: readonly (string | Uint8Array | null)[],
  { splitId = 'test/0', from = 0 } = {},
): RawBatch {
  const parts = values.map((value) => (typeof value === 'string' ? Buffer.from(value) : (value ?? new Uint8Array(0))));
  const starts = new Int32Array(values.length);
  for (let record = 1; record < values.length; record++) starts[record] = starts[record - 1] + parts[record - 1].length;
  return {
    spans: [{ splitId, from, to: from + values.length, recordCount: values.length }],
    length: values.length,
    bytes: Buffer.concat(parts),
    starts,
    lengths: Int32Array.from(parts, (part, record) => (values[record] === null ? TOMBSTONE : part.length)),
    describe: (record) => ({ splitId, offset: from + record, place: `${splitId}, offset ${from + record}` }),
  };
}
