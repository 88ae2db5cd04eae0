/** Counts are exact. Only the lowest offsets are named. */
const NAMED_OFFSETS = 10_000;

export interface Finding {
  count: number;
  /** `to` is the last offset, not the one after it. */
  offsets: { split: string; from: number; to: number }[];
  /** Whether `offsets` names them all. */
  isComplete: boolean;
}

/** Gathers offsets that come in any order, in bounded memory. */
export class Findings {
  #count = 0;
  #isComplete = true;
  #places: [split: number, offset: number][] = [];

  add(split: number, offset: number, count: number): void {
    this.#count += count;
    if (this.#places.push([split, offset]) >= 2 * NAMED_OFFSETS) this.#trim();
  }

  summary(splitIds: readonly string[]): Finding {
    this.#trim();
    const offsets: Finding['offsets'] = [];
    for (const [index, offset] of this.#places) {
      const last = offsets.at(-1);
      if (last?.split === splitIds[index] && offset <= last.to + 1) last.to = offset;
      else offsets.push({ split: splitIds[index], from: offset, to: offset });
    }
    return { count: this.#count, offsets, isComplete: this.#isComplete };
  }

  #trim(): void {
    this.#isComplete &&= this.#places.length <= NAMED_OFFSETS;
    this.#places = this.#places.sort((a, b) => a[0] - b[0] || a[1] - b[1]).slice(0, NAMED_OFFSETS);
  }
}
