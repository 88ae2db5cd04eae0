import { batchBytes, type ColumnBatch } from '../../columns/batch.ts';
import type { Field } from '../../columns/types.ts';
import { bloomFieldsOf } from '../../table/bloom-columns.ts';
import type { FileSettings } from '../../table/layout.ts';
import { KiB, MiB } from '../../units.ts';
import { CODECS } from '../codecs.ts';
import type { EncodedRowGroup } from '../format.ts';
import type { Leaf } from '../schema.ts';
import { sumOf } from '../../sum.ts';
import { ChunkWriter, type ChunkFormat } from './chunk-writer.ts';
import { MAX_PAGE_ROWS } from './page-levels.ts';
import type { Scratch } from './scratch.ts';
import { shred } from './shred.ts';

/** As shares of the target size: where a group counts as full, and past which a step is taken back. */
const FULL_SHARE = 0.96;
const OVERFULL_SHARE = 1.08;
/** The share of the target by which all dictionaries together may be misjudged, twice over. */
const GUESSED_SHARE = 0.06;
const RETRY_DIVISOR = 4;
const DICTIONARY_BYTES = { least: 64 * KiB, most: 2 * MiB, allColumns: 32 * MiB };

/**
 * Fills row groups to a size as stored. Rows go in by steps, each of which ends a page in every column, so that the
 * size is known after each. A step is sized from the one before, and is taken back if it overshoots.
 */
export class RowGroupWriter {
  rowCount = 0;
  private storedBytes = 0;
  private chunks: ChunkWriter[] = [];
  private bytesPerRow: number | undefined;
  private readonly fields: readonly Field[];
  private readonly leaves: readonly Leaf[];
  private readonly maxRows: number;
  private readonly format: ChunkFormat;
  private readonly scratch: Scratch;

  constructor(fields: readonly Field[], leaves: readonly Leaf[], settings: FileSettings, scratch: Scratch) {
    const { least, most, allColumns } = DICTIONARY_BYTES;
    this.fields = fields;
    this.leaves = leaves;
    this.maxRows = settings.rowGroupMaxRows;
    this.scratch = scratch;
    this.format = {
      codec: CODECS[settings.compression],
      isModern: settings.encodings === 'modern',
      pageBytes: settings.pageBytes,
      maxDictionaryBytes: Math.max(least, Math.min(most, allColumns / leaves.length)),
      maxGuessedBytes: (Math.min(settings.rowGroupBytes, settings.fileBytes) * GUESSED_SHARE) / leaves.length,
      bloomFields: bloomFieldsOf(fields, settings.bloomFilters),
    };
  }

  get heldBytes(): number {
    return sumOf(this.chunks, (chunk) => chunk.heldBytes);
  }

  isFull(targetBytes: number): boolean {
    return this.rowCount >= this.maxRows || this.storedBytes >= targetBytes * FULL_SHARE;
  }

  /** Takes one or more of the first rows, and returns how many. */
  step(batch: ColumnBatch, rows: Int32Array, targetBytes: number): number {
    if (this.rowCount === 0) this.chunks = this.leaves.map((leaf) => new ChunkWriter(leaf, this.format, this.scratch));
    const bytesPerRow = this.bytesPerRow ?? batchBytes(batch) / batch.length;
    const rowsThatFit = Math.max(Math.ceil((targetBytes - this.storedBytes) / bytesPerRow), 1);
    let count = Math.min(rows.length, MAX_PAGE_ROWS, this.maxRows - this.rowCount, rowsThatFit);
    const room = targetBytes * OVERFULL_SHARE - this.storedBytes;
    while (!this.tryStep(batch, rows.subarray(0, count), count === 1 ? Infinity : room)) {
      count = Math.ceil(count / RETRY_DIVISOR);
    }
    return count;
  }

  /** Leaves the writer empty, for the next group. */
  finish(): EncodedRowGroup {
    const group = { rowCount: this.rowCount, chunks: this.chunks.map((chunk) => chunk.finish()) };
    this.chunks = [];
    this.rowCount = 0;
    this.storedBytes = 0;
    return group;
  }

  private tryStep(batch: ColumnBatch, rows: Int32Array, room: number): boolean {
    let addedBytes = 0;
    let written = 0;
    for (const levels of shred(this.fields, batch.columns, rows, this.scratch)) {
      addedBytes += this.chunks[written++].write(levels, room - addedBytes);
      if (addedBytes > room) {
        for (const chunk of this.chunks.slice(0, written)) chunk.undo();
        return false;
      }
    }
    this.rowCount += rows.length;
    this.storedBytes += addedBytes;
    this.bytesPerRow = Math.max(addedBytes, 1) / rows.length;
    return true;
  }
}
