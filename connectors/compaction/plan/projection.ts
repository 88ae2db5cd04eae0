import { bytesOf, maxOf } from './measures.ts';
import type { Candidate, Merge, Span } from './policy.ts';

/** Bytes spread evenly over a span. */
export interface Piece extends Span {
  sizeBytes: number;
}

/** A file that a merge is expected to write. */
export interface Projected extends Candidate {
  /** Where its bytes lie. Without them, they are taken to be spread evenly. */
  pieces?: readonly Piece[];
}

/** What a partition is expected to hold once the merges have landed. `newRun` names each merge's outputs. */
export function afterMerges(
  candidates: readonly Projected[],
  merges: readonly Merge[],
  fileBytes: number,
  newRun: () => string,
): Projected[] {
  const inputs = new Set(merges.flatMap((merge) => merge.candidates));
  const kept = candidates.filter((candidate) => !inputs.has(candidate));
  return kept.concat(merges.flatMap((merge) => outputsOf(merge, fileBytes, newRun())));
}

function outputsOf({ candidates, cuts = [] }: Merge, fileBytes: number, run: string): Projected[] {
  const changedMs = maxOf(candidates, (candidate) => candidate.changedMs);
  const inputs = candidates.flatMap((candidate: Projected) => candidate.pieces ?? candidate);
  const slices = Map.groupBy(flatten(inputs, cuts), (piece) => cuts.findLastIndex((cut) => cut <= piece.low));
  return [...slices.values()]
    .flatMap((slice) => roll(slice, fileBytes))
    .map((pieces) => {
      const span = { low: pieces[0].low, high: pieces[pieces.length - 1].high };
      return {
        ...span,
        pieces,
        run,
        changedMs,
        sizeBytes: bytesOf(pieces),
        fileCount: 1,
        flaw: undefined,
        deletedBytes: 0,
      };
    });
}

/** The pieces of each file. */
function roll(pieces: readonly Piece[], fileBytes: number): Piece[][] {
  const files: Piece[][] = [[]];
  let roomBytes = fileBytes;
  for (let { low, high, sizeBytes } of pieces) {
    // Less than a byte is only rounding.
    while (sizeBytes > roomBytes + 1) {
      const middle = low + ((high - low) * roomBytes) / sizeBytes;
      if (roomBytes > 1) files[files.length - 1].push({ low, high: middle, sizeBytes: roomBytes });
      files.push([]);
      low = middle;
      sizeBytes -= roomBytes;
      roomBytes = fileBytes;
    }
    files[files.length - 1].push({ low, high, sizeBytes });
    roomBytes = Math.max(roomBytes - sizeBytes, 0);
  }
  return files;
}

/** The same bytes as pieces in order, which overlap neither each other nor a cut. */
function flatten(pieces: readonly Piece[], cuts: readonly number[]): Piece[] {
  const places = new Set([...cuts, ...pieces.flatMap(({ low, high }) => [low, high])]);
  const edges = [...Float64Array.from(places).sort()].map((at) => ({ at, opened: 0, slope: 0, pointBytes: 0 }));
  const edgeAt = new Map(edges.map((edge) => [edge.at, edge]));
  for (const { low, high, sizeBytes } of pieces) {
    const [start, end] = [edgeAt.get(low)!, edgeAt.get(high)!];
    if (start === end) {
      start.pointBytes += sizeBytes;
      continue;
    }
    start.opened++;
    end.opened--;
    start.slope += sizeBytes / (high - low);
    end.slope -= sizeBytes / (high - low);
  }
  const flat: Piece[] = [];
  let open = 0;
  let density = 0;
  for (const [index, { at, opened, slope, pointBytes }] of edges.entries()) {
    open += opened;
    density += slope;
    if (pointBytes > 0) flat.push({ low: at, high: at, sizeBytes: pointBytes });
    if (open > 0) flat.push({ low: at, high: edges[index + 1].at, sizeBytes: density * (edges[index + 1].at - at) });
  }
  return flat;
}
