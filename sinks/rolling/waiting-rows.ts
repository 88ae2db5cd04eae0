import type { ColumnBatch } from '../../core/columns/batch.ts';
import { BatchBuffer } from '../../core/columns/buffer.ts';
import { SORT_BYTES_PER_ROW } from '../../core/columns/sort.ts';
import type { TableLayout } from '../../core/table/layout.ts';

/** Most transforms give an int. */
const TRANSFORMED_BYTES = 4;
/** A buffer that has filled this much of the budget is expected to fill it all. */
const BUSY_SHARE = 1 / 16;
const ROOM_MARGIN = 1.25;

/** The rows of one layout that are not yet in a file, and what they cost, the sorting that lies ahead included. */
export class WaitingRows {
  readonly layout: TableLayout;
  /** Nothing has come since the last seal. */
  isIdle = true;
  usedBytes = 0;
  /** Also counts memory that earlier rows used, and that later ones will. */
  heldBytes = 0;
  private buffer: BatchBuffer;
  private mostRows = 0;
  private hasFullRoom = false;
  private readonly sortBytesPerRow: number;

  constructor(layout: TableLayout) {
    const transformed = [...layout.spec.fields, ...layout.order.keys].filter(
      (key) => key.transform.kind !== 'identity',
    );
    this.layout = layout;
    this.buffer = new BatchBuffer(layout.fields);
    this.sortBytesPerRow = SORT_BYTES_PER_ROW + transformed.length * TRANSFORMED_BYTES;
  }

  /** `budgetBytes` is about as much as it will be asked to hold. */
  append(batch: ColumnBatch, budgetBytes: number): void {
    this.buffer.append(batch);
    this.isIdle = false;
    this.measure();
    if (this.hasFullRoom || this.usedBytes < budgetBytes * BUSY_SHARE) return;
    // Room costs no memory until it is written, whereas growing by steps would leave as much garbage as there are rows.
    this.buffer.reserveTimes(1 + (budgetBytes * ROOM_MARGIN) / this.usedBytes);
    this.hasFullRoom = true;
  }

  view(): ColumnBatch {
    return this.buffer.view();
  }

  keep(rows: Int32Array): void {
    this.buffer.keep(rows);
    this.measure();
  }

  /** Gives up the memory that no row is using. */
  shrink(): void {
    const rows = this.buffer.view();
    this.buffer = new BatchBuffer(this.layout.fields);
    this.buffer.append(rows);
    this.mostRows = 0;
    this.hasFullRoom = false;
    this.measure();
  }

  private measure(): void {
    const { usedBytes, heldBytes, length } = this.buffer;
    this.mostRows = Math.max(this.mostRows, length);
    this.usedBytes = usedBytes + length * this.sortBytesPerRow;
    this.heldBytes = heldBytes + this.mostRows * this.sortBytesPerRow;
  }
}
