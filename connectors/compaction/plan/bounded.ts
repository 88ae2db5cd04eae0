import { sumOf } from '../../../core/sum.ts';
import { bytesOf, clustersOf, overlapCounter } from './measures.ts';
import type { Candidate, Merge, PolicySettings } from './policy.ts';

/** Each cut makes a file, and a pass over the input. Slices that are still too large are cut again. */
const MAX_SLICES = 16;

/**
 * Turns the wish to merge `candidates` into merges within the task limits. When they cannot be parted, this is only
 * the first step, and later passes finish the job.
 */
export function boundedMerges(candidates: readonly Candidate[], reason: string, settings: PolicySettings): Merge[] {
  return batchesOf(clustersOf(candidates), settings).flatMap((batch) => {
    const group = batch.flat();
    if (batch.length === 1 && group.length > 2 && loadOf(group, settings) > 1) {
      return untangle(group, reason, settings);
    }
    return gainsFromMerging(group) ? [{ candidates: group, reason }] : [];
  });
}

/** Whether a cluster is anything but one sound file. */
export function needsRewrite(cluster: readonly Candidate[]): boolean {
  return cluster.length > 1 || hasFault(cluster[0]);
}

/** Part of one run would come out as it went in, and be planned again for ever. */
function gainsFromMerging(group: readonly Candidate[]): boolean {
  return group.some((candidate) => candidate.run !== group[0].run || hasFault(candidate));
}

function hasFault(candidate: Candidate): boolean {
  return candidate.flaw !== undefined || candidate.deletedBytes > 0;
}

/**
 * A cluster too large for one task. If a few wide files hold it together, as after a backfill, cutting those lets it
 * fall apart. Otherwise merging neighbours makes them narrower.
 */
function untangle(cluster: readonly Candidate[], reason: string, settings: PolicySettings): Merge[] {
  const cuts = cutsOf(cluster, settings);
  const countCuts = overlapCounter(cuts.map((cut) => ({ low: cut, high: cut })));
  const wide = cluster.filter((candidate) => countCuts(candidate) > 0);
  const canCut = wide.length > 0 && wide.every((candidate) => candidate.fileCount === 1);
  if (canCut && loadOf(wide, settings) < loadOf(cluster, settings) / 2) {
    return chunksOf(wide, settings).map((candidates) => ({ candidates, reason: 'wide files', cuts }));
  }
  const chunks = chunksOf(cluster, settings);
  // Two at a time at least, or nothing would change.
  if (chunks[0].length === 1) chunks.splice(0, 2, [...chunks[0], ...chunks[1]]);
  return chunks.filter((chunk) => clustersOf(chunk).some(needsRewrite)).map((candidates) => ({ candidates, reason }));
}

/** Aims at slices of half a task, which leaves room for the pieces of the wide files. */
function cutsOf(cluster: readonly Candidate[], settings: PolicySettings): number[] {
  const sliceLoad = Math.max(1 / 2, loadOf(cluster, settings) / MAX_SLICES);
  const cuts = new Set<number>();
  let load = 0;
  for (const candidate of cluster) {
    const cut = Math.floor(candidate.low);
    if (load >= sliceLoad && cut > cluster[0].low) {
      cuts.add(cut);
      load = 0;
    }
    load += loadOf([candidate], settings);
  }
  return [...cuts];
}

function chunksOf(candidates: readonly Candidate[], settings: PolicySettings): Candidate[][] {
  const singles = candidates.map((candidate) => [candidate]);
  return batchesOf(singles, settings).map((batch) => batch.flat());
}

/** Fills tasks with whole groups, in order. A group past the limits gets a batch to itself. */
function batchesOf(groups: readonly Candidate[][], settings: PolicySettings): Candidate[][][] {
  const batches: Candidate[][][] = [];
  let bytes = Infinity;
  let files = 0;
  for (const group of groups) {
    bytes += bytesOf(group);
    files += filesOf(group);
    if (bytes > settings.maxTaskBytes || files > settings.maxTaskFiles) {
      batches.push([]);
      bytes = bytesOf(group);
      files = filesOf(group);
    }
    batches[batches.length - 1].push(group);
  }
  return batches;
}

/** How many tasks' worth. */
function loadOf(candidates: readonly Candidate[], { maxTaskBytes, maxTaskFiles }: PolicySettings): number {
  return Math.max(bytesOf(candidates) / maxTaskBytes, filesOf(candidates) / maxTaskFiles);
}

function filesOf(candidates: readonly Candidate[]): number {
  return sumOf(candidates, (candidate) => candidate.fileCount);
}
