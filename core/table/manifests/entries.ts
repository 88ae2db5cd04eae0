import type { DataFile, PartitionValues } from '../layout.ts';
import { AvroOutput } from './avro-bytes.ts';
import {
  arrayOf,
  namesIn,
  optional,
  record,
  required,
  type AvroComplex,
  type AvroType,
  type DecoderPlan,
} from './avro-schema.ts';
import { checkRecord, readContainer } from './container.ts';
import type { Manifest } from './manifest-list.ts';
import {
  copyMetrics,
  decodeMetrics,
  METRIC_DECODERS,
  METRIC_FIELDS,
  writeMetrics,
  type EncodedMetrics,
  type MetricIds,
} from './metrics.ts';
import { partitionDecoder, writePartition, type TypedSpec } from './partition.ts';

/** One row of a manifest. */
export interface Entry {
  status: 'existing' | 'added' | 'deleted';
  /** The snapshot that added the file or, in a deleted entry, removed it. */
  snapshotId: bigint;
  /** The age of the rows, which decides what deletes apply to them. */
  sequenceNumber: number;
  /** When the file itself was added. After a rewrite, that is later. */
  fileSequenceNumber: number;
  file: DataFile;
}

/** An added entry may leave its numbers out and inherit them from the manifest list, so it can serve every attempt. */
export type NewEntry = Pick<Entry, 'status' | 'snapshotId' | 'file'> & Partial<Entry>;

const STATUSES = ['existing', 'added', 'deleted'] as const;
const CONTENTS = ['data', 'positionDeletes', 'equalityDeletes'] as const;
const PARTITION_ID = 102;

export function entrySchema(partition: AvroType): AvroComplex {
  const dataFile = record('r2', [
    required(134, 'content', 'int'),
    required(100, 'file_path', 'string'),
    required(101, 'file_format', 'string'),
    required(PARTITION_ID, 'partition', partition),
    required(103, 'record_count', 'long'),
    required(104, 'file_size_in_bytes', 'long'),
    ...METRIC_FIELDS,
    optional(131, 'key_metadata', 'bytes'),
    optional(132, 'split_offsets', arrayOf(133, 'long')),
    optional(135, 'equality_ids', arrayOf(136, 'int')),
    optional(140, 'sort_order_id', 'int'),
    optional(143, 'referenced_data_file', 'string'),
  ]);
  return record('manifest_entry', [
    required(0, 'status', 'int'),
    optional(1, 'snapshot_id', 'long'),
    optional(3, 'sequence_number', 'long'),
    optional(4, 'file_sequence_number', 'long'),
    required(2, 'data_file', dataFile),
  ]);
}

const NAMES = new Map(namesIn(entrySchema('null')));

interface EntryRecord {
  status: number;
  snapshot_id?: number | bigint;
  sequence_number?: number;
  file_sequence_number?: number;
  data_file: FileRecord;
}

interface FileRecord extends EncodedMetrics {
  content?: number;
  file_path: string;
  file_format: string;
  partition: PartitionValues;
  record_count: number;
  file_size_in_bytes: number;
  key_metadata?: Uint8Array;
  split_offsets?: number[];
  equality_ids?: number[];
  sort_order_id?: number;
  referenced_data_file?: string;
}

/** With `metricIds`, data files lack other columns' metrics, so they must not be written to a manifest again. */
export function decodeEntries(manifest: Manifest, bytes: Uint8Array, spec: TypedSpec, metricIds?: MetricIds): Entry[] {
  const special: NonNullable<DecoderPlan['special']> = new Map([
    [PARTITION_ID, partitionDecoder.bind(undefined, spec)],
    ...METRIC_DECODERS,
  ]);
  const scratch = new AvroOutput();
  const metricsOf = (row: FileRecord): Uint8Array => {
    scratch.length = 0;
    copyMetrics(scratch, row, manifest.content === 'data' ? metricIds : undefined);
    return Buffer.from(scratch.written);
  };
  const toEntry = (row: EntryRecord): Entry => ({
    status: named(STATUSES, row.status, 'status'),
    snapshotId: row.snapshot_id === undefined ? manifest.snapshotId : BigInt(row.snapshot_id),
    sequenceNumber: row.sequence_number ?? manifest.sequenceNumber,
    fileSequenceNumber: row.file_sequence_number ?? manifest.sequenceNumber,
    file: new ListedFile(row.data_file, manifest.specId, metricsOf(row.data_file)),
  });
  const { records } = readContainer(manifest.location, bytes, { names: NAMES, special }, toEntry);
  return records;
}

