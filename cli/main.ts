import { createRequire } from 'node:module';
import { Command, CommanderError, Option } from 'commander';

interface Listing {
  summary: string;
  /** Only the command that was asked for is loaded, which keeps `varve --help` quick. */
  load(): Promise<{ define(command: Command): void }>;
}

/** By their headings in the help. */
const COMMANDS: Record<string, Record<string, Listing>> = {
  'Getting started:': {
    demo: { summary: 'take a tour that needs no server', load: () => import('./demo.ts') },
    init: { summary: 'draft a pipeline file from a topic or from files', load: () => import('./init.ts') },
    check: { summary: 'validate a pipeline and try it without writing', load: () => import('./check.ts') },
  },
  'Running a pipeline:': {
    run: { summary: 'move records from the source to the table, exactly once', load: () => import('./run.ts') },
    compact: { summary: 'do one round of compaction and upkeep', load: () => import('./compact.ts') },
    position: { summary: 'show or move where a pipeline stands', load: () => import('./position.ts') },
    replay: { summary: 'feed rejected records through the pipeline again', load: () => import('./replay.ts') },
    audit: { summary: 'compare a table with its source for gaps and duplicates', load: () => import('./audit.ts') },
  },
  'Reading a table:': {
    scan: { summary: "print a table's rows, reading as little as it can", load: () => import('./scan.ts') },
    inspect: { summary: "show a table's files, zone map and overlap", load: () => import('./inspect.ts') },
    history: { summary: "list a table's snapshots", load: () => import('./history.ts') },
  },
  'Changing a table:': {
    alter: { summary: "change a table's columns, partitioning or sort order", load: () => import('./alter.ts') },
    delete: { summary: 'delete the rows that match', load: () => import('./delete.ts') },
    update: { summary: 'change the rows that match', load: () => import('./update.ts') },
    rollback: { summary: 'take a table back to an earlier snapshot', load: () => import('./rollback.ts') },
    tag: { summary: 'name a snapshot, and keep it', load: () => import('./tag.ts') },
    clone: { summary: 'make a new table that copies no data', load: () => import('./clone.ts') },
    views: { summary: "list, rebuild or drop a table's views", load: () => import('./views.ts') },
    import: { summary: 'make a table of existing Parquet files', load: () => import('./import.ts') },
    register: { summary: 'put a table that has no catalog into one', load: () => import('./register.ts') },
  },
};

const BAD_USAGE = 2;

export async function main(args: readonly string[]): Promise<void> {
  const { version, description } = createRequire(import.meta.url)('varve/package.json');
  const program = new Command('varve').description(description).version(version).exitOverride();
  program.commandsGroup('Getting started:').helpCommand('help [command]', "show a command's arguments and flags");
  program.showHelpAfterError('Run `varve --help` for the commands.');
  program.addHelpText('after', '\nExit codes: 0 done, 1 failed, 2 bad usage or configuration.');
  const words = args.filter((arg) => !arg.startsWith('-'));
  const wanted = words[0] === 'help' ? words[1] : words[0];
  for (const [heading, listings] of Object.entries(COMMANDS)) {
    for (const [name, { summary, load }] of Object.entries(listings)) {
      const command = program.command(name).description(summary).helpGroup(heading);
      command.showHelpAfterError(`Run \`varve ${name} --help\` for its usage.`);
      if (name !== wanted) continue;
      (await load()).define(command);
      addCommonOptions(command);
    }
  }
  try {
    await program.parseAsync(args, { from: 'user' });
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    process.exitCode = error.exitCode === 0 ? 0 : BAD_USAGE;
  }
}

function addCommonOptions(command: Command): void {
  const level = new Option('--log-level <level>', 'log nothing below this level').env('VARVE_LOG_LEVEL');
  const format = new Option('--log-format <format>', 'by default text on a terminal, else json').env(
    'VARVE_LOG_FORMAT',
  );
  command
    .optionsGroup('Output:')
    .option('--json', 'print the result as one JSON value')
    .addOption(level.choices(['debug', 'info', 'warn', 'error']))
    .addOption(format.choices(['text', 'json']));
}
