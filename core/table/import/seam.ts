import { VarveError } from '../../errors.ts';
import type { Split } from '../../pipeline/source.ts';

// Confluent's sink keeps a file open for each folder that one Kafka partition's records go to. It uploads them all at
// once, and only then offers the next offset for a commit. So files that start below a committed offset should hold
// just the records below it, however they interleave. Those that start later may be any part of the next upload.
// A restart can break that: the sink reads on from the commit, and may cut its files elsewhere than before, leaving old
// ones beside the new. Names do not say where a file ends, so the check is by counting.

export interface ConnectorFile {
  location: string;
  start: number;
  rowCount: number;
}

export interface Seam {
  split: Split;
  /** The group's committed offset. */
  offset: number;
  files: readonly ConnectorFile[];
}

/** How many records the source has from each of the rising offsets to the next. */
export type CountRecords = (split: Split, offsets: readonly number[]) => Promise<number[]>;

const TRUST =
  'If the connector dropped records on purpose, or the topic is compacted, add --trust-offsets. ' +
  'Otherwise restore the files, or make a new table from Kafka alone';

/** Throws unless the files hold each record below the offset once. Without `count`, it looks only for a surplus. */
export async function checkSeam(
  { split, offset, files: unsorted }: Seam,
  count: CountRecords | undefined,
): Promise<void> {
  const files = unsorted.toSorted((a, b) => a.start - b.start);
  const rowsFrom = sumsToEnd(files.map(({ rowCount }) => rowCount));
  const surplus = (records: (index: number) => number): number =>
    files.findLastIndex((file, index) => rowsFrom[index] > records(index) || file.start === files[index + 1]?.start);
  const tally = (index: number, records: string): string =>
    `${split.label}: from ${files[index].location} on, files hold ${rowsFrom[index]} rows for ${records} below the committed offset ${offset}`;

  const crowded = surplus((index) => offset - files[index].start);
  if (crowded >= 0) {
    const cause = `${tally(crowded, `${offset - files[crowded].start} offsets`)}, so some overlap or reach past it`;
    throw refusal(cause, 'look among them for files that a restart of the connector left behind, and move those away');
  }
  const first = files[0]?.start ?? split.earliest;
  if (!count || (rowsFrom[0] ?? 0) === offset - first) return;

  // Transaction markers and tombstones take offsets too, and only the source can tell how many.
  const firstKept = files.findIndex(({ start }) => start >= split.earliest);
  if (files.length === 0) {
    const [records] = await count(split, [first, offset]);
    if (records === 0) return;
    throw refusal(`${split.label}: no file holds the ${records} records below the committed offset ${offset}`, TRUST);
  }
  if (firstKept < 0)
    throw refusal(`${tally(0, `${offset - first} offsets`)}, and Kafka has deleted those records`, TRUST);
  const recordsFrom = sumsToEnd(await count(split, [...files.slice(firstKept).map(({ start }) => start), offset]));
  const records = (index: number): number => recordsFrom[index - firstKept] ?? Infinity;
  // Where Kafka has lost the start, the oldest files that can be counted may share their offsets with older ones.
  const isMatched =
    firstKept === 0 ? rowsFrom[0] === records(0) : rowsFrom.some((rows, index) => rows === records(index));
  const wrong = surplus(records);
  if (wrong < 0 && isMatched) return;
  const shown = Math.max(wrong, firstKept);
  throw refusal(tally(shown, `${records(shown)} records`), TRUST);
}

export function refusal(cause: string, fix: string): VarveError {
  return new VarveError('position', `cannot take over exactly: ${cause}`, { fix });
}

function sumsToEnd(counts: readonly number[]): number[] {
  let sum = 0;
  return counts
    .toReversed()
    .map((count) => (sum += count))
    .reverse();
}
