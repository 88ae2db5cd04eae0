import { bytesOf, depthOf, maxOf, sumOf } from '../../connectors/compaction/plan/measures.ts';
import type { Candidate, Merge, PolicySettings } from '../../connectors/compaction/plan/policy.ts';
import { tieredPolicy } from '../../connectors/compaction/plan/tiered-policy.ts';
import { DAY_MS, HOUR_MS, MiB, MINUTE_MS } from '../../core/units.ts';

// A model of a table for the planner alone. Keys are minutes, and a file is its bytes in each minute.

const DAY = DAY_MS / MINUTE_MS;
const WRITERS = 4;
const LATE_SHARE = 0.01;
const LATEST_MINUTES = 6 * 60;
const ROUND_MINUTES = 15;
const BACKFILL_SHARE = 0.02;
const MAX_PASSES = 32;

export const SETTINGS: PolicySettings = {
  nowMs: 0,
  sorted: true,
  full: false,
  fileBytes: 256 * MiB,
  maxDepth: 8,
  quietAfterMs: HOUR_MS,
  maxTaskBytes: 16 * 256 * MiB,
  maxTaskFiles: 1000,
};

/** Bytes spread evenly from `low` to `high`. */
interface Piece {
  low: number;
  high: number;
  sizeBytes: number;
}

export interface ModelFile extends Candidate {
  pieces: Piece[];
}

let runCount = 0;

export function modelFile(low: number, high: number, sizeBytes: number, more: Partial<ModelFile> = {}): ModelFile {
  const pieces = [{ low, high, sizeBytes }];
  const run = `run ${runCount++}`;
  return { low, high, sizeBytes, pieces, run, fileCount: 1, changedMs: 0, flaw: undefined, deletedBytes: 0, ...more };
}

/** Plans and applies merges until the policy wants no more, as a round does. */
export function runRound(files: ModelFile[], settings: PolicySettings) {
  const merges: Merge[] = [];
  for (let passes = 0; passes < MAX_PASSES; passes++) {
    const planned = tieredPolicy(files, settings);
    if (planned.length === 0) return { files, merges, passes, bytes: sumOf(merges, (m) => bytesOf(m.candidates)) };
    const inputs = new Set(planned.flatMap((merge) => merge.candidates));
    if (inputs.size !== sumOf(planned, (merge) => merge.candidates.length)) throw new Error('a file is in two merges');
    files = [...files.filter((file) => !inputs.has(file)), ...planned.flatMap((merge) => outputsOf(merge, settings))];
    merges.push(...planned);
  }
  throw new Error('the policy never finishes');
}

function outputsOf({ candidates, cuts = [] }: Merge, { fileBytes }: PolicySettings): ModelFile[] {
  const shared = { run: `run ${runCount++}`, changedMs: maxOf(candidates, (file) => file.changedMs) };
  const inputs = (candidates as ModelFile[]).flatMap((file) => file.pieces);
  const outputs: Piece[][] = [[]];
  let room = fileBytes;
  const roll = () => {
    outputs.push([]);
    room = fileBytes;
  };
  for (let { low, high, sizeBytes } of flatten(inputs, cuts)) {
    const previous = outputs.at(-1)!.at(-1);
    if (previous && cuts.some((cut) => previous.low < cut && cut <= low)) roll();
    while (sizeBytes > room + 1) {
      const middle = low + ((high - low) * room) / sizeBytes;
      if (room > 1) outputs.at(-1)!.push({ low, high: middle, sizeBytes: room });
      [low, sizeBytes] = [middle, sizeBytes - room];
      roll();
    }
    outputs.at(-1)!.push({ low, high, sizeBytes });
    room = Math.max(room - sizeBytes, 0);
  }
  return outputs.map((pieces) => modelFile(pieces[0].low, pieces.at(-1)!.high, bytesOf(pieces), { ...shared, pieces }));
}

