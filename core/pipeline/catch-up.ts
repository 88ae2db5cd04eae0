import { pause } from '../alarm.ts';
import { messageOf } from '../errors.ts';
import { MINUTE_MS, SECOND_MS } from '../units.ts';
import type { Workers } from './compaction.ts';
import type { Ends } from './ends.ts';

const EVERY_MS = 5 * SECOND_MS;

/** Lends threads to the sink's slow pending work until the signal aborts. None of it is worth stopping ingest for. */
export async function keepCatchingUp(
  { sink, context: { runtime, emit } }: Ends,
  workers: Workers,
  isLeader: () => boolean,
  signal: AbortSignal,
): Promise<void> {
  while (sink.catchUp && !signal.aborted) {
    await pause(runtime, EVERY_MS, signal);
    try {
      if (!signal.aborted && isLeader()) await sink.catchUp({ workers, signal, mustFinish: false });
    } catch (error) {
      if (!signal.aborted) emit({ type: 'attemptFailed', action: 'finish pending work', cause: messageOf(error) });
      await pause(runtime, MINUTE_MS, signal);
    }
  }
}
