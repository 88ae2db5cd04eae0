import { VarveError } from '../errors.ts';
import { lookAtEnds, withEnds, type EndsOptions } from './ends.ts';
import type { Misfit } from './misfit.ts';
import type { Pipeline } from './pipeline.ts';
import type { Move, SplitPosition } from './position.ts';
import type { SinkState } from './sink.ts';
import type { Split } from './source.ts';

export interface PositionReport {
  splits: readonly (Omit<Split, 'details'> & { /** Undefined before the split is first read. */ next?: number })[];
  /** Splits with a position that the source no longer lists. */
  absent: readonly { id: string; next: number }[];
  /** What would stop a run. */
  misfits: readonly Misfit[];
}

/** `table` is where the table's present rows end, after a rollback. `stored` keeps the position as it is. */
export type PositionTarget = number | 'earliest' | 'end' | 'table' | 'stored';

export interface ChangeOptions extends EndsOptions {
  /** Returns the moves without making them. */
  dryRun?: boolean;
}

export function showPosition(pipeline: Pipeline, options: EndsOptions): Promise<PositionReport> {
  return withEnds(pipeline, options, async (ends) => {
    const { state, splits, misfits } = await lookAtEnds(ends);
    const listed = new Set(splits.map((split) => split.id));
    return {
      splits: splits.map(({ details: _details, ...split }) => ({ ...split, next: state.position.get(split.id)?.next })),
      absent: [...state.position].filter(([id]) => !listed.has(id)).map(([id, { next }]) => ({ id, next })),
      misfits,
    };
  });
}

/**
 * Moves the named splits. With none named, it moves only those that stop the pipeline, because moving a healthy split
 * loses or doubles records.
 */
export function setPosition(
  pipeline: Pipeline,
  options: ChangeOptions & { to: PositionTarget; splitIds?: readonly string[] | 'all' },
): Promise<Move[]> {
  const { to, splitIds } = options;
  return withEnds(pipeline, options, async (ends) => {
    const { state, splits, misfits } = await lookAtEnds(ends);
    const isAboutRollback = to === 'table' || to === 'stored';
    if (isAboutRollback && !state.doubt) {
      throw refusal(`"${to}" applies only after a rollback, and the position matches the table`, 'nothing needs doing');
    }
    const chosen = isAboutRollback
      ? splits
      : choose(splits, splitIds ?? misfits.flatMap((misfit) => misfit.splitId ?? []));
    const moves = chosen.map((split) => moveOf(state, split, resolve(to, split, state)));
    if (!options.dryRun) await ends.sink.commit(moves, [], `position set to ${to}`);
    return moves;
  });
}

/** Passes over records that the source deleted before they were stored. */
export function skipGaps(pipeline: Pipeline, options: ChangeOptions): Promise<Move[]> {
  return withEnds(pipeline, options, async (ends) => {
    const { state, splits, misfits } = await lookAtEnds(ends);
    const moves = splits
      .filter((split) => misfits.some((misfit) => misfit.kind === 'gap' && misfit.splitId === split.id))
      .map((split) => moveOf(state, split, resolve('earliest', split, state)));
    if (moves.length > 0 && !options.dryRun) await ends.sink.commit(moves, [], 'skipped deleted records');
    return moves;
  });
}

/** Gives this pipeline the position that is stored under `oldName`. */
export function renamePosition(pipeline: Pipeline, options: EndsOptions & { oldName: string }): Promise<void> {
  return withEnds(pipeline, options, async ({ sink }) => {
    if (!sink.adopt)
      throw refusal('this sink cannot rename a position', `name the pipeline "${options.oldName}" again`);
    await sink.adopt(options.oldName);
  });
}

function choose(splits: readonly Split[], splitIds: readonly string[] | 'all'): readonly Split[] {
  if (splitIds === 'all') return splits;
  if (splitIds.length === 0) {
    throw refusal(
      'no split is named, and none stops the pipeline',
      'name the splits to move, as `varve position FILE show` lists them',
    );
  }
  return splitIds.map((id) => {
    const split = splits.find((candidate) => candidate.id === id);
    if (split) return split;
    throw refusal(`the source has no split "${id}"`, 'use an id that `varve position FILE show` lists');
  });
}

function resolve(to: PositionTarget, split: Split, { position, doubt }: SinkState): SplitPosition {
  const { id, identity, earliest, end, label } = split;
  if (to === 'stored') return position.get(id) ?? { identity, next: earliest };
  if (to === 'table') {
    if (doubt?.positionOfRows) return doubt.positionOfRows.get(id) ?? { identity, next: earliest };
    throw refusal("the table's history no longer says where its rows end", 'set each split to an offset yourself');
  }
  const next = to === 'earliest' ? earliest : to === 'end' ? end : to;
  if (Number.isInteger(next) && next >= earliest && next <= end) return { identity, next };
  throw refusal(`${label} has no offset ${next}`, `choose one from ${earliest} to ${end}`);
}

function moveOf(state: SinkState, split: Split, to: SplitPosition): Move {
  return { splitId: split.id, from: state.position.get(split.id), to };
}

function refusal(message: string, fix: string): VarveError {
  return new VarveError('config', message, { fix });
}
