import { sumOf } from '../../../core/sum.ts';
import { MiB } from '../../../core/units.ts';
import { leastBytesFor, readSizesFor } from './budget.ts';
import type { Merger } from './merge.ts';
import { readInTurn, type Chain, type OrderedRows } from './runs.ts';
import type { Spiller } from './spill.ts';

/** Each step of a merge looks at every input. */
const MAX_FAN_IN = 128;
const SPILLED_CHAIN_BYTES = 2 * MiB;

/** Merges any number of chains. While they are too many to open at once, the smallest are merged to disk first. */
export async function* mergeChains(
  chains: readonly Chain[],
  readBytes: number,
  merger: Merger,
  spiller: Spiller,
): AsyncGenerator<OrderedRows> {
  const merge = (some: readonly Chain[]): AsyncGenerator<OrderedRows> => {
    const sizes = readSizesFor(some, readBytes);
    return merger.merge(some.map((chain) => readInTurn(chain, sizes)));
  };
  for (let early = earlyPassOf(chains, readBytes); early; early = earlyPassOf(chains, readBytes)) {
    const merged = new Set(early);
    chains = [...chains.filter((chain) => !merged.has(chain)), await spiller.write(merge(early))];
  }
  yield* merge(chains);
}

/** No more chains than it takes for the rest to fit, since their rows are written twice. Undefined if all fit. */
function earlyPassOf(chains: readonly Chain[], readBytes: number): Chain[] | undefined {
  const fits = (count: number, bytes: number): boolean => count <= 2 || (count <= MAX_FAN_IN && bytes <= readBytes);
  const allBytes = sumOf(chains, leastBytesFor);
  if (fits(chains.length, allBytes)) return undefined;
  const rowCountOf = (chain: Chain): number => sumOf(chain, (run) => run.rowCount);
  const chosen: Chain[] = [];
  let chosenBytes = 0;
  for (const chain of chains.toSorted((a, b) => rowCountOf(a) - rowCountOf(b))) {
    if (!fits(chosen.length + 1, chosenBytes + leastBytesFor(chain))) break;
    chosen.push(chain);
    chosenBytes += leastBytesFor(chain);
    const restFits = fits(chains.length - chosen.length + 1, allBytes - chosenBytes + SPILLED_CHAIN_BYTES);
    if (chosen.length > 1 && restFits) break;
  }
  return chosen;
}
