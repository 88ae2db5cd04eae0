import type { Grant } from '../../auth/renewing.ts';
import { VarveError } from '../../errors.ts';
import type { Runtime } from '../../runtime.ts';
import { canonicalLocation } from '../../storage/locations.ts';
import type { S3Settings, Vended } from '../../storage/store.ts';
import { MINUTE_MS } from '../../units.ts';
import type { CatalogOptions } from '../catalog-options.ts';
import { RestCatalog } from './rest.ts';

/** The shortest life that STS gives, for catalogs that do not say when their keys expire. */
const ASSUMED_LIFE_MS = 15 * MINUTE_MS;

type Config = Record<string, string | undefined>;

interface LoadResult {
  metadata: { location: string };
  config?: Config;
  'storage-credentials'?: { prefix: string; config: Config }[];
}

interface VendedTable {
  catalog: CatalogOptions;
  name: string;
}

/** Settings by which a store, in any thread, gets a table's keys from its catalog. */
export function vendedSettings(table: VendedTable, s3: S3Settings | undefined): S3Settings {
  return { ...s3, vendor: { moduleUrl: import.meta.url, table } };
}

/** This module's `OpenVendor`. */
export function openVendor(table: VendedTable, runtime: Runtime): () => Promise<Grant<Vended>> {
  const catalog = new RestCatalog(table, runtime);
  return async () => {
    const config = configOf((await catalog.loadWithCredentials()) as LoadResult);
    const { 's3.access-key-id': accessKeyId, 's3.secret-access-key': secretAccessKey } = config;
    if (!accessKeyId || !secretAccessKey) {
      throw new VarveError('denied', `the catalog gave no S3 credentials for ${table.name}`, {
        fix: 'allow this client to read and write table data there, or leave out vended_credentials',
      });
    }
    const pathStyle = config['s3.path-style-access'];
    return {
      value: {
        keys: { accessKeyId, secretAccessKey, sessionToken: config['s3.session-token'] },
        endpoint: config['s3.endpoint'],
        region: config['client.region'] ?? config['s3.region'],
        pathStyle: pathStyle === undefined ? undefined : pathStyle === 'true',
      },
      expiresAtMs: Number(config['s3.session-token-expires-at-ms']) || runtime.now() + ASSUMED_LIFE_MS,
    };
  };
}

/** The credentials with the longest prefix that fits outrank the table's general settings. */
function configOf({ metadata, config, 'storage-credentials': credentials = [] }: LoadResult): Config {
  const folder = `${canonicalLocation(metadata.location)}/`;
  const fitting = credentials.filter(({ prefix }) => folder.startsWith(canonicalLocation(prefix)));
  return { ...config, ...fitting.sort((a, b) => b.prefix.length - a.prefix.length)[0]?.config };
}
