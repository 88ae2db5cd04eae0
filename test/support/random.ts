/** A small generator (SplitMix32) that gives the same numbers for the same seed. */
export function seededRandom(seed: number) {
  let state = Math.imul(seed, 0x2545f491);
  function random(): number {
    let mixed = (state = (state + 0x9e3779b9) | 0);
    mixed = Math.imul(mixed ^ (mixed >>> 16), 0x21f0aaad);
    mixed = Math.imul(mixed ^ (mixed >>> 15), 0x735a2d97);
    return ((mixed ^ (mixed >>> 15)) >>> 0) / 2 ** 32;
  }
  const below = (limit: number): number => Math.floor(random() * limit);
  return { random, below, pick: <T>(choices: readonly T[]): T => choices[below(choices.length)] };
}
