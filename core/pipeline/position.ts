import { VarveError } from '../errors.ts';

/** Where a pipeline stands, by split id. */
export type Position = ReadonlyMap<string, SplitPosition>;

export interface SplitPosition {
  identity: string;
  /** The first offset that is not yet stored. */
  next: number;
}

/** A change to one split's position, which holds only if the split still stands at `from`. */
export interface Move {
  splitId: string;
  /** Undefined for a split that has no position yet. */
  from: SplitPosition | undefined;
  to: SplitPosition;
}

/** The position after the moves. Throws `fenced` if one does not start where its split stands. */
export function applyMoves(position: Position, moves: readonly Move[]): Position {
  const moved = new Map(position);
  for (const { splitId, from, to } of moves) {
    const stored = moved.get(splitId);
    if (!samePlace(stored, from)) {
      throw new VarveError('fenced', `another writer moved ${splitId} to offset ${stored?.next ?? 'none'}`);
    }
    moved.set(splitId, to);
  }
  return moved;
}

/** Joins each split's moves, which must follow on from each other, into one. */
export function joinMoves(moves: Iterable<Move>): Move[] {
  const joined = new Map<string, Move>();
  for (const move of moves) {
    const earlier = joined.get(move.splitId);
    if (earlier && !samePlace(earlier.to, move.from)) {
      throw new VarveError('internal', `${move.splitId} jumped from offset ${earlier.to.next} to ${move.from?.next}`);
    }
    joined.set(move.splitId, earlier ? { ...earlier, to: move.to } : move);
  }
  return [...joined.values()];
}

function samePlace(a: SplitPosition | undefined, b: SplitPosition | undefined): boolean {
  return a?.identity === b?.identity && a?.next === b?.next;
}
