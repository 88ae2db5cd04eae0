import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { promisify } from 'node:util';
import { describe, expect, test } from 'vitest';
import { CODECS, compress, decompress } from '../../core/parquet/codecs.ts';
import { Codec, PageHeader } from '../../core/parquet/format.ts';
import { decodeStruct } from '../../core/parquet/thrift.ts';

const page = new Uint8Array(100_000).map((_, at) => at % 251);

describe.each(Object.entries(CODECS))('%s', (_, codec) => {
  const compressed = Buffer.from(compress(codec, page));

  test('gives back the page', () => {
    expect(Buffer.compare(decompress(codec, compressed, page.length), page)).toBe(0);
  });

  test('gives back tiny pages', () => {
    for (let size = 1; size < 80; size++) {
      const tiny = page.slice(0, size);
      expect(decompress(codec, compress(codec, tiny), size)).toEqual(tiny);
    }
  });

  test('gives back pages that do not shrink, whatever came before them', () => {
    for (const size of [3_000_000, 200, 140_000]) {
      const noise = createHash('shake128', { outputLength: size }).digest();
      expect(Buffer.compare(decompress(codec, compress(codec, noise), size), noise)).toBe(0);
    }
    expect(Buffer.compare(compress(codec, page), compressed)).toBe(0);
  });

  test.each([100, 100_001, -1, 2 ** 31 - 1])('refuses a page that wrongly claims %i bytes', (size) => {
    expect(() => decompress(codec, compressed, size)).toThrow(expect.objectContaining({ kind: 'unreadable' }));
  });

  test('refuses a page that is cut short', () => {
    expect(() => decompress(codec, compressed.subarray(0, 99), page.length)).toThrow('is damaged');
  });
});

test("the older lz4 codec is read with Hadoop's framing or without", () => {
  const block = compress(Codec.LZ4_RAW, page);
  const sizes = Buffer.from(Uint32Array.of(page.length, block.length).buffer).swap32();
  expect(Buffer.compare(decompress(Codec.LZ4, Buffer.concat([sizes, block]), page.length), page)).toBe(0);
  expect(Buffer.compare(decompress(Codec.LZ4, block, page.length), page)).toBe(0);
});

test('an unknown codec and damaged metadata are named', () => {
  expect(() => decompress(Codec.LZO, page, 1)).toThrow('compressed with LZO');
  expect(() => decodeStruct(PageHeader, Uint8Array.of(0x15, 0, 0))).toThrow('uncompressed_page_size is missing');
});

test('dead pages are freed by a young collection', async () => {
  const script = `
    import { compress, decompress } from ${JSON.stringify(new URL('../../core/parquet/codecs.ts', import.meta.url))};
    const page = new Uint8Array(2 ** 20);
    for (let count = 0; count < 10; count++) decompress(${Codec.ZSTD}, compress(${Codec.ZSTD}, page), page.length);
    gc({ type: 'minor' });
    console.log(process.memoryUsage().arrayBuffers / page.length);`;
  const flags = ['--expose-gc', '--no-concurrent-array-buffer-sweeping', '--input-type=module'];
  const { stdout } = await promisify(execFile)(process.execPath, [...flags, '--eval', script]);
  expect(Number.parseFloat(stdout)).toBeLessThan(10);
});
