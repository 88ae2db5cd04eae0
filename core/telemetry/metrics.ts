import type { Attributes, Meter } from '@opentelemetry/api';
import type { PipelineEvent, RoundFigures, SplitLag } from '../pipeline/events.ts';
import { SECOND_MS } from '../units.ts';
import type { Health } from './health.ts';

export interface MetricsOptions {
  pipelineName: string;
  now(): number;
  residentBytes(): number;
  memoryLimitBytes: number;
  /** Only a process that ingests has one. */
  health: Health | undefined;
}

type Listener = (event: PipelineEvent) => void;
type Reading = readonly [value: number, attributes?: Attributes];

const DURATION_BUCKETS = [0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300];

/** Declares every metric, and returns what keeps them up to date. Lanes send their events here, so all threads count. */
export function recordMetrics(meter: Meter, options: MetricsOptions): Listener {
  const make = new Instruments(meter, options.pipelineName);
  make.gauge('memory.resident.bytes', 'Resident memory, all threads together.', () => [[options.residentBytes()]]);
  make.gauge('memory.limit.bytes', 'The memory budget.', () => [[options.memoryLimitBytes]]);
  const { health, now } = options;
  const listeners = [compactionMetrics(make), ...(health ? [flowMetrics(make), lagMetrics(make, health, now)] : [])];
  return (event) => listeners.forEach((listener) => listener(event));
}

function flowMetrics(make: Instruments): Listener {
  const reasons = (...values: string[]): Attributes[] => values.map((reason) => ({ reason }));
  const records = make.counter('records.read', 'Records read, those read again after a rewind included.');
  const readBytes = make.counter('read.bytes', 'Bytes of record values read, after decompression.');
  const dropped = make.counter('records.dropped', 'Records left out on purpose.', reasons('filtered', 'tombstone'));
  const setAside = make.counter('rows.set_aside', 'Rows with a value in _rest.');
  const rows = make.counter('rows.committed', 'Rows committed.');
  const rejects = make.counter('rejects.committed', 'Records committed to the rejects table.');
  const files = make.counter(
    'files.written',
    'Files, by what ended them.',
    reasons('size', 'commit', 'memory', 'schema'),
  );
  const writtenBytes = make.counter('written.bytes', 'Bytes of data files written by ingest.');
  const conflicts = make.counter('commit.conflicts', 'Attempts to commit that lost to another writer.');
  const rewinds = make.counter('rewinds', 'Times that uncommitted work was dropped, to be read again.');
  const retries = make.counter('retries', 'Steps that failed and were tried again.');
  const sealTime = make.histogram('seal.duration.seconds', 'Time to finish and upload the files of a commit.');
  const commitTime = make.histogram('commit.duration.seconds', 'Time to commit, with conflicts and retries.');
  return (event) => {
    switch (event.type) {
      case 'recordsRead':
        records(event.count);
        return readBytes(event.bytes);
      case 'recordsDropped':
        return dropped(event.count, { reason: event.reason });
      case 'valuesSetAside':
        return setAside(event.rowCount);
      case 'fileWritten':
        files(1, { reason: event.reason });
        return writtenBytes(event.sizeBytes);
      case 'epochsCommitted':
        rows(event.rowCount);
        rejects(event.rejectCount);
        sealTime(event.sealMs / SECOND_MS);
        return commitTime(event.durationMs / SECOND_MS);
      case 'commitContested':
        return conflicts(1);
      case 'lanesRewound':
        return rewinds(1);
      case 'attemptFailed':
        return retries(1);
    }
  };
}

