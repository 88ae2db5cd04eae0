import type { Runtime } from '../../runtime.ts';
import type { S3Settings } from '../../storage/store.ts';
import type { CatalogOptions } from '../catalog-options.ts';
import type { NamingCatalog } from './catalog.ts';
import { GlueCatalog } from './glue.ts';
import { RestCatalog } from './rest.ts';

export interface NamedTable {
  catalog: CatalogOptions;
  name: string;
  location?: string;
}

export function openNamingCatalog(table: NamedTable, runtime: Runtime, s3: S3Settings | undefined): NamingCatalog {
  return table.catalog.type === 'glue'
    ? new GlueCatalog(table, runtime, runtime.store(s3))
    : new RestCatalog(table, runtime);
}
