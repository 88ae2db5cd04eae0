import { Argument, type Command } from 'commander';
import { formatTerms } from '../core/config/table-terms.ts';
import { VarveError } from '../core/errors.ts';
import { resolveLocation } from '../core/storage/locations.ts';
import { termsOf } from '../core/table/terms.ts';
import type { Family } from '../sinks/iceberg/family.ts';
import { appliedThrough, readDebts } from '../sinks/iceberg/pending.ts';
import { dropView, refillView } from '../sinks/iceberg/views/declare.ts';
import { layoutOfView, readViews, type View } from '../sinks/iceberg/views/list.ts';
import { checkVerb, TABLE_HELP } from './arguments.ts';
import { finishPending, withFamily, withWork } from './open-family.ts';
import { alignColumns } from './output/text.ts';
import { action, type Session } from './session.ts';

const VERBS = { list: {}, rebuild: { operand: 'VIEW' }, drop: { operand: 'VIEW' } };

export function define(command: Command): void {
  command
    .argument('<TABLE>', `the main table: ${TABLE_HELP}`)
    .addArgument(new Argument('[ACTION]', 'what to do').choices(Object.keys(VERBS)).default('list'))
    .argument('[VIEW]', "for rebuild and drop: the view's table")
    .action(action(views));
}

async function views(session: Session, target: string, verb: keyof typeof VERBS, name?: string): Promise<void> {
  checkVerb(VERBS, verb, name, {});
  await withFamily(session, target, async (family, opened) => {
    if (name === undefined) return list(session, family);
    const view = findView(family, name);
    if (verb === 'drop') {
      await dropView(family, view);
      const lines = [`${view.address} is an ordinary table now. Take it out of the pipeline file.`];
      return session.output.result({ dropped: view.address }, lines);
    }
    await refillView(family, view);
    await withWork(session, opened, (work) => finishPending(family, work));
    session.output.result({ rebuilt: view.address }, [`${view.address} is rebuilt from ${family.main.name}.`]);
  });
}

function findView({ main, options, context }: Family, name: string): View {
  const listed = readViews(main.state);
  const spellings = options.catalog ? [name] : [resolveLocation(name), resolveLocation(name, context.folder)];
  const view = listed.find(({ address }) => spellings.includes(address));
  if (view) return view;
  const fix = listed.length > 0 ? `name one of: ${listed.map(({ address }) => address).join(', ')}` : undefined;
  throw new VarveError('config', `${main.name} has no view ${name}`, { fix });
}

async function list({ output }: Session, { main, sides }: Family): Promise<void> {
  const { state } = main;
  const debts = await readDebts(main, state);
  const describing = readViews(state).map(async (view) => {
    const table = await sides.findAt(view.address, view.tableUuid);
    const terms = table && termsOf(layoutOfView(view, table, state));
    const applied = table ? appliedThrough(table.properties, state.uuid) : 0;
    const due = debts.filter((debt) => debt.tableUuid === view.tableUuid && debt.sequenceNumber > applied);
    const lag = due.some(({ rebuild }) => rebuild !== undefined) ? 'awaits a rebuild' : 'behind';
    return {
      table: view.address,
      status: table ? (due.length > 0 ? lag : 'up to date') : 'missing',
      sortBy: formatTerms(terms?.sortBy ?? []),
      partitionBy: formatTerms(terms?.partitionBy ?? []),
      columns: view.columns,
      where: view.where,
    };
  });
  const found = await Promise.all(describing);
  const rows = found.map(({ table, status, sortBy, partitionBy, columns, where = '' }) => {
    return [table, status, sortBy, partitionBy, columns?.join(', ') ?? 'all', where];
  });
  const lines = alignColumns([['view', 'status', 'sort_by', 'partition_by', 'columns', 'where'], ...rows]);
  output.result({ views: found }, found.length > 0 ? lines : ['The table has no views.']);
}