function lagMetrics(make: Instruments, health: Health, now: () => number): Listener {
  let splits: readonly SplitLag[] = [];
  let measuredMs = now();
  let committedMs = now();
  let watermarkMs: number | undefined;
  const reachable = (value: (lag: SplitLag, end: number) => number): Reading[] =>
    splits.flatMap((lag): Reading[] => (lag.end === undefined ? [] : [[value(lag, lag.end), { split: lag.id }]]));

  make.gauge('lag.records', "Offsets between the table's position and the partition's end.", () =>
    reachable(({ next }, end) => Math.max(end - next, 0)),
  );
  make.gauge('lag.seconds', 'The longest that a record which is not yet stored can have waited.', () =>
    reachable(({ next, lagMs }, end) => (next < end ? (lagMs + now() - measuredMs) / SECOND_MS : 0)),
  );
  make.gauge('splits.assigned', "Partitions in this replica's share.", () => [[splits.length]]);
  make.gauge('splits.unreachable', 'Those of them that have no leader, or whose leader does not answer.', () => [
    [splits.filter(({ end }) => end === undefined).length],
  ]);
  make.gauge('commit.age.seconds', 'Time since the last commit, or the start.', () => [
    [(now() - committedMs) / SECOND_MS],
  ]);
  make.gauge('watermark.timestamp.seconds', "The table's watermark, as this replica last saw it.", () =>
    watermarkMs === undefined ? [] : [[watermarkMs / SECOND_MS]],
  );
  make.gauge('healthy', '1 while /healthz passes.', () => [[Number(health.problems().length === 0)]]);
  return (event) => {
    if (event.type === 'backlogMeasured') [splits, measuredMs] = [event.splits, now()];
    if (event.type === 'epochsCommitted') committedMs = now();
    if (event.type === 'watermarkSeen') watermarkMs = event.watermarkMs;
  };
}

function compactionMetrics(make: Instruments): Listener {
  const rounds = new Map<string, RoundFigures>();
  const byTable = (figure: keyof RoundFigures) => (): Reading[] =>
    Array.from(rounds, ([table, figures]) => [figures[figure], { table }]);
  make.gauge('compaction.debt.bytes', 'What the last round left to rewrite.', byTable('debtBytes'));
  make.gauge('compaction.depth', 'The most files that share one sort key, after the last round.', byTable('depth'));
  make.gauge('compaction.files', 'Data files after the last round.', byTable('fileCount'));
  const ended = make.counter('compaction.rounds', 'Rounds of compaction.');
  const rewritten = make.counter('compaction.rewritten.bytes', 'Bytes of files that compaction replaced.');
  const conflicts = make.counter('compaction.conflicts', 'Merges dropped because their files changed.');
  const failures = make.counter('compaction.failures', 'Merges that failed.');
  return (event) => {
    if (event.type === 'filesCompacted') rewritten(event.bytesIn);
    if (event.type !== 'roundEnded') return;
    rounds.set(event.table, event);
    ended(1);
    conflicts(event.conflictCount);
    failures(event.failureCount);
  };
}

/** Names end in their unit, so they come out the same on /metrics and through a collector. */
class Instruments {
  private readonly meter: Meter;
  private readonly common: Attributes;

  constructor(meter: Meter, pipeline: string) {
    this.meter = meter;
    this.common = { pipeline };
  }

  /** Each of `series` starts at zero, or Prometheus would miss its first rise. */
  counter(name: string, description: string, series: Attributes[] = [{}]): (by: number, labels?: Attributes) => void {
    const counter = this.meter.createCounter(`varve.${name}`, { description, unit: unitOf(name) });
    const add = (by: number, labels?: Attributes): void => counter.add(by, { ...this.common, ...labels });
    for (const labels of series) add(0, labels);
    return add;
  }

  histogram(name: string, description: string): (seconds: number) => void {
    const advice = { explicitBucketBoundaries: DURATION_BUCKETS };
    const histogram = this.meter.createHistogram(`varve.${name}`, { description, unit: unitOf(name), advice });
    return (seconds) => histogram.record(seconds, this.common);
  }

  gauge(name: string, description: string, read: () => readonly Reading[]): void {
    this.meter.createObservableGauge(`varve.${name}`, { description, unit: unitOf(name) }).addCallback((result) => {
      for (const [value, labels] of read()) result.observe(value, { ...this.common, ...labels });
    });
  }
}

function unitOf(name: string): string {
  if (name.endsWith('.seconds')) return 's';
  return name.endsWith('.bytes') ? 'By' : '';
}
