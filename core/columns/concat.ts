import type { BytesColumn, Column, ColumnBatch, NumberColumn } from './batch.ts';
import { bufferFor } from './column-buffer.ts';
import type { DataType } from './types.ts';

/** Joins one or more batches of the same fields. Origins are dropped, as they point into different raw batches. */
export function concatBatches(batches: readonly ColumnBatch[]): ColumnBatch {
  const [{ fields }] = batches;
  const columns = fields.map(({ type }, index) =>
    concatColumns(
      batches.map((batch) => batch.columns[index]),
      type,
    ),
  );
  return { fields, columns, length: batches.reduce((sum, batch) => sum + batch.length, 0) };
}

/** Entries that all parts share stay shared. Of other entries, those that are plainly unused are left behind. */
function concatColumns(parts: readonly Column[], type: DataType): Column {
  const [first] = parts;
  if (parts.length === 1) return first;
  if (first.layout === 'bytes' && parts.every((part) => (part as BytesColumn).entries === first.entries)) {
    const codeParts = (parts as BytesColumn[]).map(({ validity, codes }): Column => ({
      layout: 'int32',
      validity,
      values: codes,
    }));
    const { validity, values } = concatColumns(codeParts, { kind: 'int' }) as NumberColumn<'int32'>;
    return { layout: 'bytes', validity, codes: values, entries: first.entries };
  }
  const buffer = bufferFor(type);
  buffer.reserve(parts.reduce((sum, part) => sum + lengthOf(part), 0));
  for (const part of parts) buffer.append(part, 0, lengthOf(part));
  return buffer.view();
}

function lengthOf(column: Column): number {
  switch (column.layout) {
    case 'bytes':
      return column.codes.length;
    case 'struct':
      return column.validity?.length ?? (column.children.length > 0 ? lengthOf(column.children[0]) : 0);
    case 'list':
      return column.offsets.length - 1;
    default:
      return column.values.length;
  }
}

/** The rows from `start` up to `end`, sharing the batch's memory. */
export function sliceBatch(batch: ColumnBatch, start: number, end: number): ColumnBatch {
  return {
    fields: batch.fields,
    columns: batch.columns.map((column) => sliceColumn(column, start, end)),
    length: end - start,
    origins: batch.origins?.subarray(start, end),
  };
}

function sliceColumn(column: Column, start: number, end: number): Column {
  const validity = column.validity?.subarray(start, end);
  switch (column.layout) {
    case 'bytes':
      return { layout: 'bytes', validity, codes: column.codes.subarray(start, end), entries: column.entries };
    case 'struct':
      return { layout: 'struct', validity, children: column.children.map((child) => sliceColumn(child, start, end)) };
    case 'list': {
      const first = column.offsets[start];
      const offsets = column.offsets.subarray(start, end + 1).map((offset) => offset - first);
      return { layout: 'list', validity, offsets, elements: sliceColumn(column.elements, first, column.offsets[end]) };
    }
    default:
      return { layout: column.layout, validity, values: column.values.subarray(start, end) } as NumberColumn;
  }
}
