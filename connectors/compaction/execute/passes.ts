import { sumOf } from '../../../core/sum.ts';
import { leastBytesFor, MIN_STREAM_BYTES, readSizesFor } from './budget.ts';
import type { Merger } from './merge.ts';
import { readInTurn, type Chain, type OrderedRows } from './runs.ts';
import type { Spiller } from './spill.ts';

/** Each step of a merge looks at every input. */
const MAX_FAN_IN = 128;

/** Merges any number of chains. While they are too many to open at once, some go to disk first. */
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
  const nextPass = (): Chain[] | undefined => earlyPassOf(chains, readBytes, spiller.heldBytes + MIN_STREAM_BYTES);
  for (let early = nextPass(); early; early = nextPass()) {
    const merged = new Set(early);
    chains = [...chains.filter((chain) => !merged.has(chain)), await spiller.write(merge(early))];
  }
  yield* merge(chains);
}

/** No more chains than it takes for the rest to fit, since their rows are written twice. Undefined if all fit. */
function earlyPassOf(chains: readonly Chain[], readBytes: number, spilledBytes: number): Chain[] | undefined {
  const fits = (count: number, bytes: number): boolean => count <= 2 || (count <= MAX_FAN_IN && bytes <= readBytes);
  const allBytes = sumOf(chains, leastBytesFor);
  if (fits(chains.length, allBytes)) return undefined;
  // Spilled rows hold no pages or dictionaries, so a chain that is too large to share the memory goes to disk alone.
  const tooLarge = chains.find((chain) => leastBytesFor(chain) > Math.max(readBytes, spilledBytes));
  if (tooLarge) return [tooLarge];
  // Where spilling some as they are makes room enough, nothing needs to be merged twice.
  if (fits(chains.length, chains.length * spilledBytes)) {
    const bytesSavedPerRow = (chain: Chain): number => (leastBytesFor(chain) - spilledBytes) / rowCountOf(chain);
    return chains.toSorted((a, b) => bytesSavedPerRow(b) - bytesSavedPerRow(a)).slice(0, 1);
  }
  const chosen: Chain[] = [];
  let chosenBytes = 0;
  for (const chain of chains.toSorted((a, b) => rowCountOf(a) - rowCountOf(b))) {
    if (!fits(chosen.length + 1, chosenBytes + leastBytesFor(chain))) break;
    chosen.push(chain);
    chosenBytes += leastBytesFor(chain);
    const restFits = fits(chains.length - chosen.length + 1, allBytes - chosenBytes + spilledBytes);
    if (chosen.length > 1 && restFits) break;
  }
  return chosen;
}

function rowCountOf(chain: Chain): number {
  return sumOf(chain, (run) => run.rowCount);
}
