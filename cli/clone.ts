import type { Command } from 'commander';
import { VarveError } from '../core/errors.ts';
import { resolveLocation } from '../core/storage/locations.ts';
import { formatBytes, formatCount } from '../core/units.ts';
import { cloneTable } from '../sinks/iceberg/changes/clone.ts';
import { TABLE_HELP } from './arguments.ts';
import { withFamily } from './open-family.ts';
import { action, type Session } from './session.ts';

interface Flags {
  at?: string;
  location?: string;
}

export function define(command: Command): void {
  command
    .argument('<TABLE>', TABLE_HELP)
    .argument('<CLONE>', "the new table's folder or URL, or its name in the same catalog")
    .option('--at <when>', 'a time, snapshot id or tag; by default, now')
    .option('--location <url>', 'where the catalog should create it')
    .action(action(clone));
}

async function clone(session: Session, target: string, name: string, { at, location }: Flags): Promise<void> {
  const report = await withFamily(session, target, (family) => {
    if (family.options.catalog) return cloneTable(family, { address: name, location, at });
    if (location === undefined) return cloneTable(family, { address: resolveLocation(name), at });
    throw new VarveError('config', '--location is for tables in a catalog', { fix: 'give the folder or URL as CLONE' });
  });
  const shared = `${formatCount(report.fileCount, 'file')} (${formatBytes(report.sharedBytes)})`;
  session.output.result(report, [
    `${report.table} has ${formatCount(report.rowCount, 'row')}. It shares ${shared} with its source.`,
    "Do not delete the source's folder while `varve tag` lists this clone there.",
  ]);
}
