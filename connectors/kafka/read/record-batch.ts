import { crc32c } from '@node-rs/crc32';
import { TWO_TO_32 } from '../../../core/columns/batch.ts';
import { messageOf, VarveError } from '../../../core/errors.ts';

/** Where each field of a record batch's header lies. */
const BASE_OFFSET = 0;
const LENGTH = 8;
/** The length counts from here. */
const LEADER_EPOCH = 12;
const MAGIC = 16;
const CRC = 17;
/** The checksum covers everything from here on. */
const ATTRIBUTES = 21;
const LAST_OFFSET_DELTA = 23;
const BASE_TIMESTAMP = 27;
const MAX_TIMESTAMP = 35;
const PRODUCER_ID = 43;
const RECORD_COUNT = 57;
const RECORDS = 61;

const CURRENT_MAGIC = 2;
const CODEC_MASK = 0x07;
const LOG_APPEND_TIME = 0x08;
const TRANSACTIONAL = 0x10;
const CONTROL = 0x20;

/** One record batch, still compressed, in the memory that it was fetched into. */
export class RecordBatch {
  readonly #bytes: Buffer;
  readonly baseOffset: number;
  /** Compaction removes records but keeps this, so it may lie past the last record. */
  readonly nextOffset: number;
  readonly #attributes: number;

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
    this.baseOffset = readInt64(bytes, BASE_OFFSET);
    this.nextOffset = this.baseOffset + bytes.readInt32BE(LAST_OFFSET_DELTA) + 1;
    this.#attributes = bytes.readInt16BE(ATTRIBUTES);
  }

  get codec(): number {
    return this.#attributes & CODEC_MASK;
  }

  /** A marker that ends its producer's transaction. */
  get isControl(): boolean {
    return (this.#attributes & CONTROL) !== 0;
  }

  get isTransactional(): boolean {
    return (this.#attributes & TRANSACTIONAL) !== 0;
  }

  /** The broker stamped the whole batch, and the records' own times mean nothing. */
  get hasLogAppendTime(): boolean {
    return (this.#attributes & LOG_APPEND_TIME) !== 0;
  }

  get timestampMs(): number {
    return readInt64(this.#bytes, this.hasLogAppendTime ? MAX_TIMESTAMP : BASE_TIMESTAMP);
  }

  get producerId(): bigint {
    return this.#bytes.readBigInt64BE(PRODUCER_ID);
  }

  get recordCount(): number {
    return this.#bytes.readInt32BE(RECORD_COUNT);
  }

  get records(): Buffer {
    return this.#bytes.subarray(RECORDS);
  }
}

/**
 * The whole batches in a partition's reply to a fetch from `offset`, checked. If one is damaged, those before it come
 * with the error.
 */
export function splitBatches(
  bytes: Buffer,
  { label, offset, highWatermark }: { label: string; offset: number; highWatermark: number },
): { batches: RecordBatch[]; damage?: VarveError } {
  const batches: RecordBatch[] = [];
  let next = offset;
  try {
    for (let at = 0; at + MAGIC < bytes.length;) {
      const end = at + LEADER_EPOCH + bytes.readInt32BE(at + LENGTH);
      if (end > bytes.length) break;
      const batch = checkedBatch(bytes.subarray(at, Math.max(end, at)));
      // The checksum leaves out the base offset. Only the first batch may start before the offset asked for.
      const isInPlace = at === 0 ? batch.nextOffset > next : batch.baseOffset >= next;
      // A broker notes the watermark before it reads, so batches that arrive meanwhile pass it. They leave no gap.
      const leapsPastEnd = batch.baseOffset > next && batch.nextOffset > highWatermark;
      if (!isInPlace || leapsPastEnd) throw new Error(`it claims to start at ${batch.baseOffset}`);
      batches.push(batch);
      next = batch.nextOffset;
      at = end;
    }
    return { batches };
  } catch (error) {
    return { batches, damage: unreadableBatch(label, next, error) };
  }
}

/** A `VarveError` says in full what is wrong with the batch; any other error means damage. */
export function unreadableBatch(label: string, offset: number, error: unknown): VarveError {
  const wayOut = 'move past it with `varve position FILE set --split ID --to OFFSET`, which loses its records';
  const [problem, fix] =
    error instanceof VarveError
      ? [error.message, `${error.fix}, and ${wayOut}`]
      : [
          `is damaged: ${messageOf(error)}`,
          `run again; if it stays so, have another replica lead the partition, or ${wayOut}`,
        ];
  return new VarveError('unreadable', `${label}: the record batch at offset ${offset} ${problem}`, {
    fix,
    cause: error,
  });
}

function checkedBatch(bytes: Buffer): RecordBatch {
  if (bytes.length > MAGIC && bytes[MAGIC] < CURRENT_MAGIC) {
    throw new VarveError('unreadable', 'has the format of Kafka before 0.11', { fix: 'upgrade the topic' });
  }
  if (bytes.length < RECORDS || bytes[MAGIC] !== CURRENT_MAGIC) throw new Error('its header makes no sense');
  if (crc32c(bytes.subarray(ATTRIBUTES)) !== bytes.readUInt32BE(CRC)) throw new Error('its checksum does not match');
  return new RecordBatch(bytes);
}

function readInt64(bytes: Buffer, at: number): number {
  return bytes.readInt32BE(at) * TWO_TO_32 + bytes.readUInt32BE(at + 4);
}
