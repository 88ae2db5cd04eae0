// For catalogs whose metadata files varve writes itself.
import { gunzipSync } from 'node:zlib';
import { VarveError } from '../../errors.ts';
import type { Runtime } from '../../runtime.ts';
import { baseName, joinLocation } from '../../storage/locations.ts';
import type { ObjectStore } from '../../storage/store.ts';
import { MiB } from '../../units.ts';
import { formatExactJson, parseExactJson } from '../exact-json.ts';
import { fieldsFromJson } from '../layout-json.ts';
import { checkMetadata, FORMAT_VERSION, type TableMetadata } from '../metadata.ts';
import { numberProperty } from '../properties.ts';
import { highestFieldId } from '../schema.ts';
import { NO_PARTITION_ID } from '../terms.ts';
import type { TableDescription } from './catalog.ts';

const DEFAULT_PREVIOUS_VERSIONS = 100;
const MAX_METADATA_BYTES = 256 * MiB;
const VERSION_DIGITS = 5;

export function firstMetadata(
  { schema, spec, order, properties }: TableDescription,
  location: string,
  runtime: Runtime,
): TableMetadata {
  return {
    'format-version': FORMAT_VERSION,
    'table-uuid': runtime.uuid(),
    location,
    'last-sequence-number': 0,
    'last-updated-ms': Math.floor(runtime.now()),
    'last-column-id': highestFieldId(fieldsFromJson(schema)),
    'last-partition-id': Math.max(NO_PARTITION_ID, ...spec.fields.map((field) => field['field-id'])),
    'current-schema-id': schema['schema-id'],
    schemas: [schema],
    'default-spec-id': spec['spec-id'],
    'partition-specs': [spec],
    'default-sort-order-id': order['order-id'],
    'sort-orders': [order],
    properties,
    'current-snapshot-id': -1n,
    refs: {},
    snapshots: [],
    'snapshot-log': [],
    'metadata-log': [],
  };
}

export function withPreviousLogged(next: TableMetadata, base: TableMetadata, baseFile: string): TableMetadata {
  const logged = { 'timestamp-ms': base['last-updated-ms'], 'metadata-file': baseFile };
  return { ...next, 'metadata-log': [...next['metadata-log'], logged].slice(-previousVersions(next)) };
}

export function previousVersions({ properties }: TableMetadata): number {
  return Math.max(numberProperty(properties, 'write.metadata.previous-versions-max') ?? DEFAULT_PREVIOUS_VERSIONS, 1);
}

export function encodeMetadata(metadata: TableMetadata): Uint8Array {
  return Buffer.from(formatExactJson(metadata));
}

/** Under a new name of the kind that catalog servers give. It bears no stamp, so no sweep takes it for an orphan. */
export async function writeMetadataFile(
  store: ObjectStore,
  runtime: Runtime,
  metadata: TableMetadata,
  previousFile = '',
): Promise<string> {
  const version = Number(/^\d+(?=-)/.exec(baseName(previousFile))?.[0] ?? -1) + 1;
  const folder = metadata.properties['write.metadata.path'] ?? joinLocation(metadata.location, 'metadata');
  const file = joinLocation(folder, `${String(version).padStart(VERSION_DIGITS, '0')}-${runtime.uuid()}.metadata.json`);
  await store.put(file, encodeMetadata(metadata));
  return file;
}

export async function readMetadataFile(store: ObjectStore, location: string): Promise<TableMetadata> {
  const bytes = await store.read(location);
  if (!bytes) throw new VarveError('unavailable', `${location} was deleted while it was being read`);
  const plain = baseName(location).includes('.gz') ? gunzipSync(bytes, { maxOutputLength: MAX_METADATA_BYTES }) : bytes;
  return checkMetadata(parseExactJson(new TextDecoder().decode(plain), location), location);
}
