import { randomBytes } from 'node:crypto';
import { gzipSync, zstdCompressSync } from 'node:zlib';
import { crc32c } from '@node-rs/crc32';
import { createRecordsBatch } from '@platformatic/kafka';
import * as fc from 'fast-check';
import { compressFrameSync, decompressFrameSync } from 'lz4-napi';
import { describe, expect, test } from 'vitest';
import { Arena, MAX_BATCH_BYTES } from '../../connectors/kafka/read/arena.ts';
import { decompressInto } from '../../connectors/kafka/read/decompress.ts';
import { splitBatches } from '../../connectors/kafka/read/record-batch.ts';
import { Records } from '../../connectors/kafka/read/records.ts';
import { MiB } from '../../core/units.ts';
import { python } from '../support/python.ts';

const CODEC = { gzip: 1, snappy: 2, lz4: 3, zstd: 4 };
const split = {
  id: 't/0',
  label: 'the partition',
  identity: '',
  earliest: 0,
  end: 0,
  details: { topic: 't', partition: 0 },
};

function batchAt(baseOffset: number, values: string[], compression: any = 'none') {
  const headers = new Map([[Buffer.from('name'), Buffer.from('value')]]);
  const messages = values.map((value) => ({
    topic: 't',
    key: Buffer.from('key'),
    value: Buffer.from(value),
    headers,
    timestamp: 1n,
  }));
  const bytes = Buffer.from(createRecordsBatch(messages, { compression }).buffer);
  bytes.writeBigInt64BE(BigInt(baseOffset));
  return bytes;
}

const splitFrom = (offset: number, bytes: Buffer) =>
  splitBatches(bytes, { label: split.label, offset, highWatermark: 100 });

function expand(codec: number, input: Buffer) {
  const arena = new Arena(1024);
  arena.append(Buffer.from('an earlier batch'));
  const start = arena.length;
  decompressInto(arena, codec, input);
  return arena.bytes.subarray(start, arena.length);
}

describe('a fetched stretch of batches', () => {
  const [first, second] = [batchAt(10, ['a', 'b']), batchAt(12, ['c'])];

  test('may be cut anywhere in its last batch', () => {
    for (let length = 0; length < second.length; length++) {
      const { batches, damage } = splitFrom(11, Buffer.concat([first, second.subarray(0, length)]));
      expect([batches.map(({ nextOffset }) => nextOffset), damage]).toEqual([[12], undefined]);
    }
  });

  test('yields no batch in which a checked byte has changed', () => {
    // A batch's last offset cannot vouch for its first, and the leader's epoch is not used.
    const unchecked = new Set([7, 12, 13, 14, 15]);
    for (let at = 0; at < second.length; at++) {
      if (unchecked.has(at)) continue;
      const changed = Buffer.from(second);
      changed[at] ^= 0x10;
      expect(splitFrom(10, Buffer.concat([first, changed])).batches, `byte ${at}`).toHaveLength(1);
    }
  });

  test('may not step back over offsets that it has covered', () => {
    expect(splitFrom(10, Buffer.concat([first, batchAt(11, ['c', 'd'])])).damage?.message).toBe(
      'the partition: the record batch at offset 12 is damaged: it claims to start at 11',
    );
  });

  test('may run past the high watermark, which the broker noted before it read, but may not leap past it', () => {
    const read = (offset, ...batches) => {
      const { batches: found, damage } = splitFrom(offset, Buffer.concat(batches));
      return [found.map(({ nextOffset }) => nextOffset), damage?.kind];
    };
    const [last, newer, newest] = [batchAt(99, ['a']), batchAt(100, ['b']), batchAt(101, ['c'])];
    expect(read(99, last, newer, newest)).toEqual([[100, 101, 102], undefined]);
    expect(read(100, newer)).toEqual([[101], undefined]);
    expect(read(99, last, newest)).toEqual([[100], 'unreadable']);
  });

  test('names a format from before record batches', () => {
    const old = Buffer.from(first).fill(1, 16, 17);
    expect(splitFrom(10, old).damage).toMatchObject({
      kind: 'unreadable',
      message: expect.stringContaining('before 0.11'),
    });
  });

  test('with nonsense under a valid checksum is refused whole, or read within its bounds', async () => {
    const outcomes = new Set<string>();
    const changes = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { minLength: 1, maxLength: 3 });
    await fc.assert(
      fc.property(fc.constantFrom('none', ...Object.keys(CODEC)), changes, (compression, edits) => {
        const bytes = batchAt(0, ['one', '', 'three'.repeat(20)], compression);
        for (const [at, value] of edits) bytes[57 + (at % (bytes.length - 57))] = value;
        bytes.writeUInt32BE(crc32c(bytes.subarray(21)), 17);
        const [batch] = splitFrom(0, bytes).batches;
        const records = new Records(1024);
        try {
          records.add(split, batch, 0, 3);
        } catch {
          outcomes.add('refused');
          return void expect([records.length, records.spans]).toEqual([0, []]);
        }
        outcomes.add('read');
        expect(records.length).toBe(3);
        for (let record = 0; record < 3; record++) {
          expect(records.valueStarts[record] + records.valueLengths[record]).toBeLessThanOrEqual(records.arena.length);
          expect(records.describe(record).offset).toBe(record);
        }
      }),
      { seed: 1, numRuns: 2000 },
    );
    expect(outcomes.size).toBe(2);
  });
});

