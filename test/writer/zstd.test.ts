import { constants, zstdCompressSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { tryExpandZstd } from '../../core/zstd.ts';

const text = (size) => Buffer.from(Uint8Array.from({ length: size }, (_, at) => (at * at) % 251));

function expanded(frame, room) {
  const output = Buffer.alloc(room);
  const length = tryExpandZstd(frame, output);
  return length && output.subarray(0, length);
}

test.each([
  ['its size', {}],
  ['no size', { [constants.ZSTD_c_contentSizeFlag]: 0 }],
  ['a checksum', { [constants.ZSTD_c_checksumFlag]: 1 }],
])('frames with %s are expanded one after another', (_, params) => {
  for (const content of [text(1), text(300), text(70_000), Buffer.alloc(400_000), text(3_000_000)]) {
    expect(expanded(zstdCompressSync(content, { params }), content.length + 1).equals(content)).toBe(true);
  }
});

test('a frame that is cut, damaged, joined or too large is declined, and leaves no trace on the next', () => {
  const content = text(300);
  const frame = zstdCompressSync(content, { params: { [constants.ZSTD_c_checksumFlag]: 1 } });
  const cuts = Array.from(frame.keys(), (length) => [frame.subarray(0, length), 1000]);
  const damaged = frame.with(-1, frame.at(-1) ^ 1);
  for (const [input, room] of [...cuts, [damaged, 1000], [Buffer.concat([frame, frame]), 1000], [frame, 299]]) {
    expect(expanded(input, room)).toBeUndefined();
    expect(expanded(frame, 1000)).toEqual(content);
  }
});
