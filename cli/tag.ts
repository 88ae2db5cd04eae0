import { Argument, type Command } from 'commander';
import { VarveError } from '../core/errors.ts';
import type { Draft, TableState } from '../core/table/table.ts';
import { addTag, dropTag, tagsOf } from '../core/table/tags.ts';
import { snapshotAt } from '../core/table/time-travel.ts';
import { cloneTagsOf, dropCloneTag } from '../sinks/iceberg/changes/clone-tags.ts';
import { checkVerb, TABLE_HELP, type Verb } from './arguments.ts';
import { withTables } from './open-table.ts';
import { alignColumns } from './output/text.ts';
import { action, type Session } from './session.ts';

interface Flags {
  at?: string;
  force?: boolean;
}

const VERBS = {
  list: {},
  create: { operand: 'NAME', flags: ['at'] },
  drop: { operand: 'NAME', flags: ['force'] },
} satisfies Record<string, Verb<Flags>>;

export function define(command: Command): void {
  command
    .argument('<TABLE>', TABLE_HELP)
    .addArgument(new Argument('[ACTION]', 'what to do').choices(Object.keys(VERBS)).default('list'))
    .argument('[NAME]', 'for create and drop: the tag')
    .option('--at <when>', 'for create: a time, snapshot id or tag; by default, now')
    .option('--force', "for drop: drop a clone's tag, which breaks that clone if it still exists")
    .action(action(tag));
}

async function tag(
  session: Session,
  target: string,
  verb: keyof typeof VERBS,
  name: string | undefined,
  flags: Flags,
): Promise<void> {
  checkVerb(VERBS, verb, name, flags);
  const { at, force = false } = flags;
  await withTables(session, target, async ({ tables: [{ table }] }) => {
    if (name === undefined) return list(session, table.state);
    if (verb === 'drop') {
      await table.commit((draft) => drop(draft, name, force));
      return session.output.result({ dropped: name }, [`Dropped ${name}. Its snapshot now expires like any other.`]);
    }
    const { result: snapshotId } = await table.commit((draft) => {
      const snapshot = at === undefined ? draft.base.currentSnapshot : snapshotAt(draft.base, at);
      if (!snapshot) throw new VarveError('config', 'the table has no snapshot yet', { fix: 'run its pipeline first' });
      addTag(draft, name, snapshot);
      return snapshot.id;
    });
    session.output.result({ name, snapshotId }, [`${name} keeps snapshot ${snapshotId} until you drop it.`]);
  });
}

function drop(draft: Draft, name: string, force: boolean): void {
  const clone = cloneTagsOf(draft.base).find((each) => each.name === name);
  if (!clone) return dropTag(draft, name);
  if (force) return dropCloneTag(draft, clone);
  throw new VarveError('config', `${name} keeps the files of the clone ${clone.address}`, {
    fix: 'if that table has been deleted, add --force',
  });
}

function list({ output }: Session, state: TableState): void {
  const clones = new Map(cloneTagsOf(state).map(({ name, address }) => [name, address]));
  const tags = tagsOf(state).map(({ name, snapshotId }) => {
    const snapshot = state.snapshot(snapshotId);
    return {
      name,
      snapshotId,
      time: snapshot && new Date(snapshot.timestampMs).toISOString(),
      clone: clones.get(name),
    };
  });
  const rows = tags.map(({ name, snapshotId, time = '', clone = '' }) => [name, String(snapshotId), time, clone]);
  const lines = alignColumns([['tag', 'snapshot', 'time', 'clone'], ...rows]);
  output.result({ tags }, tags.length > 0 ? lines : ['The table has no tags.']);
}
