import { messageOf, VarveError } from '../../../core/errors.ts';
import { MAX_FILE_RECORD_BYTES, type InputFile } from '../../../core/pipeline/file-layout.ts';
import { BLOCK_CODECS } from '../../../core/table/manifests/block-codecs.ts';
import { formatBytes, KiB, MiB } from '../../../core/units.ts';
import { Cursor } from '../schemas/cursor.ts';
import { readBlockCount, readInt } from './read.ts';

const MAGIC = Buffer.from('Obj\x01');
const SYNC_BYTES = 16;
/** A count and a size, as varints. */
const BLOCK_HEAD_BYTES = 20;
const FIRST_HEADER_BYTES = 64 * KiB;
const MAX_HEADER_BYTES = 16 * MiB;
/** Blocks are small, and each read of an object store is a request. */
const READ_BYTES = MiB;
const COPY_AGAIN = 'copy or export the file again';

export interface Header {
  schemaText: string;
  codec: string;
  sync: Uint8Array;
  end: number;
}

export interface Block {
  /** In the file, as is `end`. */
  start: number;
  end: number;
  recordCount: number;
  bytes: Uint8Array;
}

export function checkContainer(start: Uint8Array, label: string): void {
  if (start.length === 0 || MAGIC.equals(start.subarray(0, MAGIC.length))) return;
  throw new VarveError('unreadable', `${label} is not an Avro container file`, {
    fix: 'leave it out of the paths, or set format.type to what it holds',
  });
}

export async function readHeader(file: InputFile): Promise<Header> {
  for (let length = FIRST_HEADER_BYTES; ; length *= 4) {
    const bytes = await file.read(0, length);
    const header = parseHeader(bytes);
    if (header) return header;
    if (bytes.length < length || length >= MAX_HEADER_BYTES) {
      throw new VarveError('unreadable', `the header of ${file.label} is cut off or damaged`, { fix: COPY_AGAIN });
    }
  }
}

function parseHeader(bytes: Uint8Array): Header | undefined {
  const cursor = new Cursor(bytes);
  cursor.open(0, bytes.length);
  const take = (length: number): Uint8Array => bytes.subarray(cursor.at, cursor.skip(length) ? cursor.at : 0);
  const takeText = (): string => Buffer.from(take(readInt(cursor))).toString();
  const metadata = new Map<string, string>();
  take(MAGIC.length);
  for (let count = readBlockCount(cursor); count > 0; count = readBlockCount(cursor)) {
    for (; count > 0 && !cursor.fault; count--) metadata.set(takeText(), takeText());
  }
  const sync = take(SYNC_BYTES);
  const schemaText = metadata.get('avro.schema');
  if (cursor.fault || schemaText === undefined) return undefined;
  return { schemaText, codec: metadata.get('avro.codec') ?? 'null', sync, end: cursor.at };
}

/** Decompressed, from the one at `start` to the end of the file. */
export async function* readBlocks(file: InputFile, { codec, sync }: Header, start: number): AsyncGenerator<Block> {
  const expand = BLOCK_CODECS.get(codec);
  if (expand === undefined) {
    throw new VarveError('unreadable', `${file.label} is compressed with ${codec}, which varve does not read`, {
      fix: 'rewrite it with deflate, snappy or zstandard, such as by `avro-tools recodec`',
    });
  }
  let ahead: Uint8Array = new Uint8Array(0);
  async function fill(length: number): Promise<void> {
    if (ahead.length >= length) return;
    ahead = Buffer.concat([ahead, await file.read(start + ahead.length, Math.max(length - ahead.length, READ_BYTES))]);
  }

  for (await fill(BLOCK_HEAD_BYTES); ahead.length > 0; await fill(BLOCK_HEAD_BYTES)) {
    const cursor = new Cursor(ahead);
    cursor.open(0, ahead.length);
    const recordCount = readInt(cursor);
    const size = readInt(cursor);
    if (cursor.fault || recordCount < 0 || size < 0) throw badBlock(file, start, 'it has no valid size');
    if (size > MAX_FILE_RECORD_BYTES) throw badBlock(file, start, `it claims ${size} bytes`);
    const length = cursor.at + size + SYNC_BYTES;
    await fill(length);
    if (ahead.length < length) throw badBlock(file, start, 'the file ends inside it');
    if (Buffer.compare(sync, ahead.subarray(length - SYNC_BYTES, length)) !== 0) {
      throw badBlock(file, start, "it does not end with the file's marker");
    }
    let bytes: Uint8Array;
    try {
      bytes = expand(ahead.subarray(cursor.at, cursor.at + size), MAX_FILE_RECORD_BYTES);
    } catch (error) {
      throw badBlock(file, start, messageOf(error));
    }
    yield { start, end: start + length, recordCount, bytes };
    start += length;
    ahead = ahead.subarray(length);
  }
}

export function badBlock({ label }: InputFile, start: number, cause: string): VarveError {
  return new VarveError('unreadable', `the block at byte ${start} of ${label} cannot be read: ${cause}`, {
    fix: `${COPY_AGAIN}, with blocks of at most ${formatBytes(MAX_FILE_RECORD_BYTES)}`,
  });
}
