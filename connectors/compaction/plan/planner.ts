import type { Scalar } from '../../../core/columns/values.ts';
import { messageOf, VarveError } from '../../../core/errors.ts';
import { sumOf } from '../../../core/sum.ts';
import { bytesOf, depthOf, maxOf } from './measures.ts';
import type { FileCandidate, SurveyedFile, Partition } from './partitions.ts';
import type { Candidate, CompactionPolicy, Merge, PolicySettings } from './policy.ts';
import { afterMerges } from './projection.ts';

/** A round plans again after its merges land. The default policy needs a handful of passes; this stops a faulty one. */
export const MAX_PASSES = 32;

const POLICY_FIX = 'mend the module that compaction.policy names, or remove that option';

export interface PlannedTask {
  partition: Partition;
  files: readonly SurveyedFile[];
  sizeBytes: number;
  reason: string;
  /** Values of the first sort key at which a new file must start. */
  cuts: readonly Scalar[];
}

export interface Preview {
  /** The tasks of later passes work on files that do not exist yet, so they are estimates. */
  tasks: { partition: Partition; pass: number; reason: string; fileCount: number; sizeBytes: number }[];
  after: Shape;
}

export interface Shape {
  fileCount: number;
  /** That of the deepest partition. */
  depth: number;
}

/** One pass's tasks, which share no file. The deepest partitions come first, in case a cap ends the round early. */
export function planTasks(
  partitions: readonly Partition[],
  policy: CompactionPolicy,
  settings: PolicySettings,
): PlannedTask[] {
  return partitions
    .map((partition) => ({ partition, merges: mergesOf(partition.candidates, policy, settings) }))
    .filter(({ merges }) => merges.length > 0)
    .map((planned) => ({ ...planned, depth: depthOf(planned.partition.candidates) }))
    .sort((a, b) => b.depth - a.depth)
    .flatMap(({ partition, merges }) =>
      merges.map(({ candidates, reason, cuts = [] }) => ({
        partition,
        files: (candidates as readonly FileCandidate[]).flatMap((candidate) => candidate.files),
        sizeBytes: bytesOf(candidates),
        reason,
        cuts: cuts.map((cut) => partition.values[cut]).filter((value) => value !== undefined),
      })),
    );
}

/** A whole round, from metadata alone. `mayStart` stands for its byte cap. */
export function previewRound(
  partitions: readonly Partition[],
  policy: CompactionPolicy,
  settings: PolicySettings,
  mayStart: (sizeBytes: number) => boolean = () => true,
): Preview {
  const tasks: Preview['tasks'] = [];
  const states = partitions
    .map((partition) => ({ partition, depth: depthOf(partition.candidates) }))
    .sort((a, b) => b.depth - a.depth)
    .map(({ partition }) => ({ partition, candidates: partition.candidates as readonly Candidate[] }));
  let runCount = 0;
  for (let pass = 1, unsettled = states; pass <= MAX_PASSES && unsettled.length > 0; pass++) {
    unsettled = unsettled.filter((state) => {
      const merges = mergesOf(state.candidates, policy, settings).filter((merge) =>
        mayStart(bytesOf(merge.candidates)),
      );
      for (const { candidates, reason } of merges) {
        const fileCount = sumOf(candidates, (candidate) => candidate.fileCount);
        tasks.push({ partition: state.partition, pass, reason, fileCount, sizeBytes: bytesOf(candidates) });
      }
      state.candidates = afterMerges(state.candidates, merges, settings.fileBytes, () => `planned ${runCount++}`);
      return merges.length > 0;
    });
  }
  return { tasks, after: shapeOf(states) };
}

export function shapeOf(partitions: readonly { candidates: readonly Candidate[] }[]): Shape {
  return {
    fileCount: sumOf(partitions, ({ candidates }) => sumOf(candidates, (candidate) => candidate.fileCount)),
    depth: Math.max(
      maxOf(partitions, ({ candidates }) => depthOf(candidates)),
      0,
    ),
  };
}

/** A user's policy is held to its contract, because a file in two merges would be doubled rows or wasted work. */
export function mergesOf(
  candidates: readonly Candidate[],
  policy: CompactionPolicy,
  settings: PolicySettings,
): Merge[] {
  const unclaimed = new Set(candidates);
  let merges: Merge[];
  try {
    merges = policy([...candidates], settings);
  } catch (cause) {
    throw new VarveError('internal', `the compaction policy failed: ${messageOf(cause)}`, { fix: POLICY_FIX, cause });
  }
  const isSound = (merge: Merge | undefined): boolean =>
    Array.isArray(merge?.candidates) && merge.candidates.every((candidate) => unclaimed.delete(candidate));
  if (!Array.isArray(merges) || !merges.every(isSound)) {
    const message =
      'the compaction policy must return a list of merges that name its own candidates, each at most once';
    throw new VarveError('config', message, { fix: POLICY_FIX });
  }
  return merges.filter((merge) => merge.candidates.length > 0);
}
