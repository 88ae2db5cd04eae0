import type { ColumnBatch } from '../columns/batch.ts';
import { takeBatch } from '../columns/take.ts';
import type { Field } from '../columns/types.ts';
import type { Scalar } from '../columns/values.ts';
import { placed, unreadable } from '../parquet/read/damage.ts';
import { ParquetReader } from '../parquet/read/file-reader.ts';
import type { ReadOptions } from '../parquet/read/row-group.ts';
import type { ObjectStore } from '../storage/store.ts';
import { formatCount } from '../units.ts';
import type { DeletedRows } from './deleted-rows.ts';
import type { DataFile, PartitionSpec } from './layout.ts';
import { withMappedIds } from './name-mapping.ts';
import { project, type Constants } from './projection.ts';
import { NAME_MAPPING } from './properties.ts';
import type { TableState } from './state.ts';

/** What it takes to read any file of a table. */
export interface TableFiles {
  store: ObjectStore;
  specs: readonly PartitionSpec[];
  /** The table property `schema.name-mapping.default`. */
  nameMapping?: string;
}

export function tableFilesOf(store: ObjectStore, { specs, properties }: TableState): TableFiles {
  return { store, specs, nameMapping: properties[NAME_MAPPING] };
}

export interface DataReadOptions extends Omit<ReadOptions, 'fields'> {
  /** From `findDeletedRows`. These rows are left out. */
  deleted?: DeletedRows;
}

/** A data or delete file of a table, read in the table's fields whatever schema it was written with. */
export class DataFileReader {
  readonly file: DataFile;
  readonly parquet: ParquetReader;
  /** The file's own fields, with their ids. */
  readonly storedFields: readonly Field[];
  private readonly constants: Constants;

  static async open(table: TableFiles, file: DataFile): Promise<DataFileReader> {
    const place = `cannot read ${file.location}`;
    if (file.format.toUpperCase() !== 'PARQUET') {
      throw unreadable(
        `${place}: it is ${file.format}, and varve reads only Parquet`,
        'rewrite it with another engine',
      );
    }
    const parquet = await ParquetReader.open(table.store, file.location, file.sizeBytes);
    try {
      return new DataFileReader(table, file, parquet);
    } catch (error) {
      throw placed(error, place);
    }
  }

  private constructor({ specs, nameMapping }: TableFiles, file: DataFile, parquet: ParquetReader) {
    if (parquet.rowCount !== file.rowCount) {
      throw unreadable(`it has ${formatCount(parquet.rowCount, 'row')}, and the table lists it with ${file.rowCount}`);
    }
    this.file = file;
    this.parquet = parquet;
    this.storedFields = withIds(parquet.fields, nameMapping);
    this.constants = identityValues(file, specs);
  }

  async *read(fields: readonly Field[], options: Omit<DataReadOptions, 'rows'> = {}): AsyncGenerator<ColumnBatch> {
    for (const index of this.parquet.footer.row_groups.keys()) yield* this.readRowGroup(index, fields, options);
  }

  async *readRowGroup(
    index: number,
    fields: readonly Field[],
    options: DataReadOptions = {},
  ): AsyncGenerator<ColumnBatch> {
    const projection = this.inFile(() => project(this.storedFields, fields, this.constants));
    let position = this.firstPositionOf(index) + (options.rows?.start ?? 0);
    for await (const stored of this.parquet.readRowGroup(index, { ...options, fields: projection.storedFields })) {
      const batch = this.inFile(() => projection.apply(stored));
      const live = options.deleted?.liveRows(position, batch.length);
      position += batch.length;
      if (live?.length !== 0) yield live ? takeBatch(batch, live) : batch;
    }
  }

  /** Of a row group's first row, in the file. */
  firstPositionOf(groupIndex: number): number {
    return this.parquet.footer.row_groups.slice(0, groupIndex).reduce((sum, group) => sum + group.num_rows, 0);
  }

  private inFile<Result>(action: () => Result): Result {
    try {
      return action();
    } catch (error) {
      throw placed(error, `cannot read ${this.file.location}`);
    }
  }
}

function withIds(fields: readonly Field[], nameMapping: string | undefined): readonly Field[] {
  const hasIds = (some: readonly Field[]): boolean => some.some((field) => field.id !== undefined);
  if (hasIds(fields)) return fields;
  const mapped = nameMapping === undefined ? fields : withMappedIds(fields, nameMapping);
  if (hasIds(mapped)) return mapped;
  // Reading every column as null would let a rewrite erase the file's values.
  throw unreadable(
    'it has no field ids, and the table maps none of its names',
    'set the table property schema.name-mapping.default',
  );
}

function identityValues({ specId, partition }: DataFile, specs: readonly PartitionSpec[]): Constants {
  const values = new Map<number, Scalar>();
  specs
    .find((spec) => spec.id === specId)
    ?.fields.forEach(({ sourceId, transform }, index) => {
      const value = partition[index] ?? null;
      if (transform.kind === 'identity' && value !== null) values.set(sourceId, value);
    });
  return values;
}
