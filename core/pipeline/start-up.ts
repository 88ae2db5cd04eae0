import { kindOf, VarveError } from '../errors.ts';
import { SECOND_MS } from '../units.ts';
import { lookAtEnds, type Ends } from './ends.ts';
import type { InputSchema } from './input-schema.ts';
import { misfitError } from './misfit.ts';
import { applyMoves, type Move, type Position } from './position.ts';
import { nothingFits } from './rejects.ts';
import type { Sampler } from './sample.ts';
import type { SinkState } from './sink.ts';
import type { Split } from './source.ts';

/** Where the source and the sink stand, checked against each other. */
export interface Standing {
  splits: readonly Split[];
  state: SinkState;
}

const SECOND_LOOK_MS = SECOND_MS;

/** Throws `position` if reading on would lose or double records. */
export async function findStanding(ends: Ends, discover: () => Promise<readonly Split[]>): Promise<Standing> {
  for (let isSecondLook = false; ; isSecondLook = true) {
    const { state, splits, misfits } = await lookAtEnds(ends, discover);
    if (misfits.length === 0) return { splits, state };
    if (isSecondLook) throw misfitError(misfits);
    // Bounds can be stale for a moment while a leader moves.
    await ends.context.runtime.sleep(SECOND_LOOK_MS);
  }
}

/** Commits where new splits start before anything reads them. Otherwise a crash under `latest` would skip records. */
export async function registerSplits(
  { sink }: Ends,
  { splits, state }: Standing,
  starts?: Position,
): Promise<Position> {
  const moves = splits
    .filter((split) => !state.position.has(split.id) && !split.unreachable)
    .map(({ id, identity, earliest }): Move => ({
      splitId: id,
      from: undefined,
      to: starts?.get(id) ?? { identity, next: earliest },
    }));
  if (moves.length > 0) await sink.commit(moves, []);
  return applyMoves(state.position, moves);
}

export interface StartUpOptions {
  ends: Ends;
  schema: InputSchema;
  sampler: Sampler;
  discover(): Promise<readonly Split[]>;
}

/**
 * Makes the table, infers its columns if need be, and commits where a first run starts. `hasColumns` is false while
 * the source has no record to infer from.
 */
export async function startUp(
  options: StartUpOptions,
  isFirstTry: boolean,
): Promise<Standing & { hasColumns: boolean }> {
  const { ends, discover } = options;
  for (;;) {
    const standing = await findStanding(ends, discover);
    const isFirstRun = standing.state.position.size === 0;
    // Left out now, a split would later start at its beginning, wherever the others were told to.
    const outage = isFirstRun && standing.splits.find((split) => split.unreachable)?.unreachable;
    if (outage) throw new VarveError('unavailable', outage, { fix: 'start again once it can be read' });
    const starts = isFirstTry && isFirstRun ? await firstPosition(ends, standing.splits) : undefined;
    const hasColumns = await prepareColumns(options, standing, starts ?? standing.state.position);
    try {
      await registerSplits(ends, standing, starts);
      return { ...standing, hasColumns };
    } catch (error) {
      // Another replica started at the same time, and its choice stands.
      if (kindOf(error) !== 'fenced') throw error;
    }
  }
}

async function firstPosition({ enumerator }: Ends, splits: readonly Split[]): Promise<Position | undefined> {
  const offsets = await enumerator.firstOffsets?.(splits);
  return offsets && new Map(splits.map(({ id, identity }, index) => [id, { identity, next: offsets[index] }]));
}

async function prepareColumns(
  { ends: { sink }, schema, sampler }: StartUpOptions,
  { splits: all, state }: Standing,
  position: Position,
): Promise<boolean> {
  const splits = all.filter((split) => !split.unreachable);
  const known = schema.known(state);
  if (schema.suffices(known) || !schema.isOpen(known)) {
    await schema.agree(sink);
    return true;
  }
  const { discovered, bad } = await sampler.discover(splits, position, known);
  if (discovered.length === 0 && bad.length > 0) throw nothingFits(bad.length, bad[0].problem, bad[0].fix);
  const hasSeenRecords =
    discovered.length > 0 || (known.length > 0 && splits.some((split) => split.end > split.earliest));
  if (hasSeenRecords) await schema.agree(sink, discovered);
  else await sink.prepare((stored) => stored);
  return hasSeenRecords;
}
