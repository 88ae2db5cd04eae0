import { kindOf } from '../../../core/errors.ts';
import type { Assignment, Enumerator, Split } from '../../../core/pipeline/source.ts';
import { RANGES_KEY } from '../../../core/table/footer-metadata.ts';
import { openStored, type Stored } from './stored.ts';

/** The offsets of one split that can be compared with the table. */
export interface Stretch extends Assignment {
  /** Records below this offset may have been stored and since have left the source. */
  goneBelow: number;
  /** Whether a hole in it may be records that were removed, and not only markers and aborted records. */
  isThinned: boolean;
}

/** One for each split that the table has a position in, and that is still the same split. */
export async function findStretches(enumerator: Enumerator, all: readonly Split[], stored: Stored): Promise<Stretch[]> {
  const splits = all.filter(({ id, identity }) => stored.position.get(id)?.identity === identity);
  if (splits.length === 0) return [];
  const thinned = (await enumerator.thinned?.(splits)) ?? [];
  const starts = (await startsAtEarliest(enumerator, splits)) ? undefined : await lowestOffsets(stored);
  return splits.map((split, index) => {
    const { next } = stored.position.get(split.id)!;
    const until = Math.min(next, split.end);
    const from = Math.min(Math.max(split.earliest, starts ? (starts.get(split.id) ?? next) : 0), until);
    return {
      split,
      from,
      until,
      goneBelow: next > split.end ? Infinity : split.earliest,
      isThinned: thinned[index] ?? false,
    };
  });
}

async function startsAtEarliest(enumerator: Enumerator, splits: readonly Split[]): Promise<boolean> {
  try {
    const offsets = (await enumerator.firstOffsets?.(splits)) ?? [];
    return offsets.every((offset, index) => offset <= splits[index].earliest);
  } catch (error) {
    // The group that the pipeline took over from may have expired.
    if (kindOf(error) === 'config') return false;
    throw error;
  }
}

/** Where a pipeline that passed over older records began, as far as its snapshots and footers still show. */
async function lowestOffsets(stored: Stored): Promise<Map<string, number>> {
  const lowest = new Map<string, number>();
  const note = (splitId: string, from: number): unknown =>
    lowest.set(splitId, Math.min(from, lowest.get(splitId) ?? from));
  for (const { summary } of stored.main.ancestors()) {
    const ranges: Record<string, [from: number, to: number]> = JSON.parse(summary[RANGES_KEY] ?? '{}');
    for (const [splitId, [from]] of Object.entries(ranges)) note(splitId, from);
  }
  for (const file of [...stored.rowFiles, ...stored.rejectFiles]) {
    for (const [splitId, [[from]]] of Object.entries((await openStored(file)).ranges)) note(splitId, from);
  }
  return lowest;
}
