import { sumOf } from '../../../core/sum.ts';
import { boundedMerges, needsRewrite } from './bounded.ts';
import { beyondLayers, bytesOf, clustersOf, depthOf, maxOf, overlapCounter } from './measures.ts';
import type { Candidate, Merge, PolicySettings } from './policy.ts';

/** While data arrives, a merge must make its largest run this much larger, so a byte is rewritten log(n) times. */
const LIVE_GROWTH = 5;
/** Small files that overlap nothing cost a query little, so they can wait for a better bargain. */
const LIVE_PACK_GROWTH = 16;
/** Once a whole partition is quiet, little more will come. */
const CLOSED_PACK_GROWTH = 1.25;
/** A quiet range is merged at once when that mends this share of it. One that gains less waits longer in proportion. */
const WORTHWHILE_GAIN = 0.02;
/** A quiet range of which more than this share borders on a live one waits this many times `quiet_after`. */
const MAX_FRINGE = 0.2;
const FRINGE_PATIENCE = 24;
/** Runs this much smaller than the next are mostly late rows. Merged with fresh files, they would make those wide. */
const TIER_GAP = 8;

type Rule = (candidates: readonly Candidate[], settings: PolicySettings, closed: boolean) => Merge[];

/** The default policy: tiered merging while a range receives data, and one run once it is quiet. */
export function tieredPolicy(candidates: readonly Candidate[], settings: PolicySettings): Merge[] {
  const closed = candidates.every((candidate) => isQuiet(candidate, settings));
  const rules: Rule[] = settings.full ? [mergeAll] : [settleQuiet, mergeTiers, limitDepth, packSmall];
  // A later rule would judge by files that are about to go. It gets its turn in the round's next pass.
  for (const rule of rules) {
    const merges = rule(candidates, settings, closed);
    if (merges.length > 0) return merges;
  }
  return [];
}

function mergeAll(candidates: readonly Candidate[], settings: PolicySettings): Merge[] {
  const wanted = (cluster: Candidate[]): boolean => needsRewrite(cluster) || isSmall(cluster, settings);
  return stretchesOf(clustersOf(candidates), wanted, settings).flatMap((stretch) =>
    boundedMerges(stretch.flat(), 'full', settings),
  );
}

function settleQuiet(candidates: readonly Candidate[], settings: PolicySettings): Merge[] {
  const countLive = overlapCounter(candidates.filter((candidate) => !isQuiet(candidate, settings)));
  const { quiet = [], busy = [] } = Object.groupBy(candidates, (candidate) =>
    isQuiet(candidate, settings) && countLive(candidate) === 0 ? 'quiet' : 'busy',
  );
  const countBusy = overlapCounter(busy);
  const isFringe = (candidate: Candidate): boolean => countBusy(candidate) > 0;
  const due = new Set(clustersOf(quiet).flatMap((cluster) => (isDue(cluster, isFringe, settings) ? cluster : [])));
  if (due.size === 0) return [];
  const isTouched = (cluster: Candidate[]): boolean => cluster.some((candidate) => due.has(candidate));
  return stretchesOf(clustersOf(candidates), isTouched, settings).flatMap((stretch) => {
    const chosen = stretch.flat().filter((candidate) => due.has(candidate));
    // Bridging the gaps between them would swallow the range of a file that stays.
    const groups = chosen.length === stretch.flat().length ? [chosen] : clustersOf(chosen);
    return groups.flatMap((group) => boundedMerges(group, quietReason(group), settings));
  });
}

function isDue(cluster: Candidate[], isFringe: (candidate: Candidate) => boolean, settings: PolicySettings): boolean {
  if (!needsRewrite(cluster)) return false;
  const { nowMs, quietAfterMs, fileBytes } = settings;
  const strays = [...beyondLayers(cluster, 1), ...cluster.filter((candidate) => candidate.flaw)];
  const gain = (bytesOf(strays) + sumOf(cluster, (candidate) => candidate.deletedBytes)) / bytesOf(cluster);
  // The fewer stray or deleted rows, the longer a large file waits, so a trickle cannot rewrite it again and again.
  const quietMs = nowMs - maxOf(cluster, (candidate) => candidate.changedMs);
  if (quietMs * gain < quietAfterMs * WORTHWHILE_GAIN) return false;
  // What borders on a live range will be rewritten once more when that has gone quiet too.
  const fringeBytes = bytesOf(cluster.filter(isFringe));
  if (fringeBytes === 0 || Math.max(fringeBytes, fileBytes) <= bytesOf(cluster) * MAX_FRINGE) return true;
  const waitedMs = maxOf(strays, (candidate) => nowMs - candidate.changedMs);
  return Math.max(waitedMs, quietMs) >= quietAfterMs * FRINGE_PATIENCE;
}

