import type { Command } from 'commander';
import { registerTables } from '../sinks/iceberg/register.ts';
import { isPipelineFile } from './open-table.ts';
import { action, type Session } from './session.ts';

export function define(command: Command): void {
  command
    .argument('<TABLE>', 'the table with no catalog: its pipeline file, folder or URL')
    .argument('<FILE>', "a pipeline file whose sink names the catalog, and the table's name there")
    .option('--retarget', 'after a failed move: go to another name or catalog, if the first never got the table')
    .action(action(register));
}

async function register(session: Session, table: string, file: string, flags: { retarget?: boolean }): Promise<void> {
  const old = isPipelineFile(table) ? table : { name: 'varve', sink: { table } };
  const from = await session.load(old, { tableOnly: true });
  const to = await session.load(file, { tableOnly: true });
  const tables = await registerTables(from, to, { runtime: session.runtime, retarget: flags.retarget });
  session.output.result({ tables }, [
    ...tables.map((moved) => `${moved.from} is now ${moved.to}.`),
    `Writers that still use the folder will stop. Start them again with ${file}, and point readers at the catalog.`,
  ]);
}
