import { z } from 'zod';
import type { ColumnBatch } from '../../../core/columns/batch.ts';
import { sliceBatch } from '../../../core/columns/concat.ts';
import { childrenOf, elementTypeOf, type DataType, type Field } from '../../../core/columns/types.ts';
import { VarveError } from '../../../core/errors.ts';
import { ParquetReader } from '../../../core/parquet/read/file-reader.ts';
import type { Cut, InputFile } from '../../../core/pipeline/file-layout.ts';
import { defineFormat, type Decoder, type NewFieldPolicy } from '../../../core/pipeline/format.ts';
import type { ObjectStore } from '../../../core/storage/store.ts';
import { Assembler } from '../schemas/assemble.ts';
import { writtenOf, type WriterField } from '../schemas/writer-field.ts';

export const parquetFormat = defineFormat({
  type: 'parquet',
  description: 'The rows of Parquet files, for the file source. Columns come from each file, and are matched by name.',
  options: z.strictObject({}),
  open: async () => ({
    files: { cut: cutRows, end: async (file) => (await openParquet(file)).rowCount },
    decoder: parquetDecoder,
  }),
});

/** Rows have no bytes of their own, so they travel as columns beside empty records, whose `starts` number them. */
class Rows {
  readonly root: WriterField;
  readonly batch: ColumnBatch;

  constructor(root: WriterField, batch: ColumnBatch) {
    this.root = root;
    this.batch = batch;
  }
}

/** Offsets count rows. */
async function* cutRows(file: InputFile, from: number, batchBytes: number): AsyncGenerator<Cut> {
  const reader = await openParquet(file);
  const root = writerFieldOf('', { kind: 'struct', fields: reader.fields });
  let groupStart = 0;
  for (const [index, { num_rows: rowCount }] of reader.footer.row_groups.entries()) {
    const rows = { start: Math.max(from - groupStart, 0), end: rowCount };
    let first = groupStart + rows.start;
    groupStart += rowCount;
    if (rows.start >= rows.end) continue;
    for await (const batch of reader.readRowGroup(index, { rows, batchBytes, fetchBytes: batchBytes })) {
      yield cutOf(new Rows(root, batch), first);
      first += batch.length;
    }
  }
}

function cutOf(rows: Rows, first: number): Cut {
  const { length } = rows.batch;
  return {
    length,
    bytes: new Uint8Array(0),
    starts: new Int32Array(length).map((_, row) => row),
    lengths: new Int32Array(length),
    fileHeader: rows,
    next: first + length,
    locate: (record) => ({ offset: first + record, place: `row ${first + record + 1}` }),
  };
}

function parquetDecoder(fields: readonly Field[], newFields: NewFieldPolicy): Decoder {
  const assembler = new Assembler(fields, newFields);
  return {
    decode({ fileHeader: rows, starts, length }) {
      if (length === 0) return assembler.join([], [], 0);
      if (!(rows instanceof Rows)) {
        throw new VarveError('config', 'the parquet format reads only files', { fix: 'set source.type to file' });
      }
      const { columns } = sliceBatch(rows.batch, starts[0], starts[0] + length);
      const written = writtenOf(rows.root, { layout: 'struct', validity: undefined, children: columns }, length);
      const origins = new Int32Array(length).map((_, record) => record);
      return assembler.join([assembler.fit({ written, origins })], [], length);
    },
  };
}

function writerFieldOf(name: string, type: DataType): WriterField {
  const members = type.kind === 'map' ? [{ name: 'entry', type: elementTypeOf(type) }] : childrenOf(type);
  return { name, type, children: members.map((member) => writerFieldOf(member.name, member.type)) };
}

function openParquet(file: InputFile): Promise<ParquetReader> {
  if (file.sizeBytes === undefined) {
    throw new VarveError('unreadable', `${file.label} is packed, and Parquet cannot be read from the front`, {
      fix: 'unpack it',
    });
  }
  // Given the size, the reader only ever asks for ranges.
  const ranges: Pick<ObjectStore, 'read'> = { read: (_, range) => file.read(range!.start, range!.end - range!.start) };
  return ParquetReader.open(ranges as ObjectStore, file.label, file.sizeBytes);
}
