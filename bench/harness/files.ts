import { execFileSync } from 'node:child_process';
import { globSync } from 'node:fs';
import { join } from 'node:path';
import { inOrder, interleaved, jsonOf, relationOf, type Dataset } from '../data/dataset.ts';
import type { Lake } from './lake.ts';

export interface FilesSpec {
  dataset: Dataset;
  rowCount: number;
  /** By default JSON Lines. */
  extension?: 'jsonl' | 'jsonl.gz' | 'csv' | 'parquet';
  /** By default 16. */
  fileCount?: number;
  /** Every file spans the whole time, where otherwise one follows another. */
  overlapping?: boolean;
}

/** A folder of files that hold the data set. They are named 0000, 0001 and so on. */
export function writtenFiles(lake: Lake, spec: FilesSpec): Promise<string> {
  const { dataset, rowCount, extension = 'jsonl', fileCount = 16, overlapping = false } = spec;
  const values = extension.startsWith('jsonl') ? jsonOf(dataset) : '* EXCLUDE i';
  const parts = (overlapping ? interleaved : inOrder)(rowCount, fileCount);
  const queries = parts.map((numbers) => `SELECT ${values} FROM ${relationOf(dataset, numbers)}`);
  return lake.keep(`${extension}-${dataset.name}-${rowCount}`, queries, async (folder) => {
    const pathOf = (index: number): string => join(folder, `${String(index).padStart(4, '0')}.${extension}`);
    await lake.call('rows.write', { files: Object.fromEntries(queries.map((query, index) => [pathOf(index), query])) });
    return folder;
  });
}

/** The row count and hash that stored rows must have. */
export function fingerprintOf(lake: Lake, relation: string): Promise<string> {
  return lake.keep('fingerprint', relation, () => lake.call<string>('rows.fingerprint', { relation }));
}

/** Brings files into the page cache, or whoever reads them first would pay for the disk alone. */
export function warmFiles(pattern: string): void {
  execFileSync('cat', globSync(pattern), { stdio: 'ignore' });
}
