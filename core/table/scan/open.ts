import type { z } from 'zod';
import type { Runtime } from '../../runtime.ts';
import { resolveLocation } from '../../storage/locations.ts';
import type { S3Settings } from '../../storage/store.ts';
import { catalogOptions } from '../catalog-options.ts';
import { Table } from '../table.ts';
import { snapshotAt } from '../time-travel.ts';
import { Scan, type ScanOptions } from './scan.ts';

export interface ScanRequest extends Omit<ScanOptions, 'snapshot'> {
  /** A time, a snapshot id or a tag. */
  at?: string;
  /** These two are as in a sink. */
  catalog?: z.input<typeof catalogOptions>;
  s3?: S3Settings;
}

export async function openScan(runtime: Runtime, name: string, request: ScanRequest): Promise<Scan> {
  const { at, catalog, s3, ...options } = request;
  const reference = catalog ? { catalog: catalogOptions.parse(catalog), name } : { location: resolveLocation(name) };
  const table = await Table.open(reference, { runtime, s3 });
  return new Scan(table, { ...options, snapshot: at === undefined ? undefined : snapshotAt(table.state, at) });
}
