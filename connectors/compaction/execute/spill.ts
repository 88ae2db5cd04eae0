import { batchBytes, type ColumnBatch } from '../../../core/columns/batch.ts';
import { BatchBuffer } from '../../../core/columns/buffer.ts';
import { takeBatch } from '../../../core/columns/take.ts';
import type { ByteRange, Upload } from '../../../core/storage/store.ts';
import { sumOf } from '../../../core/sum.ts';
import { sortKeyAt } from '../../../core/table/sort-keys.ts';
import { MiB } from '../../../core/units.ts';
import { MIN_STREAM_BYTES } from './budget.ts';
import type { Job } from './job.ts';
import type { Key } from './keys.ts';
import type { Chain, OrderedRows, Run } from './runs.ts';
import { BlockCoder, type BlockHeader } from './spill-blocks.ts';
import type { SpillFolder } from './spill-folder.ts';

/** Small files, so that disk is given back as they are read. */
const MAX_FILE_BYTES = 32 * MiB;
const MIN_FILE_COUNT = 16;
/** Compression costs time, so it starts only once this share of the disk is used. */
const UNCOMPRESSED_SHARE = 1 / 16;
const STEPS_PER_BLOCK = 4;

interface Block extends BlockHeader {
  range: ByteRange;
}

interface SpillFile {
  location: string;
  upload: Upload;
  blocks: Block[];
  sizeBytes: number;
  first: Key;
  last: Key;
}

/** Keeps sorted rows on disk until they are read. */
export class Spiller {
  bytesWritten = 0;
  /** Of each run. The least that any stream is given holds a block, unless the table is very wide. */
  readonly heldBytes: number;
  private readonly job: Job;
  private readonly folder: SpillFolder;
  private readonly coder: BlockCoder;

  constructor(job: Job, folder: SpillFolder) {
    this.job = job;
    this.folder = folder;
    this.heldBytes = Math.max(2 * job.budget.blockBytes - MIN_STREAM_BYTES, 0);
    this.coder = new BlockCoder(job.layout.fields);
  }

  /** The rows must be in order. */
  async write(pieces: AsyncIterable<OrderedRows> | Iterable<OrderedRows>): Promise<Chain> {
    await this.folder.sweep();
    const fileBytes = Math.min(MAX_FILE_BYTES, this.folder.maxBytes / MIN_FILE_COUNT);
    const chain: Chain = [];
    let file: SpillFile | undefined;
    try {
      for await (const batch of blocksOf(this.job, pieces)) {
        await this.append((file ??= this.newFile(batch)), batch);
        if (file.sizeBytes < fileBytes) continue;
        chain.push(await this.finish(file));
        file = undefined;
      }
      return file ? [...chain, await this.finish(file)] : chain;
    } catch (error) {
      await file?.upload.abort();
      throw error;
    }
  }

  private newFile(batch: ColumnBatch): SpillFile {
    const location = this.folder.newLocation();
    const first = sortKeyAt(this.job.order, batch, 0);
    return { location, upload: this.folder.store.upload(location), blocks: [], sizeBytes: 0, first, last: first };
  }

  private async append(file: SpillFile, batch: ColumnBatch): Promise<void> {
    const { folder, job } = this;
    const { header, bytes } = this.coder.encode(batch, folder.usedBytes > folder.maxBytes * UNCOMPRESSED_SHARE);
    file.blocks.push({ ...header, range: { start: file.sizeBytes, end: file.sizeBytes + bytes.length } });
    file.last = sortKeyAt(job.order, batch, batch.length - 1);
    file.sizeBytes += bytes.length;
    this.bytesWritten += bytes.length;
    folder.add(file.location, file.sizeBytes);
    await file.upload.write(bytes);
    await job.pause();
  }

  private async finish({ location, upload, blocks, sizeBytes, first, last }: SpillFile): Promise<Run> {
    await upload.finish();
    const { folder, coder } = this;
    return {
      rowCount: sumOf(blocks, (block) => block.rowCount),
      sizeBytes,
      heldBytes: this.heldBytes,
      first,
      last,
      async *read(): AsyncGenerator<ColumnBatch> {
        for (const block of blocks) yield coder.decode(block, await folder.read(location, block.range));
        await folder.remove(location);
      },
    };
  }
}

/** The same rows in batches of about a block's size, without the entries that they do not use. */
async function* blocksOf(
  { layout, budget }: Job,
  pieces: AsyncIterable<OrderedRows> | Iterable<OrderedRows>,
): AsyncGenerator<ColumnBatch> {
  const block = new BatchBuffer(layout.fields);
  let rowBytes: number | undefined;
  for await (const { batch, rows } of pieces) {
    const { length } = rows ?? batch;
    for (let start = 0, end; start < length; start = end) {
      rowBytes ??= batchBytes(batch) / batch.length;
      end = Math.min(start + Math.ceil(budget.blockBytes / STEPS_PER_BLOCK / rowBytes), length);
      if (rows) block.append(takeBatch(batch, rows.subarray(start, end)));
      else block.append(batch, start, end);
      rowBytes = block.usedBytes / block.length;
      if (block.usedBytes < budget.blockBytes) continue;
      yield block.view();
      block.clear();
    }
  }
  if (block.length > 0) yield block.view();
}
