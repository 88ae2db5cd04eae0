import { pause } from '../alarm.ts';
import { kindOf, messageOf } from '../errors.ts';
import { SECOND_MS } from '../units.ts';
import type { Ends } from './ends.ts';
import type { SplitLag } from './events.ts';
import type { Position } from './position.ts';
import type { Split } from './source.ts';

const LOOK_EVERY_MS = 5 * SECOND_MS;
/** A commit waits no longer than this for a fresher watermark. */
const GLANCE_MS = SECOND_MS / 4;

/** Keeps an eye on the source: which splits it has, where they end, and how far behind the table is. */
export class Lookout {
  splits: readonly Split[] = [];
  private readonly ends: Ends;
  private readonly bounded: boolean;
  private readonly endsByItself: boolean;

  constructor(ends: Ends, { bounded, endsByItself }: { bounded: boolean; endsByItself: boolean }) {
    this.ends = ends;
    this.bounded = bounded;
    this.endsByItself = endsByItself;
  }

  /** A service goes on without splits that cannot be reached. A run that ends by itself needs every end. */
  async discover({ fresh = false } = {}): Promise<readonly Split[]> {
    if (this.bounded && !fresh && this.splits.length > 0) return this.splits;
    const { context, enumerator, sightings } = this.ends;
    const askedMs = context.runtime.now();
    const splits = await enumerator.discover({ allowUnreachable: !this.endsByItself });
    // Files and replayed rejects say nothing about time.
    if (!this.bounded) sightings.add(askedMs, splits);
    return (this.splits = splits);
  }

  /** Looks before a commit, so that the last one before a quiet spell has a watermark later than its own records. */
  async glance(): Promise<void> {
    if (this.endsByItself) return;
    const answered = new AbortController();
    // A failure that lasts is met again by `watch`.
    void this.discover()
      .catch(() => {})
      .then(() => answered.abort());
    await pause(this.ends.context.runtime, GLANCE_MS, answered.signal);
  }

  /** Calls `onLook` every few seconds, for as long as the source answers. Throws what no retry mends. */
  async watch(signal: AbortSignal, onLook: () => void): Promise<void> {
    const { runtime, emit } = this.ends.context;
    const fail = (cause: string): void => emit({ type: 'attemptFailed', action: 'look at the source', cause });
    for (;;) {
      await pause(runtime, LOOK_EVERY_MS, signal);
      if (signal.aborted) return;
      try {
        if (!this.endsByItself) await this.discover();
        if (signal.aborted) return;
        const outage = this.splits.find((split) => split.unreachable)?.unreachable;
        if (outage) fail(outage);
        onLook();
      } catch (error) {
        if (signal.aborted) return;
        if (kindOf(error) !== 'unavailable') throw error;
        fail(messageOf(error));
      }
    }
  }

  /** `watermarkMs` is the table's, and stands in for the time before this process looked. */
  lagOf({ id, end, unreachable }: Split, position: Position, watermarkMs: number | undefined): SplitLag {
    const { context, sightings } = this.ends;
    const nowMs = context.runtime.now();
    const next = position.get(id)?.next ?? 0;
    const completeMs = sightings.splitWatermarkOf(position, id) ?? watermarkMs ?? sightings.firstMs ?? nowMs;
    const lagMs = next < end ? Math.max(nowMs - completeMs, 0) : 0;
    return { id, next, end: unreachable ? undefined : end, lagMs };
  }
}
