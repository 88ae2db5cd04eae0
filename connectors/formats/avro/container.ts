import { messageOf, VarveError } from '../../../core/errors.ts';
import type { Cut, FileLayout, InputFile } from '../../../core/pipeline/file-layout.ts';
import { GiB, MiB } from '../../../core/units.ts';
import { Cursor } from '../schemas/cursor.ts';
import type { Shape } from '../schemas/shape.ts';
import { badBlock, checkContainer, readBlocks, readHeader, type Block } from './container-file.ts';
import { parseAvroSchema } from './schema.ts';
import { skipAvro } from './skip.ts';

const MAX_OFFSET = 2 ** 52;
const MAX_BLOCK_RECORDS = 2 ** 24;
/** What a .gz or .zip file may hold. Its real size shows only at its end. */
const MAX_PACKED_BYTES = 16 * GiB;
/** Records may take no bytes at all. */
const MAX_CUT_RECORDS = 2 ** 16;

/**
 * Avro object container files. A record's offset is its block's place in the file times a stride, plus its index in the
 * block. So reading can resume at any record, and a file's end is known without reading it.
 */
export function containerFiles(): FileLayout {
  // Files mostly share a schema, and the decoder keeps its builders for as long as the shape is the same.
  let latest: { text: string; shape: Shape } | undefined;
  return {
    checkStart: checkContainer,
    end: async (file) => (file.sizeBytes ?? (await measure(file))) * strideOf(file),
    async *cut(file, from, batchBytes) {
      const header = await readHeader(file);
      if (latest?.text !== header.schemaText)
        latest = { text: header.schemaText, shape: parse(header.schemaText, file) };
      const start = Math.max(Math.floor(from / strideOf(file)), header.end);
      yield* cutBlocks(file, readBlocks(file, header, start), latest.shape, from, batchBytes);
    },
  };
}

/** Tables hold these offsets, so the rule must never change. */
function strideOf({ sizeBytes = MAX_PACKED_BYTES }: InputFile): number {
  return Math.min(Math.floor(MAX_OFFSET / sizeBytes), MAX_BLOCK_RECORDS);
}

async function measure(file: InputFile): Promise<number> {
  for (let size = 0; size < MAX_PACKED_BYTES; size += MiB) {
    const { length } = await file.read(size, MiB);
    if (length < MiB) return size + length;
  }
  throw new VarveError('unreadable', `${file.label} holds over 16 GiB of Avro`, { fix: 'unpack it' });
}

function parse(text: string, { label }: InputFile): Shape {
  try {
    return parseAvroSchema({ text, references: new Map() });
  } catch (cause) {
    throw new VarveError('unreadable', `the schema in ${label} cannot be used: ${messageOf(cause)}`, { cause });
  }
}

async function* cutBlocks(
  file: InputFile,
  blocks: AsyncIterable<Block>,
  shape: Shape,
  from: number,
  batchBytes: number,
): AsyncGenerator<Cut> {
  const stride = strideOf(file);
  let pending = new PendingCut(shape, stride);
  for await (const block of blocks) {
    if (block.recordCount > stride) throw badBlock(file, block.start, `it has over ${stride} records`);
    const ends = recordEnds(file, block, shape);
    const firstOffset = block.start * stride;
    for (let index = Math.max(from - firstOffset, 0); index < ends.length;) {
      index = pending.add(block, ends, index, batchBytes);
      pending.next = index < ends.length ? firstOffset + index : block.end * stride;
      if (!pending.isFull(batchBytes)) continue;
      yield pending.finish();
      pending = new PendingCut(shape, stride);
    }
  }
  if (pending.next > 0) yield pending.finish();
}

function recordEnds(file: InputFile, { start, recordCount, bytes }: Block, shape: Shape): Int32Array {
  const cursor = new Cursor(bytes);
  const ends = new Int32Array(recordCount);
  cursor.open(0, bytes.length);
  for (let index = 0; index < recordCount && !cursor.fault; index++) {
    skipAvro(cursor, shape);
    ends[index] = cursor.at;
  }
  if (cursor.fault || cursor.at < cursor.end) throw badBlock(file, start, 'its records do not match its schema');
  return ends;
}

/** Gathers records from one block or several. */
class PendingCut {
  next = 0;
  private readonly shape: Shape;
  private readonly stride: number;
  private readonly pieces: { bytes: Uint8Array; blockStart: number; firstIndex: number; firstRecord: number }[] = [];
  private readonly starts: number[] = [];
  private readonly lengths: number[] = [];
  private byteCount = 0;

  constructor(shape: Shape, stride: number) {
    this.shape = shape;
    this.stride = stride;
  }

  isFull(batchBytes: number): boolean {
    return this.byteCount >= batchBytes || this.starts.length >= MAX_CUT_RECORDS;
  }

  /** Takes records from `firstIndex` on until it is full, and returns the index after the last. */
  add(block: Block, ends: Int32Array, firstIndex: number, batchBytes: number): number {
    const startOf = (index: number): number => (index === 0 ? 0 : ends[index - 1]);
    const firstRecord = this.starts.length;
    let index = firstIndex;
    do {
      this.starts.push(this.byteCount);
      this.lengths.push(ends[index] - startOf(index));
      this.byteCount += ends[index] - startOf(index);
    } while (++index < ends.length && !this.isFull(batchBytes));
    const bytes = block.bytes.subarray(startOf(firstIndex), startOf(index));
    this.pieces.push({ bytes, blockStart: block.start, firstIndex, firstRecord });
    return index;
  }

  finish(): Cut {
    const { pieces, stride } = this;
    return {
      length: this.starts.length,
      bytes: Buffer.concat(pieces.map((piece) => piece.bytes)),
      starts: Int32Array.from(this.starts),
      lengths: Int32Array.from(this.lengths),
      fileHeader: this.shape,
      next: this.next,
      locate(record) {
        const { blockStart, firstIndex, firstRecord } = pieces.findLast((piece) => piece.firstRecord <= record)!;
        const index = firstIndex + record - firstRecord;
        return { offset: blockStart * stride + index, place: `block at byte ${blockStart}, record ${index + 1}` };
      },
    };
  }
}
