import { bytesOf, depthOf } from '../../connectors/compaction/plan/measures.ts';
import { MAX_PASSES, mergesOf } from '../../connectors/compaction/plan/planner.ts';
import type { Merge, PolicySettings } from '../../connectors/compaction/plan/policy.ts';
import { afterMerges, type Piece, type Projected } from '../../connectors/compaction/plan/projection.ts';
import { tieredPolicy } from '../../connectors/compaction/plan/tiered-policy.ts';
import type { SurveyedFile } from '../../connectors/compaction/plan/partitions.ts';
import type { Field } from '../../core/columns/types.ts';
import type { Scalar } from '../../core/columns/values.ts';
import { sumOf } from '../../core/sum.ts';
import { encodeBound } from '../../core/table/bounds.ts';
import type { ColumnMetrics, DataFile, SortKey, TableLayout } from '../../core/table/layout.ts';
import { DAY_MS, HOUR_MS, MiB, MINUTE_MS } from '../../core/units.ts';

// A model of a table for the planner alone. Keys are minutes, and a file is where its bytes lie.

const DAY = DAY_MS / MINUTE_MS;
const WRITERS = 4;
const LATE_SHARE = 0.01;
const LATEST_MINUTES = 6 * 60;
const ROUND_MINUTES = 15;
const BACKFILL_SHARE = 0.02;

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

let runCount = 0;
const newRun = () => `run ${runCount++}`;

export function modelFile(low: number, high: number, sizeBytes: number, more: Partial<Projected> = {}): Projected {
  return { low, high, sizeBytes, run: newRun(), fileCount: 1, changedMs: 0, flaw: undefined, deletedBytes: 0, ...more };
}

/** Plans and applies merges until the policy wants no more, as a round does. */
export function runRound(files: Projected[], settings: PolicySettings) {
  const merges: Merge[] = [];
  for (let pass = 0; pass < MAX_PASSES; pass++) {
    const planned = mergesOf(files, tieredPolicy, settings);
    if (planned.length === 0) return { files, merges, bytes: sumOf(merges, (merge) => bytesOf(merge.candidates)) };
    files = afterMerges(files, planned, settings.fileBytes, newRun);
    merges.push(...planned);
  }
  throw new Error('the policy never finishes');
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
  const partitions = new Map<number, Projected[]>();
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

const TS = { name: 'ts', id: 1, type: { kind: 'timestamp' }, required: false } as const;
export const ascending = (sourceId: number): SortKey => ({
  sourceId,
  transform: { kind: 'identity' },
  descending: false,
  nullsFirst: true,
});

export function layoutWith(fields: Field[] = [TS], keys = [ascending(1)]): TableLayout {
  return { tableUuid: '', dataLocation: '', schemaId: 0, fields, spec: { id: 0, fields: [] }, order: { id: 1, keys } };
}

/** A sorted file as a manifest lists it, with the lower and upper bound of each of the layout's columns. */
export function listedFile(
  { fields }: TableLayout,
  bounds: ([Scalar, Scalar] | ColumnMetrics)[],
  file: Partial<DataFile> = {},
  more: Partial<SurveyedFile> = {},
): SurveyedFile {
  const metrics = new Map(
    bounds.map((own, index) => {
      if (!Array.isArray(own)) return [fields[index].id!, own];
      const [lower, upper] = own.map((value) => encodeBound(value, fields[index].type));
      return [fields[index].id!, { lower, upper, nullCount: 0 }];
    }),
  );
  const place = { content: 'data', location: newRun(), format: 'PARQUET', specId: 0, partition: [] } as const;
  const size = { rowCount: 1000, sizeBytes: SETTINGS.fileBytes };
  const rest = { deletes: [], changedMs: 0, run: undefined, isUnsorted: false, ...more };
  return { file: { ...place, ...size, metrics, sortOrderId: 1, ...file }, ...rest };
}
