import { crc32c } from '@node-rs/crc32';
import { createRecordsBatch, Reader, readRecordsBatch, Writer } from '@platformatic/kafka';
import { compressFrameSync, uncompressSync } from 'lz4-napi';
import { expect } from 'vitest';
import { BrokerError } from '../../connectors/kafka/client/errors.ts';
import { Arena } from '../../connectors/kafka/read/arena.ts';
import { fetchRecords } from '../../connectors/kafka/read/fetch.ts';
import { expandLz4 } from '../../connectors/kafka/read/lz4.ts';
import { splitBatches } from '../../connectors/kafka/read/record-batch.ts';
import { Records } from '../../connectors/kafka/read/records.ts';
import { attempt, damage, type Dice, fuzz } from './fuzz.ts';
import { expectSame } from './values.ts';

const OUTCOMES = ['clean', 'damaged and read', 'refused'];
const SPLIT = { id: 't/0', label: 't/0', identity: '', earliest: 0, end: 0, details: { topic: 't', partition: 0 } };
const [LENGTH_AT, COUNTED_FROM, CRC_AT, CHECKED_FROM, RECORD_COUNT_AT] = [8, 12, 17, 21, 57];

/** Noise, runs, and repeats of earlier stretches, at every distance and length that lz4 treats differently. */
function compressible({ below, pick, bytes }: Dice, parts: number): Buffer {
  let content = Buffer.alloc(0);
  for (; parts > 0; parts--) {
    const length = below(pick([8, 20, 40, 600]));
    const earlier = content.subarray(-1 - below(pick([8, 20, 5000])));
    content = Buffer.concat([
      content,
      below(2) && earlier.length ? Buffer.alloc(length, earlier) : bytes(length % 300),
    ]);
  }
  return content;
}

function randomBatch(dice: Dice, compression: any): Buffer {
  const part = () => (dice.oneIn(6) ? undefined : compressible(dice, dice.below(3)));
  const messages = dice.times(1 + dice.below(dice.pick([3, 3, 80])), () => ({
    topic: 't',
    key: part(),
    value: part()!,
    headers: new Map(dice.times(dice.below(3), (index) => [Buffer.from(`h${index}`), part()!])),
    timestamp: BigInt(1_777_888_800_000 + dice.below(dice.pick([10, 1e4, 1e11]))),
  }));
  return Buffer.from(createRecordsBatch(messages, { compression }).buffer);
}

fuzz('record batches are refused whole, or read as the Kafka client reads them', 500, OUTCOMES, (dice) => {
  const clean = randomBatch(dice, dice.pick(['none', 'none', 'gzip', 'snappy', 'lz4', 'lz4', 'zstd']));
  const records = new Records(dice.pick([64, 100_000]));
  for (let round = 0; round < 4; round++) {
    const tail = clean.subarray(RECORD_COUNT_AT);
    const bytes = Buffer.concat([clean.subarray(0, RECORD_COUNT_AT), round === 0 ? tail : damage(dice, tail)]);
    // Otherwise the checksum would turn nearly all of them away.
    bytes.writeInt32BE(bytes.length - COUNTED_FROM, LENGTH_AT);
    bytes.writeUInt32BE(crc32c(bytes.subarray(CHECKED_FROM)), CRC_AT);
    const [batch] = splitBatches(bytes, { label: SPLIT.label, offset: 0, highWatermark: 1000 }).batches;
    const first = records.length;
    const isRead = attempt(() => (records.add(SPLIT, batch, 0, batch.nextOffset), true));
    dice.note(round === 0 ? 'clean' : isRead ? 'damaged and read' : 'refused');
    if (!isRead && round > 0) {
      expect(records.length).toBe(first);
      continue;
    }
    // The client also verifies the codecs' own checksums.
    const theirs = attempt(() => readRecordsBatch(Reader.from(bytes)));
    if (!theirs && round > 0) continue;
    const hex = (part) => (part ? Buffer.from(part).toString('hex') : null);
    const ours = dice.times(records.length - first, (index) => {
      const { offset, timestampMs, key, headers } = records.describe(first + index);
      const [start, length] = [records.valueStarts[first + index], records.valueLengths[first + index]];
      const value = length < 0 ? null : records.arena.bytes.subarray(start, start + length);
      return [offset, timestampMs, hex(key), hex(value), headers!.map(({ key, value }) => [key, hex(value)])];
    });
    const expected = theirs!.records.map(({ offsetDelta, timestampDelta, key, value, headers }) => {
      const ms = Number(theirs!.firstTimestamp + timestampDelta);
      const pairs = headers.map(([name, value]) => [String(name ?? ''), hex(value)]);
      return [offsetDelta, ms >= 0 && ms < Date.UTC(10_000) ? ms : undefined, hex(key), hex(value), pairs];
    });
    expectSame(ours, expected);
  }
});

