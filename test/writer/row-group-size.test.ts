import { createCipheriv } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import type { ColumnBatch } from '../../core/columns/batch.ts';
import { rowsUpTo } from '../../core/columns/sort.ts';
import type { FileMetaData } from '../../core/parquet/format.ts';
import { ParquetWriter } from '../../core/parquet/write/file-writer.ts';
import { MiB } from '../../core/units.ts';
import { fieldsOf, layoutOf, rolling, SETTINGS, storedFooter, storedRows } from './support.ts';

const fields = fieldsOf({ ts: 'timestamp', payload: 'binary' });
const noise = createCipheriv('aes-128-ctr', Buffer.alloc(16), Buffer.alloc(16));

/** Each payload is `noiseBytes` that do not compress, and zeros after them. Each is used by `repeats` rows. */
function batchFrom(firstRow: number, length: number, { width, noiseBytes, repeats = 1 }: any): ColumnBatch {
  const count = Math.ceil(length / repeats);
  const bytes = noise.update(Buffer.alloc(count * width));
  for (let entry = 0; entry < count; entry++) bytes.fill(0, entry * width + noiseBytes, (entry + 1) * width);
  const entries = { offsets: rowsUpTo(count + 1).map((entry) => entry * width), bytes };
  const values = BigInt64Array.from({ length }, (_, row) => BigInt(firstRow + row));
  const codes = rowsUpTo(length).map((row) => row / repeats);
  return {
    fields,
    length,
    columns: [
      { layout: 'int64', validity: undefined, values },
      { layout: 'bytes', validity: undefined, codes, entries },
    ],
  };
}

const SHAPES = {
  steady: [{ width: 200, noiseBytes: 150 }],
  'drifting between 2% and 100% noise': [4, 200, 20, 200, 200].map((noiseBytes) => ({ width: 200, noiseBytes })),
  'changing between repeats, small values and large ones': [
    { width: 400, noiseBytes: 400, repeats: 3 },
    { width: 8, noiseBytes: 8 },
    { width: 20_000, noiseBytes: 20_000 },
  ],
};

/** Enough for three full groups. */
function* batchesOf(shapes: any[], groupBytes: number) {
  for (let row = 0, noiseBytes = 0, turn = 0; noiseBytes < groupBytes * 3.5; turn++) {
    const shape = shapes[turn % shapes.length];
    const length = Math.min(25_000, Math.ceil((groupBytes * 0.7) / shape.width));
    yield batchFrom(row, length, shape);
    row += length;
    noiseBytes += (length * shape.noiseBytes) / (shape.repeats ?? 1);
  }
}

function expectSizes(footer: FileMetaData, groupBytes: number) {
  const errors = footer.row_groups.slice(0, -1).map((group) => Math.abs(group.total_compressed_size! / groupBytes - 1));
  expect(errors.length).toBeGreaterThanOrEqual(3);
  expect(Math.max(...errors)).toBeLessThan(0.15);
}

describe.each([1, 4, 16])('row groups of %i MiB come within 15%', (mebibytes) => {
  const settings = { ...SETTINGS, rowGroupBytes: mebibytes * MiB };

  test.each(Object.entries(SHAPES))('with data %s', (_, shapes) => {
    const writer = new ParquetWriter(fields, settings);
    for (const batch of batchesOf(shapes, settings.rowGroupBytes)) writer.write(batch);
    expectSizes(writer.finish(), settings.rowGroupBytes);
  });

  test('through the rolling writer', async () => {
    const { writer, store, sealFiles } = rolling({ settings });
    const layout = layoutOf(fields, { sortBy: [{}] });
    for (const batch of batchesOf(Object.values(SHAPES).flat(), settings.rowGroupBytes))
      await writer.write(layout, batch);
    const [file] = await sealFiles();
    expectSizes(await storedFooter(store, file), settings.rowGroupBytes);
  });
});

test('steps that overshoot and are taken back lose no value', async () => {
  const { writer, store, sealFiles } = rolling({ settings: { ...SETTINGS, rowGroupBytes: 50_000 } });
  const layout = layoutOf(fields);
  const written: string[] = [];
  for (let turn = 0; turn < 12; turn++) {
    const shape = turn % 2 ? { width: 900, noiseBytes: 900, repeats: 4 } : { width: 2, noiseBytes: 2, repeats: 50 };
    const batch = batchFrom(written.length, 500, shape);
    const { codes, entries } = batch.columns[1] as any;
    for (const code of codes) written.push(entries.bytes.toString('hex', code * shape.width, (code + 1) * shape.width));
    await writer.write(layout, batch);
  }
  const rows = await storedRows(store, (await sealFiles())[0]);
  expect(rows.map((row) => Buffer.from(row.payload).toString('hex'))).toEqual(written);
  expect(rows.map((row) => Number(row.ts))).toEqual([...written.keys()]);
});

test('files roll within 15% of file_size', async () => {
  const { writer, events, sealFiles } = rolling({
    settings: { ...SETTINGS, rowGroupBytes: MiB, fileBytes: 2.5 * MiB },
  });
  await writer.write(layoutOf(fields, { sortBy: [{}] }), batchFrom(0, 55_000, SHAPES.steady[0]));
  const files = await sealFiles();
  expect(events.map((event) => event.reason)).toEqual(['size', 'size', 'size', 'commit']);
  for (const file of files.slice(0, -1)) expect(Math.abs(file.sizeBytes / (2.5 * MiB) - 1)).toBeLessThan(0.15);
  expect(files.map((file) => file.sortOrderId)).toEqual([1, 1, 1, 1]);
});
