import type { Position } from './position.ts';
import type { Split } from './source.ts';

/** Where every split ended at one time. */
interface Sighting {
  atMs: number;
  /** Each split's place in `ends`. Shared by sightings of the same splits. */
  places: ReadonlyMap<string, { identity: string; place: number }>;
  ends: Float64Array;
}

const MOST_SIGHTINGS = 128;

/**
 * Turns offsets into times. What was written by some time lies below the ends that were seen then, so a position that
 * has reached those ends holds all of it. No record's own timestamp comes into it, and every replica sees every split,
 * so replicas need not tell each other anything.
 */
export class Sightings {
  /** Oldest first. */
  private readonly sightings: Sighting[] = [];

  /** `atMs` must be from before the source was asked. */
  add(atMs: number, splits: readonly Split[]): void {
    const known = this.sightings.at(-1)?.places;
    const isSame =
      known?.size === splits.length &&
      splits.every(({ id, identity }, place) => known.get(id)?.identity === identity && known.get(id)!.place === place);
    const places = isSame ? known : new Map(splits.map(({ id, identity }, place) => [id, { identity, place }]));
    this.sightings.push({ atMs, places, ends: Float64Array.from(splits, (split) => split.written ?? split.end) });
    this.sightings.sort((a, b) => a.atMs - b.atMs);
    if (this.sightings.length > MOST_SIGHTINGS) this.thin();
  }

  get firstMs(): number | undefined {
    return this.sightings[0]?.atMs;
  }

  /** The latest time by which all that was written to any split lies below the position. */
  watermarkOf(position: Position): number | undefined {
    return this.sightings.findLast((sighting) => sighting.places.keys().every((id) => holds(position, id, sighting)))
      ?.atMs;
  }

  /** The same for one split. */
  splitWatermarkOf(position: Position, splitId: string): number | undefined {
    return this.sightings.findLast((sighting) => holds(position, splitId, sighting))?.atMs;
  }

  /** Drops the sighting that leaves the smallest gap for its age. Fewer of them make times earlier, never wrong. */
  private thin(): void {
    const times = this.sightings.map(({ atMs }) => atMs);
    const gaps = times
      .slice(2)
      .map((afterMs, before) => (afterMs - times[before]) / (times.at(-1)! - times[before] + 1));
    this.sightings.splice(gaps.indexOf(Math.min(...gaps)) + 1, 1);
  }
}

function holds(position: Position, splitId: string, { places, ends }: Sighting): boolean {
  const seen = places.get(splitId);
  // A split that did not exist yet held nothing.
  if (!seen) return true;
  const stored = position.get(splitId);
  return stored?.identity === seen.identity && stored.next >= ends[seen.place];
}
