import { z } from 'zod';
import type { Move } from '../pipeline/position.ts';

export type FooterMetadata = Readonly<Record<string, string>>;

/** For each split, offsets from one up to another. They say where a file's rows came from, and may cover more. */
export type OffsetRanges = Record<string, [from: number, to: number][]>;

const PIPELINE_KEY = 'varve.pipeline';
export const RANGES_KEY = 'varve.ranges';

const NAME_SEPARATOR = ',';
/** Past this many ranges of one split, the gaps are given up, so that footers stay small. */
const MAX_RANGES = 64;
const rangesShape = z.record(z.string(), z.array(z.tuple([z.number(), z.number()])));
/** Other writers describe their own file's schema under these, which would be untrue of a rewritten one. */
const FOREIGN_KEY = /^(iceberg\.|ARROW:|org\.apache\.spark\.|parquet\.|avro\.|writer\.|delete-type$|pandas$|geo$)/;

export function footerMetadataOf(pipelineName: string, moves: readonly Move[]): FooterMetadata {
  const moved = moves.filter(({ from, to }) => from?.next !== to.next);
  const ranges = moved.map(({ splitId, from, to }): OffsetRanges => ({ [splitId]: [[from?.next ?? 0, to.next]] }));
  return { [PIPELINE_KEY]: pipelineName, [RANGES_KEY]: JSON.stringify(mergeRanges(ranges)) };
}

/** For a file made from others. Ranges are joined and pipeline names listed. For any other key, the last value wins. */
export function mergeFooterMetadata(footers: readonly FooterMetadata[]): FooterMetadata {
  const merged = Object.fromEntries(footers.flatMap(Object.entries).filter(([key]) => !FOREIGN_KEY.test(key)));
  const names = new Set(footers.flatMap((footer) => footer[PIPELINE_KEY]?.split(NAME_SEPARATOR) ?? []));
  if (names.size > 0) merged[PIPELINE_KEY] = [...names].toSorted().join(NAME_SEPARATOR);
  if (RANGES_KEY in merged) merged[RANGES_KEY] = JSON.stringify(mergeRanges(footers.map(rangesOf)));
  return merged;
}

/** Empty where the key is missing or damaged: ranges are a note for people, and nothing depends on them. */
export function rangesOf(footer: FooterMetadata): OffsetRanges {
  try {
    return rangesShape.parse(JSON.parse(footer[RANGES_KEY]));
  } catch {
    return {};
  }
}

function mergeRanges(all: readonly OffsetRanges[]): OffsetRanges {
  const bySplit = Map.groupBy(
    all.flatMap((ranges) => Object.entries(ranges)),
    ([splitId]) => splitId,
  );
  return Object.fromEntries(
    Array.from(bySplit, ([splitId, entries]) => [splitId, joinTouching(entries.flatMap(([, ranges]) => ranges))]),
  );
}

function joinTouching(ranges: OffsetRanges[string]): OffsetRanges[string] {
  const joined: OffsetRanges[string] = [];
  for (const [from, to] of ranges.toSorted((a, b) => a[0] - b[0])) {
    const last = joined.at(-1);
    if (last && (from <= last[1] || joined.length === MAX_RANGES)) last[1] = Math.max(last[1], to);
    else joined.push([from, to]);
  }
  return joined;
}
