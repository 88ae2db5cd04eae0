import { VarveError } from '../errors.ts';
import { formatCount } from '../units.ts';
import type { Position, SplitPosition } from './position.ts';
import type { SinkState } from './sink.ts';
import type { Split } from './source.ts';

/** A reason why reading on from the stored position would lose or double records. */
export interface Misfit {
  kind: 'doubt' | 'shared' | 'replaced' | 'gap' | 'truncated';
  splitId: string | undefined;
  cause: string;
  fix: string;
}

const MISFITS_SHOWN = 5;

export function findMisfits(state: SinkState, splits: readonly Split[], replacedCause: string): Misfit[] {
  if (state.doubt) {
    const fix =
      'run `varve position FILE set --to table` to read the undone records again, or `--to stored` to go on without them';
    return [{ kind: 'doubt', splitId: undefined, cause: state.doubt.cause, fix }];
  }
  return splits.flatMap((split) => {
    const stored = state.position.get(split.id);
    return (stored ? misfitOf(split, stored, replacedCause) : sharedSplit(split, state.others)) ?? [];
  });
}

/** Two pipelines that read one split into one table would store each record twice. */
export function sharedSplit(
  { id, label, identity }: Pick<Split, 'id' | 'label' | 'identity'>,
  others: ReadonlyMap<string, Position> = new Map(),
): Misfit | undefined {
  const owner = others.keys().find((name) => others.get(name)!.get(id)?.identity === identity);
  if (owner === undefined) return undefined;
  return {
    kind: 'shared',
    splitId: id,
    cause: `${label} is already read into this table by the pipeline "${owner}"`,
    fix: `if this is that pipeline under a new name, run \`varve position FILE rename ${owner}\`; else use another table`,
  };
}

export function misfitError(misfits: readonly Misfit[]): VarveError {
  const causes = misfits.slice(0, MISFITS_SHOWN).map((misfit) => misfit.cause);
  if (misfits.length > MISFITS_SHOWN) causes.push(`and ${misfits.length - MISFITS_SHOWN} more like these`);
  return new VarveError('position', causes.join('\n'), { fix: misfits[0].fix });
}

function misfitOf(split: Split, { identity, next }: SplitPosition, replacedCause: string): Misfit | undefined {
  const { id: splitId, label, earliest, end } = split;
  if (identity !== split.identity) {
    const fix = 'run `varve position FILE set --to earliest` to read it from its start, or `--to end` to pass over it';
    return { kind: 'replaced', splitId, cause: `${label} is not the one that was read before: ${replacedCause}`, fix };
  }
  if (next < earliest) {
    const gone = `offsets ${next} to ${earliest - 1} (up to ${formatCount(earliest - next, 'record')})`;
    const fix = 'run `varve position FILE skip-gap` to accept the loss, and keep records longer at the source';
    return { kind: 'gap', splitId, cause: `${label}: ${gone} were deleted before they were stored`, fix };
  }
  if (next > end) {
    const fix = 'run `varve position FILE set --to end`, or `--to OFFSET` for the offset at which it was cut';
    return {
      kind: 'truncated',
      splitId,
      cause: `${label} was truncated: it ends at ${end}, and the table is at ${next}`,
      fix,
    };
  }
  return undefined;
}