describe('lz4', () => {
  const repeated = fc.tuple(
    fc.uint8Array({ minLength: 1, maxLength: 300, size: 'max' }),
    fc.integer({ min: 1, max: 200 }),
  );
  const shortRun = fc.tuple(fc.uint8Array({ minLength: 1, maxLength: 17 }), fc.integer({ min: 1, max: 40 }));
  const content = fc
    .array(fc.oneof(repeated, shortRun), { maxLength: 20 })
    .map((parts) => Buffer.concat(parts.map(([bytes, times]) => Buffer.alloc(bytes.length * times, bytes))));

  test("gives back what the library compressed, with or without the frame's checksums", async () => {
    await fc.assert(
      fc.property(content, fc.boolean(), fc.boolean(), (bytes, contentChecksum, blockChecksums) =>
        expand(CODEC.lz4, compressFrameSync(bytes, { contentChecksum, blockChecksums })).equals(bytes),
      ),
      { seed: 1, numRuns: 400 },
    );
  });

  test('reads blocks that refer to earlier blocks, and blocks that are stored as they are', async () => {
    const noise = randomBytes(150_000);
    const bytes = Buffer.concat([noise, Buffer.alloc(200_000, noise.subarray(-30_000))]);
    const frame = Buffer.from(
      await python(
        'import pyarrow; result = pyarrow.compress(bytes.fromhex(input), "lz4", asbytes=True)',
        bytes.toString('hex'),
      ),
      'hex',
    );
    expect(frame[4] & 0x20, 'the flag for independent blocks').toBe(0);
    expect(expand(CODEC.lz4, frame).equals(bytes)).toBe(true);
  });

  test('agrees with the library on a changed frame, whenever both read it', async () => {
    let compared = 0;
    await fc.assert(
      fc.property(content, fc.nat(), fc.nat(255), (bytes, at, value) => {
        const frame = Buffer.from(compressFrameSync(bytes));
        frame[7 + (at % (frame.length - 7))] = value;
        let both;
        try {
          both = [expand(CODEC.lz4, frame), decompressFrameSync(frame)];
        } catch {
          return true;
        }
        compared++;
        return both[0].equals(both[1]);
      }),
      { seed: 1, numRuns: 400 },
    );
    expect(compared).toBeGreaterThan(100);
  });

  test("never lets a match reach into another batch's records", () => {
    const block = [0x10, 0x41, 0x05, 0x00, 0x50, 1, 2, 3, 4, 5];
    const frame = Buffer.from([0x04, 0x22, 0x4d, 0x18, 0x60, 0x40, 0x82, block.length, 0, 0, 0, ...block, 0, 0, 0, 0]);
    expect(() => expand(CODEC.lz4, frame)).toThrow('starts before its frame');
  });
});

describe('a batch that would outgrow the limit', () => {
  const zeros = Buffer.alloc(MiB);
  const times = MAX_BATCH_BYTES / MiB + 1;
  const repeat = (part: Buffer) => Buffer.alloc(part.length * times, part);
  const lz4 = compressFrameSync(zeros);

  test.each([
    ['gzip', () => repeat(gzipSync(zeros))],
    ['zstd', () => zstdCompressSync(Buffer.alloc(MAX_BATCH_BYTES + 1))],
    ['snappy', () => Buffer.from([0xff, 0xff, 0xff, 0xff, 0x07, 0])],
    ['lz4', () => Buffer.concat([lz4.subarray(0, 7), repeat(lz4.subarray(7, -4)), lz4.subarray(-4)])],
  ] as const)('is refused in %s', (codec, bomb) => {
    expect(() => expand(CODEC[codec], bomb())).toThrow('holds more than 256 MiB once decompressed');
  });
});
