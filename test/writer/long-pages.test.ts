import { expect, test } from 'vitest';
import { compress } from '../../core/parquet/codecs.ts';
import { Codec } from '../../core/parquet/format.ts';
import { ParquetWriter } from '../../core/parquet/write/file-writer.ts';
import { MAX_PAGE_ROWS } from '../../core/parquet/write/page-levels.ts';
import { fieldsOf } from '../support/decoding.ts';
import { seededRandom } from '../support/random.ts';
import { SETTINGS } from './support.ts';

const { below } = seededRandom(1);
const fields = fieldsOf({ id: 'long not null' });
const pageOf = (next: () => bigint) => BigInt64Array.from({ length: MAX_PAGE_ROWS }, next);

/** The size of the page's chunk, as a share of what zstd makes of it by default. */
function shareOfDefault(values: BigInt64Array) {
  const writer = new ParquetWriter(fields, { ...SETTINGS, compression: 'zstd', encodings: 'compatible' });
  writer.write({ fields, length: values.length, columns: [{ layout: 'int64', validity: undefined, values }] });
  const [group] = writer.finish().row_groups;
  return group.total_compressed_size! / compress(Codec.ZSTD, new Uint8Array(values.buffer)).length;
}

test('random ids are stored smaller by looking only for near matches', () => {
  expect(shareOfDefault(pageOf(() => BigInt(below(1_000_000))))).toBeLessThan(0.93);
});

test('wide values that recur from afar are still found', () => {
  const pool = Array.from({ length: 50_000 }, () => (BigInt(below(2 ** 31)) << 32n) + BigInt(below(2 ** 32)));
  expect(shareOfDefault(pageOf(() => pool[below(pool.length)]))).toBeLessThan(1.01);
});
