import { fieldsFromJson, type SchemaJson, type SortOrderJson, type SpecJson } from './layout-json.ts';
import { MAIN, type RefJson, type SnapshotJson, type TableMetadata } from './metadata.ts';
import { allFields } from './schema.ts';

/** A change to a table, as the REST protocol spells it. A catalog with no server applies it with `applyUpdate`. */
export type Update =
  | { action: 'set-properties'; updates: Record<string, string> }
  | { action: 'remove-properties'; removals: string[] }
  | { action: 'add-schema'; schema: SchemaJson; 'last-column-id': number }
  | { action: 'set-current-schema'; 'schema-id': number }
  | { action: 'add-spec'; spec: SpecJson }
  | { action: 'set-default-spec'; 'spec-id': number }
  | { action: 'add-sort-order'; 'sort-order': SortOrderJson }
  | { action: 'set-default-sort-order'; 'sort-order-id': number }
  | { action: 'add-snapshot'; snapshot: SnapshotJson }
  | ({ action: 'set-snapshot-ref'; 'ref-name': string } & RefJson)
  | { action: 'remove-snapshot-ref'; 'ref-name': string }
  | { action: 'remove-snapshots'; 'snapshot-ids': bigint[] };

export function applyUpdate(metadata: TableMetadata, update: Update): TableMetadata {
  return { ...metadata, ...changedBy(update, metadata) };
}

function changedBy(update: Update, metadata: TableMetadata): Partial<TableMetadata> {
  switch (update.action) {
    case 'set-properties':
      return { properties: { ...metadata.properties, ...update.updates } };
    case 'remove-properties': {
      const kept = Object.entries(metadata.properties).filter(([key]) => !update.removals.includes(key));
      return { properties: Object.fromEntries(kept) };
    }
    case 'add-schema':
      return { schemas: [...metadata.schemas, update.schema], 'last-column-id': update['last-column-id'] };
    case 'set-current-schema':
      return {
        'current-schema-id': update['schema-id'],
        'partition-specs': withoutNameClashes(metadata, update['schema-id']),
      };
    case 'add-spec': {
      const fieldIds = update.spec.fields.map((field) => field['field-id']);
      return {
        'partition-specs': [...metadata['partition-specs'], update.spec],
        'last-partition-id': Math.max(metadata['last-partition-id'], ...fieldIds),
      };
    }
    case 'set-default-spec':
      return { 'default-spec-id': update['spec-id'] };
    case 'add-sort-order':
      return { 'sort-orders': [...metadata['sort-orders'], update['sort-order']] };
    case 'set-default-sort-order':
      return { 'default-sort-order-id': update['sort-order-id'] };
    case 'add-snapshot':
      return {
        snapshots: [...metadata.snapshots, update.snapshot],
        'last-sequence-number': update.snapshot['sequence-number'],
      };
    case 'set-snapshot-ref': {
      const { action: _, 'ref-name': name, ...ref } = update;
      const refs = { ...metadata.refs, [name]: ref };
      if (name !== MAIN) return { refs };
      const logged = { 'snapshot-id': ref['snapshot-id'], 'timestamp-ms': metadata['last-updated-ms'] };
      return { refs, 'current-snapshot-id': ref['snapshot-id'], 'snapshot-log': [...metadata['snapshot-log'], logged] };
    }
    case 'remove-snapshot-ref':
      return {
        refs: Object.fromEntries(Object.entries(metadata.refs).filter(([name]) => name !== update['ref-name'])),
      };
    case 'remove-snapshots':
      return withoutSnapshots(metadata, new Set(update['snapshot-ids']));
  }
}

/** Java cannot load a table where a column has the name of another's partition field. Manifests go by id, not name. */
function withoutNameClashes(metadata: TableMetadata, schemaId: number): SpecJson[] {
  const specs = metadata['partition-specs'];
  const schema = metadata.schemas.find((json) => json['schema-id'] === schemaId)!;
  const columnIds = new Map(allFields(fieldsFromJson(schema)).map(({ field, path }) => [path, field.id]));
  const taken = new Set([...columnIds.keys(), ...specs.flatMap(({ fields }) => fields.map(({ name }) => name))]);
  const renamed = (field: SpecJson['fields'][number]): SpecJson['fields'][number] => {
    const columnId = columnIds.get(field.name);
    if (columnId === undefined || columnId === field['source-id']) return field;
    let { name } = field;
    while (taken.has(name)) name += `_${field['field-id']}`;
    return { ...field, name };
  };
  return specs.map((spec) => ({ ...spec, fields: spec.fields.map(renamed) }));
}

function withoutSnapshots(metadata: TableMetadata, ids: Set<bigint>): Partial<TableMetadata> {
  const isKept = (item: { 'snapshot-id': bigint }): boolean => !ids.has(item['snapshot-id']);
  const log = metadata['snapshot-log'];
  return {
    snapshots: metadata.snapshots.filter(isKept),
    // A gap in the log would send time travel to the wrong snapshot, so what lies before one goes too.
    'snapshot-log': log.slice(log.findLastIndex((entry) => !isKept(entry)) + 1),
    statistics: metadata.statistics?.filter(isKept),
    'partition-statistics': metadata['partition-statistics']?.filter(isKept),
  };
}
