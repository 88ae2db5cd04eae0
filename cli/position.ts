import { Argument, type Command } from 'commander';
import type { Pipeline } from '../core/pipeline/pipeline.ts';
import type { Move } from '../core/pipeline/position.ts';
import { renamePosition, setPosition, showPosition, skipGaps } from '../core/pipeline/reposition.ts';
import type { PositionTarget } from '../core/pipeline/reposition.ts';
import { checkVerb, usageError, type Verb } from './arguments.ts';
import { alignColumns } from './output/text.ts';
import { describeMisfits } from './output/misfits.ts';
import { action, type Session } from './session.ts';

const NAMED_TARGETS = ['earliest', 'end', 'table', 'stored'] as const;

interface Flags {
  to?: string;
  split?: string[];
  all?: boolean;
  dryRun?: boolean;
}

const VERBS = {
  show: {},
  set: { flags: ['to', 'split', 'all', 'dryRun'] },
  'skip-gap': { flags: ['dryRun'] },
  rename: { operand: 'OLD_NAME' },
} satisfies Record<string, Verb<Flags>>;

export function define(command: Command): void {
  command
    .argument('<FILE>', 'the pipeline file')
    .addArgument(new Argument('[ACTION]', 'what to do').choices(Object.keys(VERBS)).default('show'))
    .argument('[OLD_NAME]', 'for rename: the name that the position is stored under')
    .option('--to <target>', 'for set: an offset, earliest or end; after a rollback, table or stored')
    .option('--split <id...>', 'for set: the splits to move; by default, those that stop the pipeline')
    .option('--all', 'for set: move every split')
    .option('--dry-run', 'for set and skip-gap: show the moves, and make none')
    .action(action(position));
}

async function position(
  session: Session,
  file: string,
  verb: keyof typeof VERBS,
  oldName: string | undefined,
  flags: Flags,
): Promise<void> {
  checkVerb(VERBS, verb, oldName, flags);
  if (flags.all && flags.split) throw usageError('--all and --split contradict each other', 'give one of them');
  const pipeline = await session.load(file);
  const options = { runtime: session.runtime, emit: session.emit, dryRun: flags.dryRun };
  switch (verb) {
    case 'show':
      return show(session, pipeline, file);
    case 'set': {
      const splitIds = flags.all ? 'all' : flags.split;
      return report(session, await setPosition(pipeline, { ...options, to: parseTarget(flags.to), splitIds }), flags);
    }
    case 'skip-gap':
      return report(session, await skipGaps(pipeline, options), flags);
    case 'rename':
      await renamePosition(pipeline, { ...options, oldName: oldName! });
      return session.output.result({ from: oldName, to: pipeline.name }, [
        `The position of "${oldName}" now belongs to "${pipeline.name}".`,
      ]);
  }
}

function parseTarget(text: string | undefined): PositionTarget {
  const word = text?.toLowerCase().replace(/^latest$/, 'end');
  const named = NAMED_TARGETS.find((target) => target === word);
  if (named) return named;
  // `show` prints offsets with thousands separators.
  if (word !== undefined && /^(\d+|\d{1,3}(,\d{3})+)$/.test(word)) return Number(word.replaceAll(',', ''));
  const cause = text === undefined ? 'set needs --to' : `"${text}" is not a position`;
  throw usageError(cause, `give --to an offset, or one of: ${NAMED_TARGETS.join(', ')}`);
}

async function show(session: Session, pipeline: Pipeline, file: string): Promise<void> {
  const standing = await showPosition(pipeline, session);
  const rows = standing.splits.map(({ id, next, earliest, end }) => {
    return [id, next ?? 'not started', earliest, end, Math.max(end - Math.max(next ?? 0, earliest), 0)];
  });
  const absent = standing.absent.map(({ id, next }) => [id, next, '-', '-', 'gone from the source']);
  session.output.result(standing, [
    ...alignColumns([['split', 'next', 'earliest', 'end', 'behind'], ...rows, ...absent]),
    ...describeMisfits(standing.misfits, file),
  ]);
}

function report({ output }: Session, moves: readonly Move[], { dryRun = false }: Flags): void {
  const rows = moves.map((move) => [move.splitId, move.from?.next ?? 'not started', move.to.next, effectOf(move)]);
  const verdict = dryRun ? 'Nothing was changed.' : 'The position is moved, and the table keeps a record of it.';
  const lines = [...alignColumns([['split', 'from', 'to', 'effect'], ...rows]), verdict];
  output.result({ moves, dryRun }, moves.length > 0 ? lines : ['There is nothing to move.']);
}

function effectOf({ from, to }: Move): string {
  if (!from) return 'starts here';
  if (from.identity !== to.identity) return 'starts here, in what replaced it';
  if (to.next === from.next) return 'none';
  const [low, high] = [Math.min(from.next, to.next), Math.max(from.next, to.next) - 1];
  return `offsets ${low} to ${high} are ${to.next > from.next ? 'skipped' : 'read again'}`;
}