/** The same bytes as pieces that do not overlap, in order. */
function flatten(pieces: Piece[], cuts: readonly number[]): Piece[] {
  const steps = new Map(cuts.map((cut) => [cut, { density: 0, open: 0, point: 0 }]));
  const stepAt = (at: number) => steps.get(at) ?? steps.set(at, { density: 0, open: 0, point: 0 }).get(at)!;
  for (const { low, high, sizeBytes } of pieces) {
    if (low === high) {
      stepAt(low).point += sizeBytes;
      continue;
    }
    stepAt(low).density += sizeBytes / (high - low);
    stepAt(low).open++;
    stepAt(high).density -= sizeBytes / (high - low);
    stepAt(high).open--;
  }
  const edges = Float64Array.from(steps.keys()).sort();
  const flat: Piece[] = [];
  let [density, open] = [0, 0];
  edges.forEach((low, index) => {
    const step = steps.get(low)!;
    density += step.density;
    open += step.open;
    if (step.point > 0) flat.push({ low, high: low, sizeBytes: step.point });
    if (open > 0) flat.push({ low, high: edges[index + 1], sizeBytes: density * (edges[index + 1] - low) });
  });
  return flat;
}

export interface Stream {
  days: number;
  /** What one writer commits each minute. */
  commitBytes: number;
  partitioned: boolean;
  /** Whether the sink writes rows over an hour late to files of their own. */
  lateApart: boolean;
  /** Each week, 2% of a week's rows, scattered over all time so far. */
  backfill: boolean;
}

/** One-minute commits from four writers, 1% of rows up to six hours late, and a round every 15 minutes. */
export function simulateStream({ days, commitBytes, partitioned, lateApart, backfill }: Stream) {
  const partitions = new Map<number, ModelFile[]>();
  let [written, rewritten, depthAfterRound] = [0, 0, 0];

  function commit(minute: number, pieces: Piece[]) {
    const parts = pieces.flatMap((piece) => (partitioned ? byDay(piece) : [piece])).filter((part) => part.low >= 0);
    for (const [day, own] of Map.groupBy(parts, (part) => (partitioned ? Math.floor(part.low / DAY) : 0))) {
      const more = { pieces: own, changedMs: minute * MINUTE_MS };
      if (!partitions.has(day)) partitions.set(day, []);
      partitions.get(day)!.push(modelFile(own[0].low, own.at(-1)!.high, bytesOf(own), more));
      written += bytesOf(own);
    }
  }

  for (let minute = 1; minute <= days * DAY; minute++) {
    const late = (from: number, to: number) => ({
      low: Math.max(minute - from, 0),
      high: Math.max(minute - to, 0),
      sizeBytes: minute > to ? (commitBytes * LATE_SHARE * (from - to)) / LATEST_MINUTES : 0,
    });
    const far = [late(LATEST_MINUTES, 60)].filter((piece) => piece.sizeBytes > 0);
    const near = [late(60, 0), { low: minute - 1, high: minute, sizeBytes: commitBytes * (1 - LATE_SHARE) }];
    for (let writer = 0; writer < WRITERS; writer++) {
      for (const pieces of lateApart ? [far, near] : [[...far, ...near]]) commit(minute, pieces);
    }
    if (backfill && minute % (7 * DAY) === 0) {
      commit(minute, [{ low: 0, high: minute, sizeBytes: 7 * DAY * WRITERS * commitBytes * BACKFILL_SHARE }]);
    }
    if (minute % ROUND_MINUTES !== 0) continue;
    for (const [day, files] of partitions) {
      const round = runRound(files, { ...SETTINGS, nowMs: minute * MINUTE_MS });
      partitions.set(day, round.files);
      rewritten += round.bytes;
      depthAfterRound = Math.max(depthAfterRound, depthOf(round.files));
    }
  }
  const all = [...partitions.values()].flat();
  const closed = all.filter((file) => file.low < (days - (partitioned ? 1 : 2)) * DAY);
  return { rewritesPerByte: rewritten / written, depthAfterRound, closedDepth: depthOf(closed), fileCount: all.length };
}

function byDay({ low, high, sizeBytes }: Piece): Piece[] {
  const parts: Piece[] = [];
  for (let from = low; from < high;) {
    const to = Math.min(high, (Math.floor(from / DAY) + 1) * DAY);
    parts.push({ low: from, high: to, sizeBytes: (sizeBytes * (to - from)) / (high - low) });
    from = to;
  }
  return parts;
}
