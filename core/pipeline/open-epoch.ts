import { VarveError } from '../errors.ts';
import { joinMoves, type Move, type SplitPosition } from './position.ts';
import type { Epoch } from './protocol.ts';
import type { Assignment, Span } from './source.ts';

/** A lane's account of how far it has read, and of what it has read since its last seal. */
export class OpenEpoch {
  rowCount = 0;
  acceptedCount = 0;
  rejectCount = 0;
  firstReject: string | undefined;
  private readonly places: Map<string, SplitPosition>;
  private readonly unfinished: Map<string, number>;
  private covered: readonly Move[] = [];

  constructor(assignments: readonly Assignment[]) {
    this.places = new Map(assignments.map(({ split, from }) => [split.id, { identity: split.identity, next: from }]));
    this.unfinished = new Map(assignments.map(({ split, until }) => [split.id, until]));
  }

  get moves(): readonly Move[] {
    return this.covered;
  }

  get isFinished(): boolean {
    return this.unfinished.size === 0;
  }

  identityOf(splitId: string): string {
    return this.places.get(splitId)!.identity;
  }

  cover(spans: readonly Span[]): void {
    this.covered = joinMoves([
      ...this.covered,
      ...spans.filter(({ from, to }) => to !== from).map((span) => this.advance(span)),
    ]);
  }

  /** Hands over the account and starts the next. */
  close(staged: unknown): Epoch {
    const { covered: moves, rowCount, acceptedCount, rejectCount, firstReject } = this;
    Object.assign(this, { covered: [], rowCount: 0, acceptedCount: 0, rejectCount: 0, firstReject: undefined });
    return { moves, staged, rowCount, acceptedCount, rejectCount, firstReject };
  }

  private advance({ splitId, from, to }: Span): Move {
    const place = this.places.get(splitId);
    // A reader that skips or repeats would lose or double records, so it is stopped before anything is committed.
    if (place?.next !== from || to < from) {
      throw new VarveError('internal', `the source gave offsets ${from} to ${to} of ${splitId}, after ${place?.next}`);
    }
    const next = { identity: place.identity, next: to };
    this.places.set(splitId, next);
    if (to >= (this.unfinished.get(splitId) ?? 0)) this.unfinished.delete(splitId);
    return { splitId, from: place, to: next };
  }
}
