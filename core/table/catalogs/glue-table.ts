import type { Table as GlueTable, TableInput } from '@aws-sdk/client-glue';
import type { DataType, Field } from '../../columns/types.ts';
import { fieldsFromJson } from '../layout-json.ts';
import type { TableMetadata } from '../metadata.ts';

/** Glue's entry for a table. An update replaces the whole entry, so what others put in the old one is carried over. */
export function glueEntry(
  name: string,
  metadata: TableMetadata,
  location: string,
  old: Partial<GlueTable> = {},
): TableInput {
  const schema = metadata.schemas.find((each) => each['schema-id'] === metadata['current-schema-id'])!;
  const comments = new Map(old.StorageDescriptor?.Columns?.map(({ Name, Comment }) => [Name, Comment]));
  const Columns = fieldsFromJson(schema).map((field) => ({
    Name: field.name,
    Type: hiveType(field.type),
    Comment: comments.get(field.name.toLowerCase()),
    Parameters: {
      'iceberg.field.id': String(field.id),
      'iceberg.field.optional': String(!field.required),
      'iceberg.field.current': 'true',
    },
  }));
  const previous = old.Parameters?.metadata_location;
  return {
    Name: name,
    Description: old.Description,
    Owner: old.Owner,
    TableType: 'EXTERNAL_TABLE',
    Parameters: {
      ...old.Parameters,
      table_type: 'ICEBERG',
      metadata_location: location,
      ...(previous && { previous_metadata_location: previous }),
    },
    StorageDescriptor: { ...old.StorageDescriptor, Location: metadata.location, Columns },
  };
}

const HIVE_NAMES: Partial<Record<DataType['kind'], string>> = {
  long: 'bigint',
  time: 'string',
  uuid: 'string',
  json: 'string',
  fixed: 'binary',
  timestamp_ntz: 'timestamp',
};

/** For Glue's console and Lake Formation. Engines take types from the metadata file. */
function hiveType(type: DataType): string {
  const member = (field: Field): string => `${field.name}:${hiveType(field.type)}`;
  switch (type.kind) {
    case 'decimal':
      return `decimal(${type.precision},${type.scale})`;
    case 'struct':
      return `struct<${type.fields.map(member).join(',')}>`;
    case 'list':
      return `array<${hiveType(type.element.type)}>`;
    case 'map':
      return `map<${hiveType(type.key.type)},${hiveType(type.value.type)}>`;
    default:
      return HIVE_NAMES[type.kind] ?? type.kind;
  }
}
