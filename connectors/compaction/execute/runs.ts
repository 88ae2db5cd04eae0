import type { ColumnBatch } from '../../../core/columns/batch.ts';
import type { EncodedRowGroup } from '../../../core/parquet/format.ts';
import type { Key, MergeOrder } from './keys.ts';

/** Rows that can be read once, such as those of one row group. */
export interface Rows {
  /** Deleted rows are not counted. */
  rowCount: number;
  /** As stored. */
  sizeBytes: number;
  /** What reading them keeps in memory whatever the sizes asked for: pages and dictionaries. */
  heldBytes: number;
  /** Each batch holds until the next is asked for. */
  read(sizes: ReadSizes): AsyncGenerator<ColumnBatch>;
}

export interface ReadSizes {
  batchBytes: number;
  fetchBytes: number;
}

/** Rows that were seen to be in order. None lies before `first` or after `last`. */
export interface Run extends Rows {
  first: Key;
  last: Key;
  /** Present where the rows are a row group that may go into the new file as it is. */
  readEncoded?(): Promise<EncodedRowGroup>;
}

/** Runs that follow one another, and so read as one. */
export type Chain = Run[];

/** Rows in order: those of a batch, or the given ones of it. They hold until more are asked for. */
export interface OrderedRows {
  batch: ColumnBatch;
  rows?: Int32Array;
}

/** A part of the key range, and how its rows get into the new files. */
export type Stretch = { copy(): Promise<EncodedRowGroup> } | { chains: Chain[] };

/** In order. */
export function stretchesOf(runs: readonly Run[], order: MergeOrder): Stretch[] {
  const stretches: Stretch[] = [];
  for (const cluster of clustersOf(runs, order)) {
    const [run] = cluster;
    const before = stretches.at(-1);
    if (cluster.length > 1) stretches.push({ chains: chainsOf(cluster, order) });
    else if (run.readEncoded) stretches.push({ copy: run.readEncoded });
    else if (before && 'chains' in before && before.chains.length === 1) before.chains[0].push(run);
    else stretches.push({ chains: [[run]] });
  }
  return stretches;
}

/** No run overlaps one of another cluster. Runs that only touch do not overlap. */
function clustersOf(runs: readonly Run[], order: MergeOrder): Run[][] {
  const clusters: Run[][] = [];
  let end: Key | undefined;
  for (const run of runs.toSorted((a, b) => order.compare(a.first, b.first) || order.compare(a.last, b.last))) {
    if (!end || order.compare(run.first, end) >= 0) clusters.push([]);
    clusters.at(-1)!.push(run);
    if (!end || order.compare(run.last, end) > 0) end = run.last;
  }
  return clusters;
}

/** The fewest chains that hold a cluster: as many as it has runs at its deepest key. */
function chainsOf(cluster: readonly Run[], order: MergeOrder): Chain[] {
  const chains: Chain[] = [];
  for (const run of cluster) {
    const chain = chains.find((candidate) => order.compare(candidate.at(-1)!.last, run.first) <= 0);
    if (chain) chain.push(run);
    else chains.push([run]);
  }
  return chains;
}

/** Opens each part when its turn comes. A small one is opened a turn early, so that its request is not waited for. */
export async function* readInTurn(parts: readonly Rows[], sizes: ReadSizes): AsyncGenerator<ColumnBatch> {
  let early: AsyncGenerator<ColumnBatch> | undefined;
  for (const [index, part] of parts.entries()) {
    const batches = early ?? part.read(sizes);
    const next = parts[index + 1];
    const isSmall = next && part.sizeBytes + next.sizeBytes + next.heldBytes <= sizes.fetchBytes;
    early = isSmall ? started(next.read(sizes)) : undefined;
    yield* batches;
  }
}

function started(batches: AsyncGenerator<ColumnBatch>): AsyncGenerator<ColumnBatch> {
  let step = batches.next();
  // A failure is thrown when the rows are wanted, which may be never.
  step.catch(() => {});
  return (async function* () {
    for (let result = await step; !result.done; result = await (step = batches.next())) yield result.value;
  })();
}
