import { expect, test } from 'vitest';
import type { BytesColumn } from '../../core/columns/batch.ts';
import { BatchBuffer } from '../../core/columns/buffer.ts';
import { takeBatch } from '../../core/columns/take.ts';
import { batchOf, rowsOf } from '../../core/columns/values.ts';
import { fieldsOf } from '../support/decoding.ts';

test('a dictionary that many batches share is held once, and copied again after rows are dropped', () => {
  const fields = fieldsOf({ word: 'string' });
  const words = (text: string) => [...text].map((word) => ({ word }));
  const dictionary = batchOf(fields, words('abc'));
  (dictionary.columns[0] as BytesColumn).entries.isDictionary = true;
  const buffer = new BatchBuffer(fields);
  const append = (...codes: number[]) => buffer.append(takeBatch(dictionary, Int32Array.from(codes)));
  buffer.append(batchOf(fields, words('z')));
  append(2, 1, 0);
  append(1, 1, 2);
  append(0);
  expect(rowsOf(buffer.view())).toEqual(words('zcbabbca'));
  expect((buffer.view().columns[0] as BytesColumn).entries.bytes).toHaveLength(4);
  buffer.keep(Int32Array.of(1));
  append(0, 1, 2);
  expect(rowsOf(buffer.view())).toEqual(words('cabc'));
});
