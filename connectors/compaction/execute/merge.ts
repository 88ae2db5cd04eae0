import type { ColumnBatch } from '../../../core/columns/batch.ts';
import { BatchBuffer } from '../../../core/columns/buffer.ts';
import { sliceBatch } from '../../../core/columns/concat.ts';
import { partitionPoint, rowComparator, RowSorter, type SortColumn } from '../../../core/columns/sort.ts';
import type { Field } from '../../../core/columns/types.ts';
import { MAX_PAGE_ROWS } from '../../../core/parquet/write/page-levels.ts';
import { sortColumnsOf, sortKeyAt } from '../../../core/table/sort-keys.ts';
import type { Key, MergeOrder } from './keys.ts';
import type { OrderedRows } from './runs.ts';

/** The rows of one input's present batch that are still to come. */
interface Cursor {
  input: AsyncIterator<ColumnBatch>;
  batch: ColumnBatch;
  keys: SortColumn[];
  start: number;
  last: Key;
}

/**
 * A k-way merge that moves spans of rows, never single ones. The batch that ends first is a bound: no input has an
 * unread row before its end. So spans up to that bound are gathered and sorted by radix, which costs the same whether
 * inputs take turns by the thousand or row by row. A span that overlaps nothing passes through untouched.
 */
export class Merger {
  private readonly order: MergeOrder;
  private readonly gathered: BatchBuffer;
  private readonly gatherBytes: number;
  private readonly sorter = new RowSorter();

  constructor(fields: readonly Field[], order: MergeOrder, gatherBytes: number) {
    this.order = order;
    this.gathered = new BatchBuffer(fields);
    this.gatherBytes = gatherBytes;
  }

  /** Each input must be in order, and yield no empty batch. One merge at a time. */
  async *merge(inputs: readonly AsyncIterator<ColumnBatch>[]): AsyncGenerator<OrderedRows> {
    const { gathered, order } = this;
    const cursors = (await Promise.all(inputs.map((input) => this.advance(input)))).filter((cursor) => !!cursor);
    while (cursors.length > 0) {
      const bound = cursors.reduce((least, cursor) => (order.compare(cursor.last, least.last) < 0 ? cursor : least));
      const others = cursors.filter((cursor) => cursor !== bound);
      const { batch, start } = bound;
      const isAlone = others.every((other) => endBefore(other, bound) === other.start);
      if (gathered.length === 0 && isAlone) {
        yield { batch: start === 0 ? batch : sliceBatch(batch, start, batch.length) };
      } else {
        gathered.append(batch, start);
        // Once an overlap is behind it, a page's worth is enough: the batches that follow may then pass through.
        const isPastOverlap = isAlone && gathered.length >= MAX_PAGE_ROWS;
        if (gathered.usedBytes >= this.gatherBytes || isPastOverlap || others.length === 0) {
          for (const other of others) this.gatherUpTo(other, endBefore(other, bound));
          const view = gathered.view();
          yield { batch: view, rows: this.sorter.sort(sortColumnsOf(order, view), view.length) };
          gathered.clear();
        }
      }
      const next = await this.advance(bound.input);
      cursors.splice(cursors.indexOf(bound), 1, ...(next ? [next] : []));
    }
  }

  private gatherUpTo(cursor: Cursor, end: number): void {
    this.gathered.append(cursor.batch, cursor.start, end);
    cursor.start = end;
  }

  private async advance(input: AsyncIterator<ColumnBatch>): Promise<Cursor | undefined> {
    const { done, value: batch } = await input.next();
    if (done) return undefined;
    const keys = sortColumnsOf(this.order, batch);
    return { input, batch, keys, start: 0, last: sortKeyAt(this.order, batch, batch.length - 1) };
  }
}

/** Where the rows of `cursor` that sort before the bound's last row end. Its own last row is never among them. */
function endBefore(cursor: Cursor, bound: Cursor): number {
  const compare = rowComparator(cursor.keys, bound.keys);
  return partitionPoint(cursor.start, cursor.batch.length, (row) => compare(row, bound.batch.length - 1) < 0);
}
