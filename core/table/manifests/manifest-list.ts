import type { DataFile } from '../layout.ts';
import { FORMAT_VERSION } from '../metadata.ts';
import type { Snapshot, TableState } from '../state.ts';
import type { AvroOutput } from './avro-bytes.ts';
import { arrayOf, namesIn, optional, record, required } from './avro-schema.ts';
import { checkRecord, ContainerWriter, readContainer, type Header } from './container.ts';
import { mayHoldPartition, partitionKeyOf, type PartitionSummary } from './partition.ts';

export interface ManifestList {
  header: Header;
  manifests: readonly Manifest[];
}

/** One row of a manifest list. */
export interface Manifest {
  location: string;
  sizeBytes: number;
  specId: number;
  content: 'data' | 'deletes';
  sequenceNumber: number;
  /** The lowest data sequence number among its live files. */
  minSequenceNumber: number;
  /** The snapshot that added the manifest. */
  snapshotId: bigint;
  files: StatusCounts;
  rows: StatusCounts;
  partitions: readonly PartitionSummary[] | undefined;
}

export interface StatusCounts {
  added: number;
  existing: number;
  deleted: number;
}

const SUMMARY = record('r508', [
  required(509, 'contains_null', 'boolean'),
  optional(518, 'contains_nan', 'boolean'),
  optional(510, 'lower_bound', 'bytes'),
  optional(511, 'upper_bound', 'bytes'),
]);

const SCHEMA = record('manifest_file', [
  required(500, 'manifest_path', 'string'),
  required(501, 'manifest_length', 'long'),
  required(502, 'partition_spec_id', 'int'),
  required(517, 'content', 'int'),
  required(515, 'sequence_number', 'long'),
  required(516, 'min_sequence_number', 'long'),
  required(503, 'added_snapshot_id', 'long'),
  required(504, 'added_files_count', 'int'),
  required(505, 'existing_files_count', 'int'),
  required(506, 'deleted_files_count', 'int'),
  required(512, 'added_rows_count', 'long'),
  required(513, 'existing_rows_count', 'long'),
  required(514, 'deleted_rows_count', 'long'),
  optional(507, 'partitions', arrayOf(508, SUMMARY)),
  optional(519, 'key_metadata', 'bytes'),
]);

const PLAN = { names: new Map(namesIn(SCHEMA)) };

/** What is optional here is missing from lists that were written under version 1. */
type ManifestRecord = Record<`${keyof StatusCounts}_${'files' | 'rows'}_count`, number | undefined> & {
  manifest_path: string;
  manifest_length: number;
  partition_spec_id: number;
  content?: number;
  sequence_number?: number;
  min_sequence_number?: number;
  added_snapshot_id: number | bigint;
  partitions?: { contains_null: boolean; contains_nan?: boolean; lower_bound?: Uint8Array; upper_bound?: Uint8Array }[];
  key_metadata?: Uint8Array;
};

export function liveCount({ files }: Manifest): number {
  return files.added + files.existing;
}

/** Only manifests of one kind can be joined. */
export function manifestKind({ content, specId }: Manifest): string {
  return `${content} ${specId}`;
}

/** Leaves out the manifests whose summaries rule out all of the files. */
export function manifestsThatMayList(
  state: TableState,
  manifests: readonly Manifest[],
  files: readonly DataFile[],
): Manifest[] {
  const groups = Map.groupBy(files, (file) => `${file.content} ${partitionKeyOf(file)}`);
  const samples = [...groups.values()].map(([file]) => file);
  return manifests.filter(({ content, specId, partitions }) =>
    samples.some(
      (file) =>
        file.specId === specId &&
        (file.content === 'data') === (content === 'data') &&
        mayHoldPartition(partitions, file.partition, state.partitionTypes(specId)),
    ),
  );
}

export function decodeManifestList(location: string, bytes: Uint8Array): ManifestList {
  const { header, records } = readContainer(location, bytes, PLAN, fromRecord);
  return { header, manifests: records };
}

export function encodeManifestList(
  snapshot: Pick<Snapshot, 'id' | 'parentId' | 'sequenceNumber' | 'manifestList'>,
  { header, manifests }: ManifestList,
): Uint8Array {
  const writer = new ContainerWriter(snapshot.manifestList, SCHEMA, {
    ...header,
    'snapshot-id': String(snapshot.id),
    'parent-snapshot-id': String(snapshot.parentId ?? null),
    'sequence-number': String(snapshot.sequenceNumber),
    'format-version': String(FORMAT_VERSION),
  });
  for (const manifest of manifests) writeManifest(writer.nextRecord(), manifest);
  return writer.finish();
}

function fromRecord(row: ManifestRecord): Manifest {
  if (row.key_metadata?.length) throw new Error('the table is encrypted');
  checkRecord(row.manifest_path, [row.manifest_length, row.partition_spec_id]);
  return {
    location: row.manifest_path,
    sizeBytes: row.manifest_length,
    specId: row.partition_spec_id,
    content: row.content ? 'deletes' : 'data',
    sequenceNumber: row.sequence_number ?? 0,
    minSequenceNumber: row.min_sequence_number ?? 0,
    snapshotId: BigInt(row.added_snapshot_id),
    files: counts(row.added_files_count, row.existing_files_count, row.deleted_files_count),
    rows: counts(row.added_rows_count, row.existing_rows_count, row.deleted_rows_count),
    partitions: row.partitions?.map((summary) => ({
      containsNull: summary.contains_null,
      containsNan: summary.contains_nan,
      lower: summary.lower_bound,
      upper: summary.upper_bound,
    })),
  };
}

function counts(added?: number, existing?: number, deleted?: number): StatusCounts {
  if (added === undefined || existing === undefined || deleted === undefined) {
    throw new Error('it lacks the counts that version 2 needs; rewrite the manifests in another engine');
  }
  return { added: Number(added), existing: Number(existing), deleted: Number(deleted) };
}

function writeManifest(output: AvroOutput, manifest: Manifest): void {
  output.string(manifest.location);
  output.long(manifest.sizeBytes);
  output.long(manifest.specId);
  output.long(manifest.content === 'data' ? 0 : 1);
  output.long(manifest.sequenceNumber);
  output.long(manifest.minSequenceNumber);
  output.long(manifest.snapshotId);
  for (const { added, existing, deleted } of [manifest.files, manifest.rows]) {
    output.long(added);
    output.long(existing);
    output.long(deleted);
  }
  if (output.present(manifest.partitions)) {
    output.array(manifest.partitions, ({ containsNull, containsNan, lower, upper }) => {
      output.boolean(containsNull);
      if (output.present(containsNan)) output.boolean(containsNan);
      if (output.present(lower)) output.bytes(lower);
      if (output.present(upper)) output.bytes(upper);
    });
  }
  output.present(null); // No key: varve does not encrypt.
}