fuzz('lz4 frames are refused, or read as the library reads their blocks', 500, OUTCOMES, (dice) => {
  const [HEADER_BYTES, SIZE_BYTES, BLOCK_BYTES] = [7, 4, 65_536];
  const content = Buffer.concat([compressible(dice, dice.below(30)), Buffer.alloc(50)]);
  const frame = compressFrameSync(content);
  const word = (value: number) => Buffer.from(Uint32Array.of(value).buffer);
  // What an earlier batch left in the arena must never show.
  const arena = new Arena(dice.pick([16, BLOCK_BYTES]));
  const expand = (input: Buffer) => {
    arena.clear();
    arena.append(dice.bytes(dice.below(30)));
    const start = arena.length;
    arena.startBatch();
    expandLz4(input, arena);
    return arena.bytes.subarray(start, arena.length);
  };
  expectSame(expand(frame), content);
  dice.note('clean');
  for (let round = 0; round < 5; round++) {
    attempt(() => expand(damage(dice, frame)));
    const block = damage(dice, frame.subarray(HEADER_BYTES + SIZE_BYTES, -SIZE_BYTES));
    const ours = attempt(() =>
      expand(Buffer.concat([frame.subarray(0, HEADER_BYTES), word(block.length), block, word(0)])),
    );
    dice.note(ours ? 'damaged and read' : 'refused');
    if (ours?.length) expectSame(ours, uncompressSync(Buffer.concat([word(ours.length), block])));
  }
});

fuzz('a fetch reply gives its partitions, or an error to retry after', 300, OUTCOMES, async (dice) => {
  const version = dice.pick([11, 12, 13, 17]);
  const compact = version >= 12;
  const topicId = '01234567-89ab-cdef-0123-456789abcdef';
  const answers = dice.times(1 + dice.below(3), () => ({
    errorCode: dice.pick([0, 0, 6]),
    highWatermark: dice.below(2 ** 40),
    aborted: dice.times(dice.below(3), () => ({
      producerId: BigInt(dice.below(99)),
      firstOffset: dice.below(2 ** 40),
    })),
    records: dice.bytes(dice.below(dice.pick([2, 200]))),
  }));
  const writer = Writer.create().appendInt32(0).appendInt16(0).appendInt32(0);
  const list = (items, write) => writer.appendArray(items, (_, item, index) => write(item, index), compact, compact);
  list([topicId], () => {
    if (version >= 13) writer.appendUUID(topicId);
    else writer.appendString('t', compact);
    list(answers, ({ errorCode, highWatermark, aborted, records }, partition) => {
      writer.appendInt32(partition).appendInt16(errorCode).appendInt64(BigInt(highWatermark));
      writer.appendInt64(0n).appendInt64(0n);
      list(aborted, ({ producerId, firstOffset }) => writer.appendInt64(producerId).appendInt64(BigInt(firstOffset)));
      writer.appendInt32(-1).appendBytes(records, compact);
    });
  });
  const targets = answers.map((_, partition) => ({ topic: 't', topicId, partition, leaderEpoch: 0, offset: 0 }));
  const limits = { waitMs: 0, minBytes: 1, maxBytes: 1000, partitionMaxBytes: 1000 };
  const fetch = (reply: Buffer) => {
    const broker: any = { agree: () => ({ key: 1, version }), send: async () => reply };
    return fetchRecords(broker, targets, limits, Buffer.alloc);
  };
  expectSame(await fetch(writer.buffer), answers);
  dice.note('clean');
  for (let round = 0; round < 10; round++) {
    const outcome = await fetch(damage(dice, writer.buffer)).catch((error) => error);
    dice.note(Array.isArray(outcome) ? 'damaged and read' : 'refused');
    // Damage may also read as one of the broker's own error codes.
    if (!Array.isArray(outcome) && !(outcome instanceof BrokerError))
      expect(outcome.kind, outcome.stack).toBe('unavailable');
  }
});
