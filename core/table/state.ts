import type { Field, DataType } from '../columns/types.ts';
import { VarveError } from '../errors.ts';
import { joinLocation, withoutClosingSlash } from '../storage/locations.ts';
import { plainFolderOf } from './folder/folder.ts';
import { fieldsFromJson, orderFromJson, specFromJson, type SchemaJson } from './layout-json.ts';
import type { PartitionSpec, SortOrder, TableLayout } from './layout.ts';
import { MAIN, type SnapshotJson, type TableMetadata } from './metadata.ts';
import { CREATED_BY, FOLDER_KEYS, numberProperty, SWEEP_CUTOFF, type Properties } from './properties.ts';
import { allFields } from './schema.ts';
import { resultTypeOf } from './transforms.ts';

export interface Snapshot {
  id: bigint;
  /** The parent may have expired. */
  parentId: bigint | undefined;
  sequenceNumber: number;
  timestampMs: number;
  manifestList: string;
  summary: Properties;
  schemaId: number | undefined;
}

/** A table as one version of its metadata describes it. Never changes. */
export class TableState {
  readonly metadata: TableMetadata;
  /** Worked out on demand, and handed on to later versions for as long as it holds. */
  readonly #derived: { key: string; layout?: TableLayout; partitionTypes: Map<number, DataType[]> };
  #byId: Map<bigint, SnapshotJson> | undefined;

  constructor(metadata: TableMetadata, earlier?: TableState) {
    this.metadata = metadata;
    const ids = [metadata['current-schema-id'], metadata['default-spec-id'], metadata['default-sort-order-id']];
    const key = [this.uuid, this.dataLocation, this.properties[FOLDER_KEYS], ...ids].join();
    this.#derived = earlier && earlier.#derived.key === key ? earlier.#derived : { key, partitionTypes: new Map() };
  }

  get uuid(): string {
    return this.metadata['table-uuid'];
  }

  get location(): string {
    return withoutClosingSlash(this.metadata.location);
  }

  get dataLocation(): string {
    return withoutClosingSlash(this.properties['write.data.path'] ?? joinLocation(this.location, 'data'));
  }

  get metadataLocation(): string {
    return withoutClosingSlash(this.properties['write.metadata.path'] ?? joinLocation(this.location, 'metadata'));
  }

  get properties(): Properties {
    return this.metadata.properties;
  }

  get createdByVarve(): boolean {
    return CREATED_BY in this.properties;
  }

  get sweepCutoffMs(): number {
    return numberProperty(this.properties, SWEEP_CUTOFF) ?? 0;
  }

  get lastColumnId(): number {
    return this.metadata['last-column-id'];
  }

  get schemaJson(): SchemaJson {
    const id = this.metadata['current-schema-id'];
    return this.#found(
      this.metadata.schemas.find((schema) => schema['schema-id'] === id),
      `schema ${id}`,
    );
  }

  isSameVersion(other: TableState): boolean {
    return this.metadata['last-updated-ms'] === other.metadata['last-updated-ms'];
  }

  get specs(): PartitionSpec[] {
    return this.metadata['partition-specs'].map(specFromJson);
  }

  get sortOrders(): SortOrder[] {
    return this.metadata['sort-orders'].map(orderFromJson);
  }

  /** The same object, until the schema, spec or sort order changes. */
  layout(): TableLayout {
    const orderId = this.metadata['default-sort-order-id'];
    const order = this.metadata['sort-orders'].find((json) => json['order-id'] === orderId);
    return (this.#derived.layout ??= {
      tableUuid: this.uuid,
      dataLocation: this.dataLocation,
      schemaId: this.metadata['current-schema-id'],
      fields: fieldsFromJson(this.schemaJson),
      spec: this.spec(this.metadata['default-spec-id']),
      order: order ? orderFromJson(order) : { id: 0, keys: [] },
      ...(FOLDER_KEYS in this.properties && { folder: plainFolderOf(this.location, this.properties[FOLDER_KEYS]) }),
    });
  }

  spec(id: number): PartitionSpec {
    const json = this.metadata['partition-specs'].find((spec) => spec['spec-id'] === id);
    return specFromJson(this.#found(json, `partition spec ${id}`));
  }

  /** The type of each of a spec's values. */
  partitionTypes(specId: number): DataType[] {
    const { partitionTypes } = this.#derived;
    const types =
      partitionTypes.get(specId) ??
      this.spec(specId).fields.map(({ sourceId, transform }) =>
        resultTypeOf(transform, this.#fieldEverKnown(sourceId).type),
      );
    partitionTypes.set(specId, types);
    return types;
  }

  /** All that are kept, on any branch. */
  get snapshots(): Snapshot[] {
    return this.metadata.snapshots.map(snapshotFromJson);
  }

  get currentSnapshot(): Snapshot | undefined {
    const id = this.metadata.refs[MAIN]?.['snapshot-id'];
    if (id === undefined) return undefined;
    const json = this.metadata.snapshots.findLast((snapshot) => snapshot['snapshot-id'] === id);
    return snapshotFromJson(this.#found(json, `snapshot ${id}`));
  }

  snapshot(id: bigint | undefined): Snapshot | undefined {
    if (id === undefined) return undefined;
    this.#byId ??= new Map(this.metadata.snapshots.map((json) => [json['snapshot-id'], json]));
    const json = this.#byId.get(id);
    return json && snapshotFromJson(json);
  }

  /** The snapshot itself, its parent and so on, as far as they are kept. */
  *ancestors(from = this.currentSnapshot): Generator<Snapshot> {
    // The count ends the walk through damaged metadata whose parents form a circle.
    for (let left = this.metadata.snapshots.length; from && left > 0; left--) {
      yield from;
      from = this.snapshot(from.parentId);
    }
  }

  /** An old spec may rest on a column that has since been dropped. */
  #fieldEverKnown(id: number): Field {
    for (const schema of [this.schemaJson, ...this.metadata.schemas.toReversed()]) {
      const place = allFields(fieldsFromJson(schema)).find(({ field }) => field.id === id);
      if (place) return place.field;
    }
    return this.#found<Field>(undefined, `column ${id}`);
  }

  #found<T>(value: T | undefined, what: string): T {
    if (value !== undefined) return value;
    throw new VarveError('unreadable', `the metadata of ${this.location} names ${what}, but does not describe it`);
  }
}

function snapshotFromJson(json: SnapshotJson): Snapshot {
  return {
    id: json['snapshot-id'],
    parentId: json['parent-snapshot-id'] ?? undefined,
    sequenceNumber: json['sequence-number'] ?? 0,
    timestampMs: json['timestamp-ms'],
    manifestList: json['manifest-list'],
    summary: json.summary ?? {},
    schemaId: json['schema-id'],
  };
}
