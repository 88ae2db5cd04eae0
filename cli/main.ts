import { createRequire } from 'node:module';
import { Command, CommanderError, Option } from 'commander';

interface Listing {
  summary: string;
  /** Only the command that was asked for is loaded, which keeps `varve --help` quick. */
  load(): Promise<{ define(command: Command): void }>;
}

const COMMANDS: Record<string, Listing> = {
  demo: { summary: 'take a tour that needs no server', load: () => import('./demo.ts') },
  init: { summary: 'draft a pipeline file from a topic or from files', load: () => import('./init.ts') },
  check: { summary: 'validate a pipeline and try it without writing', load: () => import('./check.ts') },
  run: { summary: 'run a pipeline', load: () => import('./run.ts') },
  compact: { summary: 'do one round of compaction and upkeep', load: () => import('./compact.ts') },
  inspect: { summary: "show a table's files, zone map and overlap", load: () => import('./inspect.ts') },
  scan: { summary: "print a table's rows, reading as little as it can", load: () => import('./scan.ts') },
  position: { summary: 'show or move where a pipeline stands', load: () => import('./position.ts') },
  alter: { summary: "change a table's columns, partitioning or sort order", load: () => import('./alter.ts') },
  audit: { summary: 'compare a table with its source for gaps and duplicates', load: () => import('./audit.ts') },
  register: { summary: 'move a serverless table into a catalog', load: () => import('./register.ts') },
  import: { summary: 'make a table of existing Parquet files', load: () => import('./import.ts') },
  history: { summary: "list a table's snapshots", load: () => import('./history.ts') },
  tag: { summary: 'name a snapshot, and keep it', load: () => import('./tag.ts') },
  rollback: { summary: 'take a table back to an earlier snapshot', load: () => import('./rollback.ts') },
  clone: { summary: 'make a new table that copies no data', load: () => import('./clone.ts') },
  delete: { summary: 'delete the rows that match', load: () => import('./delete.ts') },
  update: { summary: 'change the rows that match', load: () => import('./update.ts') },
  views: { summary: "list, rebuild or drop a table's views", load: () => import('./views.ts') },
  replay: { summary: 'feed rejected records through the pipeline again', load: () => import('./replay.ts') },
};

const BAD_USAGE = 2;

export async function main(args: readonly string[]): Promise<void> {
  const { version, description } = createRequire(import.meta.url)('varve/package.json');
  const program = new Command('varve').description(description).version(version).exitOverride();
  program.addHelpText('after', '\nExit codes: 0 done, 1 failed, 2 bad usage or configuration.');
  const words = args.filter((arg) => !arg.startsWith('-'));
  const wanted = words[0] === 'help' ? words[1] : words[0];
  for (const [name, { summary, load }] of Object.entries(COMMANDS)) {
    const command = program.command(name).description(summary);
    command.showHelpAfterError(`Run \`varve ${name} --help\` for its usage.`);
    if (name !== wanted) continue;
    (await load()).define(command);
    addCommonOptions(command);
  }
  try {
    await program.parseAsync(args, { from: 'user' });
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    process.exitCode = error.exitCode === 0 ? 0 : BAD_USAGE;
  }
}

function addCommonOptions(command: Command): void {
  const level = new Option('--log-level <level>', 'the least that is logged').env('VARVE_LOG_LEVEL');
  const format = new Option('--log-format <format>', 'text on a terminal, and json otherwise').env('VARVE_LOG_FORMAT');
  command
    .option('--json', 'print the result as one JSON value')
    .addOption(level.choices(['debug', 'info', 'warn', 'error']))
    .addOption(format.choices(['text', 'json']));
}