function quietReason(group: readonly Candidate[]): string {
  if (group.some((candidate) => candidate.flaw === 'oldSpec')) return 'old partitioning';
  if (depthOf(group) > 1) return 'overlap';
  return group.some((candidate) => candidate.flaw) ? 'unsorted' : 'deletes';
}

function mergeTiers(candidates: readonly Candidate[], settings: PolicySettings): Merge[] {
  return clustersOf(candidates)
    .flatMap(similarRuns)
    .flatMap((group) => boundedMerges(group, 'similar runs', settings));
}

/** Sets the largest run aside until what still overlaps is worth merging. */
function similarRuns(cluster: readonly Candidate[]): (readonly Candidate[])[] {
  if (cluster.length < LIVE_GROWTH || depthOf(cluster) < LIVE_GROWTH - 1) return [];
  const runs = runsOf(cluster);
  const gap = runs.findIndex((run, index) => index > 0 && bytesOf(run) * TIER_GAP < bytesOf(runs[index - 1]));
  if (gap === -1 && bytesOf(cluster) >= LIVE_GROWTH * bytesOf(runs[0])) {
    // Runs in time order overlap only at their edges, and the rest of them can stay.
    const strays = beyondLayers(cluster, 1);
    return bytesOf(strays) >= bytesOf(cluster) / 2 ? [cluster] : clustersOf(strays).flatMap(similarRuns);
  }
  const split = Math.max(gap, 1);
  return [runs.slice(0, split), runs.slice(split)].flatMap((tier) => clustersOf(tier.flat())).flatMap(similarRuns);
}

function limitDepth(candidates: readonly Candidate[], settings: PolicySettings): Merge[] {
  return clustersOf(candidates)
    .filter((cluster) => cluster.length > settings.maxDepth && depthOf(cluster) > settings.maxDepth)
    .flatMap((cluster) => clustersOf(beyondLayers(cluster, settings.maxDepth - 1)))
    .filter((cluster) => cluster.length > 1)
    .flatMap((cluster) => boundedMerges(cluster, 'depth', settings));
}

function packSmall(candidates: readonly Candidate[], settings: PolicySettings, closed: boolean): Merge[] {
  const growth = closed ? CLOSED_PACK_GROWTH : LIVE_PACK_GROWTH;
  const wanted = (cluster: Candidate[]): boolean => isSmall(cluster, settings);
  return stretchesOf(clustersOf(candidates), wanted, settings)
    .flatMap((stretch) => worthPacking(stretch, growth, settings))
    .flatMap((stretch) => boundedMerges(stretch.flat(), 'small files', settings));
}

/** Leaves out a file that is most of its stretch, or each new crumb would have it rewritten. */
function worthPacking(stretch: Candidate[][], growth: number, settings: PolicySettings): Candidate[][][] {
  if (stretch.length < 2) return [];
  const sizes = stretch.map((cluster) => maxOf(cluster, (candidate) => candidate.sizeBytes));
  const largest = maxOf(sizes, (size) => size);
  if (bytesOf(stretch.flat()) >= Math.min(growth * largest, settings.fileBytes)) return [stretch];
  const index = sizes.indexOf(largest);
  const sides = settings.sorted ? [stretch.slice(0, index), stretch.slice(index + 1)] : [stretch.toSpliced(index, 1)];
  return sides.flatMap((side) => worthPacking(side, growth, settings));
}

/** Unbroken sequences of wanted clusters. A merge that reached across another file would overlap it. */
function stretchesOf(
  clusters: readonly Candidate[][],
  wanted: (cluster: Candidate[]) => boolean,
  { sorted }: PolicySettings,
): Candidate[][][] {
  const stretches: Candidate[][][] = [[]];
  for (const cluster of clusters) {
    if (wanted(cluster)) stretches[stretches.length - 1].push(cluster);
    else if (sorted) stretches.push([]);
  }
  return stretches.filter((stretch) => stretch.length > 0);
}

/** Largest first. */
function runsOf(candidates: readonly Candidate[]): Candidate[][] {
  const runs = [...Map.groupBy(candidates, (candidate) => candidate.run).values()];
  return runs.sort((a, b) => bytesOf(b) - bytesOf(a));
}

function isQuiet(candidate: Candidate, { nowMs, quietAfterMs }: PolicySettings): boolean {
  return nowMs - candidate.changedMs >= quietAfterMs;
}

/** Below half the target, so that merging any two leaves fewer files. */
function isSmall(cluster: readonly Candidate[], { fileBytes }: PolicySettings): boolean {
  return cluster.every((candidate) => candidate.sizeBytes < fileBytes / 2 && !candidate.isFull);
}
