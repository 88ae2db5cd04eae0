import { createHash } from 'node:crypto';
import { deflateRawSync } from 'node:zlib';
import { messageOf, VarveError } from '../../errors.ts';
import { KiB, MiB } from '../../units.ts';
import { AvroInput, AvroOutput } from './avro-bytes.ts';
import { compileDecoder, type AvroType, type DecoderPlan } from './avro-schema.ts';
import { BLOCK_CODECS } from './block-codecs.ts';

const MAGIC = Buffer.from('Obj\x01');
const SYNC_BYTES = 16;
const BLOCK_BYTES = 256 * KiB;
/** For a whole file, once decompressed. Manifests aim at 8 MiB as stored. */
const MAX_PLAIN_BYTES = 512 * MiB;

export type Header = Readonly<Record<string, string>>;

/** Writes an Avro container file. */
export class ContainerWriter {
  readonly #file = new AvroOutput();
  readonly #block = new AvroOutput();
  readonly #sync: Uint8Array;
  #count = 0;

  /** The sync marker follows from the file's unique location, so that the same file always has the same bytes. */
  constructor(location: string, schema: AvroType, header: Header) {
    this.#sync = createHash('sha256').update(location).digest().subarray(0, SYNC_BYTES);
    const pairs = Object.entries({ ...header, 'avro.schema': JSON.stringify(schema), 'avro.codec': 'deflate' });
    this.#file.fixed(MAGIC);
    this.#file.array(pairs, (pair) => pair.forEach((text) => this.#file.string(text)));
    this.#file.fixed(this.#sync);
  }

  /** Without the open block. */
  get sizeBytes(): number {
    return this.#file.length;
  }

  /** Where to write one more record. */
  nextRecord(): AvroOutput {
    if (this.#block.length >= BLOCK_BYTES) this.#closeBlock();
    this.#count++;
    return this.#block;
  }

  finish(): Uint8Array {
    if (this.#count > 0) this.#closeBlock();
    return new Uint8Array(this.#file.written);
  }

  #closeBlock(): void {
    this.#file.long(this.#count);
    this.#file.bytes(deflateRawSync(this.#block.written, { level: 1 }));
    this.#file.fixed(this.#sync);
    this.#block.length = this.#count = 0;
  }
}

/** Reads an Avro container file by field id, and passes each record through `convert`. */
export function readContainer<Row, Result>(
  location: string,
  bytes: Uint8Array,
  plan: DecoderPlan,
  convert: (row: Row) => Result,
): { header: Header; records: Result[] } {
  try {
    const file = new AvroInput(bytes);
    const header = readHeader(file);
    const sync = file.fixed(SYNC_BYTES);
    const decode = compileDecoder(JSON.parse(header['avro.schema']), plan);
    const expand = BLOCK_CODECS.get(header['avro.codec'] ?? 'null');
    if (!expand) throw new Error(`it is compressed with ${header['avro.codec']}`);
    const records: Result[] = [];
    let roomBytes = MAX_PLAIN_BYTES;
    while (file.position < bytes.length) {
      const count = file.number();
      const block = new AvroInput(expand(file.bytes(), roomBytes));
      roomBytes -= block.buffer.length;
      if (Buffer.compare(file.fixed(SYNC_BYTES), sync) !== 0 || count > block.buffer.length) {
        throw new Error('a block is damaged');
      }
      for (let index = 0; index < count; index++) records.push(convert(decode(block) as Row));
      if (block.position !== block.buffer.length) throw new Error('a block does not match its count of records');
    }
    return { header, records };
  } catch (cause) {
    throw new VarveError('unreadable', `cannot read ${location}: ${messageOf(cause)}`, {
      fix: 'if it is damaged, restore it from a copy',
      cause,
    });
  }
}

/** Nothing checks a block's bytes or the writer's schema, so a record may lack what its type promises. */
export function checkRecord(location: unknown, counts: readonly unknown[]): void {
  if (typeof location !== 'string' || !counts.every(Number.isSafeInteger)) throw new Error('a record is damaged');
}

function readHeader(file: AvroInput): Header {
  if (!MAGIC.equals(file.fixed(MAGIC.length))) throw new Error('it is not an Avro file');
  const pairs: [string, string][] = [];
  for (let count = file.blockCount(); count > 0; count = file.blockCount()) {
    for (; count > 0; count--) pairs.push([file.string(), file.string()]);
  }
  return Object.fromEntries(pairs);
}
