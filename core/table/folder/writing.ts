import type { ColumnBatch } from '../../columns/batch.ts';
import type { Field } from '../../columns/types.ts';
import type { Runtime } from '../../runtime.ts';
import { constantMetrics } from '../file-metrics.ts';
import type { ColumnMetrics, PartitionValues, SortOrder, TableLayout } from '../layout.ts';
import { newDataFileLocation } from '../names.ts';
import { partitionPath } from '../partitioning.ts';
import { hiddenLocation } from './folder.ts';
import { columnsInNames, hivePath } from './hive.ts';

/** Where the table is to list a new file, and where its bytes go until it is committed. Only a plain folder's differ. */
export function placeNewFile(
  layout: TableLayout,
  partition: PartitionValues,
  runtime: Runtime,
  run: string | undefined,
): { location: string; uploadTo: string } {
  const { folder } = layout;
  if (!folder) {
    const location = newDataFileLocation(layout, partitionPath(layout, partition), runtime, run);
    return { location, uploadTo: location };
  }
  const location = newDataFileLocation(
    { ...layout, dataLocation: folder.location },
    hivePath(layout, partition),
    runtime,
    run,
  );
  return { location, uploadTo: hiddenLocation(folder.location, location, 'staged') };
}

/** The columns that a layout's files store: all but those that a plain folder's names hold. */
export class StoredColumns {
  readonly fields: readonly Field[];
  /** The others are the same in all of a file's rows, so its rows are in this order too. */
  readonly order: SortOrder;
  readonly #layout: TableLayout;
  readonly #others: ReturnType<typeof columnsInNames>;

  constructor(layout: TableLayout) {
    this.#layout = layout;
    this.#others = columnsInNames(layout);
    this.fields = this.#others.length > 0 ? layout.fields.filter(({ id }) => this.#has(id)) : layout.fields;
    this.order = { ...layout.order, keys: layout.order.keys.filter(({ sourceId }) => this.#has(sourceId)) };
  }

  /** Takes a batch of the layout's fields. */
  of(batch: ColumnBatch): ColumnBatch {
    if (this.#others.length === 0) return batch;
    const columns = batch.columns.filter((_, index) => this.#has(this.#layout.fields[index].id));
    return { fields: this.fields, columns, length: batch.length };
  }

  metricsOfOthers(partition: PartitionValues, rowCount: number): [number, ColumnMetrics][] {
    return this.#others.map(({ field, index }) => [field.id!, constantMetrics(partition[index], field.type, rowCount)]);
  }

  #has(fieldId: number | undefined): boolean {
    return !this.#others.some(({ field }) => field.id === fieldId);
  }
}
