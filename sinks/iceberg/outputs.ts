import type { Field } from '../../core/columns/types.ts';
import { VarveError } from '../../core/errors.ts';
import { canonicalLocation, resolveLocation, withoutClosingSlash } from '../../core/storage/locations.ts';
import type { S3Settings } from '../../core/storage/store.ts';
import type { DataFile, FileSettings, TableLayout } from '../../core/table/layout.ts';
import type { TableReference } from '../../core/table/table.ts';
import type { IcebergOptions } from './options.ts';

/** Which of a pipeline's tables rows are for. A route is known by what follows the prefix in its table's name. */
export type Output = { role: 'main' | 'rejects' } | { role: 'route'; suffix: string };

/** What a writer asks the committer before it writes these columns to an output. */
export interface LayoutQuestion {
  output: Output;
  fields: readonly Field[];
}

export interface LayoutAnswer {
  /** Undefined for a route past `max_tables`. */
  layout: TableLayout | undefined;
  /** What opens the store that holds the table. */
  s3?: S3Settings;
  /** With no layout, the suffixes of the routes that there are. */
  onlyRoutes?: readonly string[];
  /** For the main table: each view, which is to get the same rows. */
  views?: { layout: TableLayout; s3: S3Settings | undefined; where: string | undefined }[];
  /** Of the main table, when it gave the answer. */
  generation: number;
  settings: FileSettings;
  lateAfterMs: number | undefined;
}

/** One lane's files of one epoch. */
export type StagedFiles = { tableUuid: string; generation: number; files: DataFile[] }[];

/** A table's name in the catalog, or its location. It is all that the main table records of another. */
export type Address = string;

export function addressOf(output: Output, options: IcebergOptions, folder: string): Address {
  const resolve = (text: string): Address => (options.catalog ? text : resolveLocation(text, folder));
  const main = resolve(options.table);
  const rejects = options.rejects_table === undefined ? `${main}_rejects` : resolve(options.rejects_table);
  if (isSame(main, rejects)) {
    throw new VarveError('config', 'rejects_table is the main table', { fix: 'name another, or leave it out' });
  }
  if (output.role !== 'route') return output.role === 'main' ? main : rejects;
  let address = resolve(options.route!.prefix + output.suffix);
  // A record's value must not lead its row into a table that has another job.
  const taken = [main, rejects, ...options.views.map(({ table }) => resolve(table))];
  while (taken.some((other) => isSame(address, other))) address += '_';
  return address;
}

export function viewAddressOf(table: string, options: IcebergOptions, folder: string): Address {
  const address = options.catalog ? table : resolveLocation(table, folder);
  const role = (['main', 'rejects'] as const).find((each) =>
    isSame(address, addressOf({ role: each }, options, folder)),
  );
  if (!role) return address;
  throw new VarveError('config', `the view ${table} is the ${role} table`, { fix: 'give it a table of its own' });
}

export function referenceOf(address: Address, { catalog, table, location }: IcebergOptions): TableReference {
  if (!catalog) return { location: address };
  const isKin = location !== undefined && address.startsWith(table);
  return {
    catalog,
    name: address,
    location: isKin ? withoutClosingSlash(location) + address.slice(table.length) : undefined,
  };
}

function isSame(a: Address, b: Address): boolean {
  return canonicalLocation(a).toLowerCase() === canonicalLocation(b).toLowerCase();
}