function named<Name>(names: readonly Name[], code: number, what: string): Name {
  if (names[code] === undefined) throw new Error(`an entry has the unknown ${what} ${code}`);
  return names[code];
}

export function writeEntry(output: AvroOutput, entry: NewEntry, { types }: TypedSpec): void {
  const { file } = entry;
  output.long(STATUSES.indexOf(entry.status));
  for (const number of [entry.snapshotId, entry.sequenceNumber, entry.fileSequenceNumber]) {
    if (output.present(number)) output.long(number);
  }
  output.long(CONTENTS.indexOf(file.content));
  output.string(file.location);
  output.string(file.format);
  writePartition(output, file.partition, types);
  output.long(file.rowCount);
  output.long(file.sizeBytes);
  if (file instanceof ListedFile) output.fixed(file.encodedMetrics);
  else writeMetrics(output, file.metrics);
  output.present(null); // No key: varve does not encrypt.
  for (const numbers of [file.splitOffsets, file.equalityIds]) {
    if (output.present(numbers)) output.array(numbers, (number) => output.long(number));
  }
  if (output.present(file.sortOrderId)) output.long(file.sortOrderId);
  if (output.present(file.referencedDataFile)) output.string(file.referencedDataFile);
}

/**
 * A file as a manifest lists it. Decoded, the metrics of 100,000 wide files would fill a gigabyte, so each use of
 * `metrics` decodes them afresh. It is an own property, so a spread or a message to a thread gives plain data.
 */
class ListedFile implements DataFile {
  static readonly #METRICS: PropertyDescriptor = {
    enumerable: true,
    get(this: ListedFile) {
      return decodeMetrics(this.#encodedMetrics);
    },
  };

  readonly content: DataFile['content'];
  readonly location: string;
  readonly format: string;
  readonly specId: number;
  readonly partition: PartitionValues;
  readonly rowCount: number;
  readonly sizeBytes: number;
  readonly splitOffsets: number[] | undefined;
  readonly sortOrderId: number | undefined;
  readonly equalityIds: number[] | undefined;
  readonly referencedDataFile: string | undefined;
  declare readonly metrics: DataFile['metrics'];
  readonly #encodedMetrics: Uint8Array;

  constructor(row: FileRecord, specId: number, encodedMetrics: Uint8Array) {
    if (row.key_metadata?.length) throw new Error('the table is encrypted');
    checkRecord(row.file_path, [row.record_count, row.file_size_in_bytes, row.partition?.length]);
    this.content = named(CONTENTS, row.content ?? 0, 'content');
    this.location = row.file_path;
    this.format = row.file_format;
    this.specId = specId;
    this.partition = row.partition;
    this.rowCount = row.record_count;
    this.sizeBytes = row.file_size_in_bytes;
    // A list that grew by steps holds room for sixteen more.
    this.splitOffsets = row.split_offsets?.slice();
    this.sortOrderId = row.sort_order_id;
    this.equalityIds = row.equality_ids;
    this.referencedDataFile = row.referenced_data_file;
    this.#encodedMetrics = encodedMetrics;
    Object.defineProperty(this, 'metrics', ListedFile.#METRICS);
  }

  get encodedMetrics(): Uint8Array {
    return this.#encodedMetrics;
  }
}
