import type { ByteRange } from '../../storage/store.ts';
import type { RowGroup } from '../format.ts';
import { unreadable } from './damage.ts';
import { chunkMetaOf } from './footer.ts';
import { entryCountOf, peekPageHeader } from './pages.ts';
import { RangeStream, type RangeReader } from './ranges.ts';
import { chunkRange, isAllOf, type ChunkPlan, type RowRange } from './row-group.ts';
import type { Leaf } from './schema.ts';

export interface CopyOptions {
  rows: RowRange;
  /** How much is fetched, and written, at a time. */
  pieceBytes: number;
  write(bytes: Uint8Array): Promise<void>;
}

/**
 * Goes through a row group once, in large pieces, and writes out the pages that some rows need, as they are stored.
 * Returns where each leaf's pages lie in what was written.
 */
export async function copyPages(
  file: RangeReader,
  group: RowGroup,
  leaves: readonly Leaf[],
  options: CopyOptions,
): Promise<Map<Leaf['index'], ChunkPlan>> {
  const chunks = leaves.map((leaf) => ({ leaf, ...chunkRange(chunkMetaOf(group, leaf)) }));
  chunks.sort((a, b) => a.start - b.start);
  const range = { start: chunks[0].start, end: chunks.at(-1)!.end };
  const copier = new Copier(new RangeStream(file, range, options.pieceBytes), options);
  const isWhole = isAllOf(group, options.rows);
  const plans = new Map<number, ChunkPlan>();
  for (const chunk of chunks) {
    // A header does not tell the rows of a page inside lists.
    plans.set(chunk.leaf.index, await copier.copyChunk(chunk, isWhole || chunk.leaf.maxRepetition > 0));
  }
  await copier.flush();
  return plans;
}

class Copier {
  private readonly stream: RangeStream;
  private readonly options: CopyOptions;
  private waiting: Uint8Array[] = [];
  private copiedBytes = 0;
  private writtenBytes = 0;

  constructor(stream: RangeStream, options: CopyOptions) {
    this.stream = stream;
    this.options = options;
  }

  async copyChunk(chunk: ByteRange, takesAll: boolean): Promise<ChunkPlan> {
    if (chunk.start < this.stream.position) throw unreadable('its chunks overlap');
    this.stream.pass(chunk.start - this.stream.position);
    const start = this.copiedBytes;
    if (takesAll) await this.copy(chunk.end - chunk.start);
    const firstRow = takesAll ? 0 : await this.copyWantedPages(chunk.end);
    return { ranges: [{ start, end: this.copiedBytes }], firstRow };
  }

  async flush(): Promise<void> {
    await this.options.write(Buffer.concat(this.waiting));
    this.waiting = [];
    this.writtenBytes = this.copiedBytes;
  }

  /** Returns the row at which they start. */
  private async copyWantedPages(chunkEnd: number): Promise<number> {
    const { stream } = this;
    const { rows } = this.options;
    let firstRow = 0;
    for (let row = 0; row < rows.end && stream.position < chunkEnd;) {
      const { header, headerBytes } = await peekPageHeader(stream);
      const pageBytes = headerBytes + header.compressed_page_size;
      const rowCount = entryCountOf(header);
      row += rowCount;
      if (rowCount > 0 && row <= rows.start) {
        stream.pass(pageBytes);
        firstRow = row;
      } else {
        await this.copy(pageBytes);
      }
    }
    return firstRow;
  }

  private async copy(length: number): Promise<void> {
    for (const end = this.copiedBytes + length; this.copiedBytes < end;) {
      const bytes = (await this.stream.peek(1)).subarray(0, end - this.copiedBytes);
      if (bytes.length === 0) throw unreadable('its chunks overlap');
      this.stream.pass(bytes.length);
      this.waiting.push(bytes);
      this.copiedBytes += bytes.length;
      if (this.copiedBytes - this.writtenBytes >= this.options.pieceBytes / 2) await this.flush();
    }
  }
}
