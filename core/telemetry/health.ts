import type { PipelineEvent, SplitLag } from '../pipeline/events.ts';
import { formatCount, SECOND_MS } from '../units.ts';

/** One split of this replica's share. */
interface Progress {
  next: number;
  /** The last that was seen. */
  end: number;
  readTo: number;
  /** Since when records have waited with none of them read, or stored. Undefined while none waits. */
  unreadSinceMs: number | undefined;
  unstoredSinceMs: number | undefined;
}

/** Judges from a run's events whether it is stuck. Time counts only while records wait, so a quiet topic is healthy. */
export class Health {
  private readonly now: () => number;
  private readonly stallAfterMs: number;
  private splits = new Map<string, Progress>();
  private commitEveryMs = 0;
  private measuredMs: number | undefined;
  private unassignedSinceMs: number | undefined;

  constructor(now: () => number, stallAfterMs: number) {
    this.now = now;
    this.stallAfterMs = stallAfterMs;
  }

  /** A replica whose share is empty is ready too: it stands by. */
  get isReady(): boolean {
    return this.measuredMs !== undefined && this.unassignedSinceMs === undefined;
  }

  /** What is stuck, in words. Empty when nothing is. */
  problems(): string[] {
    const problem = (what: string, sinceMs: number | undefined, extraMs = 0): string | undefined => {
      const waitedMs = this.now() - (sinceMs ?? Infinity);
      return waitedMs > this.stallAfterMs + extraMs ? `${what} for ${Math.round(waitedMs / SECOND_MS)} s` : undefined;
    };
    const stalls = Array.from(this.splits, ([id, { next, end, unreadSinceMs, unstoredSinceMs }]) => {
      const lag = `${id} is ${formatCount(end - next, 'record')} behind`;
      return (
        problem(`${lag}, and none has been read`, unreadSinceMs) ??
        problem(`${lag}, and none has been committed`, unstoredSinceMs, this.commitEveryMs)
      );
    });
    return [
      problem('the source has not answered', this.measuredMs),
      problem('this replica has been outside its group', this.unassignedSinceMs),
      ...stalls,
    ].filter((text) => text !== undefined);
  }

  hear(event: PipelineEvent): void {
    if (event.type === 'recordsRead') {
      for (const { splitId, to } of event.spans) this.read(splitId, to);
    } else if (event.type === 'backlogMeasured') {
      this.measuredMs = this.now();
      this.commitEveryMs = event.commitEveryMs;
      this.unassignedSinceMs = event.isAssigned ? undefined : (this.unassignedSinceMs ?? this.now());
      // Kept through a rebalance, or a group that rebalances without end would never look stuck.
      if (event.isAssigned) this.splits = new Map(event.splits.map((lag) => [lag.id, this.measure(lag)]));
    }
  }

  private read(splitId: string, to: number): void {
    const progress = this.splits.get(splitId);
    if (!progress) return;
    progress.readTo = to;
    progress.unreadSinceMs = to < progress.end ? this.now() : undefined;
  }

  private measure(lag: SplitLag): Progress {
    const { id, next } = lag;
    const before = this.splits.get(id);
    const end = lag.end ?? before?.end ?? next;
    const readTo = Math.max(before?.readTo ?? next, next);
    const unmoved = before?.next === next ? before : undefined;
    return {
      next,
      end,
      readTo,
      unreadSinceMs: readTo < end ? (before?.unreadSinceMs ?? this.now()) : undefined,
      unstoredSinceMs: next < end ? (unmoved?.unstoredSinceMs ?? this.now()) : undefined,
    };
  }
}
