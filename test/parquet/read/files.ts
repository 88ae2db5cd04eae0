// Makes Parquet files for the reader's tests: whole ones with varve's writer, and odd ones by hand.
import type { Field } from '../../../core/columns/types.ts';
import { batchOf, rowsOf, type Row } from '../../../core/columns/values.ts';
import { Codec, FileMetaData, MAGIC, PageHeader, type SchemaElement } from '../../../core/parquet/format.ts';
import { ParquetReader } from '../../../core/parquet/read/file-reader.ts';
import { decodeStruct, encodeStruct } from '../../../core/parquet/thrift.ts';
import { ParquetWriter } from '../../../core/parquet/write/file-writer.ts';
import type { ByteRange } from '../../../core/storage/store.ts';
import type { FileSettings } from '../../../core/table/layout.ts';
import { memoryStore } from '../../support/stores.ts';
import { SETTINGS } from '../../writer/support.ts';

export function parquetOf(fields: readonly Field[], rows: readonly Row[], settings: Partial<FileSettings> = {}) {
  const writer = new ParquetWriter(fields, { ...SETTINGS, ...settings });
  writer.write(batchOf(fields, rows));
  writer.finish();
  return Buffer.concat(writer.takeOutput());
}

/** `requests` lists the ranges that are fetched after the footer. */
export async function openBytes(bytes: Uint8Array) {
  const store = memoryStore();
  await store.put('/data/a.parquet', bytes);
  const requests: ByteRange[] = [];
  const read = (location: string, range?: ByteRange) => (requests.push(range!), store.read(location, range));
  const reader = await ParquetReader.open({ ...store, read }, '/data/a.parquet');
  requests.length = 0;
  return { reader, requests };
}

export async function readBytes(bytes: Uint8Array) {
  return rowsFrom((await openBytes(bytes)).reader.read());
}

export async function rowsFrom(batches: AsyncIterable<any>) {
  return (await Array.fromAsync(batches, rowsOf)).flat();
}

export function withFooter(bytes: Buffer, change: (footer: FileMetaData) => void) {
  const start = bytes.length - 8 - bytes.readUInt32LE(bytes.length - 8);
  const footer = decodeStruct(FileMetaData, bytes, start).value;
  change(footer);
  return endWith(bytes.subarray(0, start), footer);
}

/** One column in one version 1 page. */
export function fileOfPage(page: {
  column: SchemaElement;
  body: Uint8Array;
  rowCount: number;
  valueCount?: number;
  size?: number;
  codec?: number;
  encoding?: number;
  levelEncoding?: number;
}) {
  const { column, body, rowCount, valueCount = rowCount, size = body.length, encoding = 0, levelEncoding = 3 } = page;
  const header = encodeStruct(PageHeader, {
    type: 0,
    uncompressed_page_size: size,
    compressed_page_size: body.length,
    data_page_header: {
      num_values: valueCount,
      encoding,
      definition_level_encoding: levelEncoding,
      repetition_level_encoding: levelEncoding,
    },
  });
  const meta = {
    type: column.type!,
    encodings: [encoding],
    path_in_schema: [column.name],
    codec: page.codec ?? Codec.UNCOMPRESSED,
    num_values: valueCount,
    total_uncompressed_size: header.length + size,
    total_compressed_size: header.length + body.length,
    data_page_offset: MAGIC.length,
  };
  return endWith(Buffer.concat([MAGIC, header, body]), {
    version: 1,
    schema: [{ name: 'root', num_children: 1 }, column],
    num_rows: rowCount,
    row_groups: [{ columns: [{ meta_data: meta }], total_byte_size: size, num_rows: rowCount }],
  });
}

function endWith(pages: Uint8Array, footer: FileMetaData) {
  const encoded = encodeStruct(FileMetaData, footer);
  return Buffer.concat([pages, encoded, new Uint8Array(Uint32Array.of(encoded.length).buffer), MAGIC]);
}
