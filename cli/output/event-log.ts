import type { Logger } from 'pino';
import type { PipelineEvent } from '../../core/pipeline/events.ts';
import { formatBytes, formatCount, SECOND_MS } from '../../core/units.ts';

const QUIET_MS = 10 * SECOND_MS;
const MOST_TOPICS = 100;
const SPLITS_NAMED = 8;

/** A warning that came again too soon to be logged. */
interface Held {
  loggedMs: number;
  latest: PipelineEvent | undefined;
  repeats: number;
}

/** Turns a pipeline's events into log lines. Each kind of warning is logged at most once in ten seconds. */
export class EventLog {
  private readonly log: Logger;
  private readonly now: () => number;
  private readonly held = new Map<string, Held>();

  constructor(log: Logger, now: () => number) {
    this.log = log;
    this.now = now;
  }

  write(event: PipelineEvent): void {
    const level = levelOf(event);
    if (level === 'warn') this.warn(event);
    else if (level && this.log.isLevelEnabled(level)) this.log[level](fieldsOf(event), describe(event));
    // The last of a burst is due even if no more of its kind comes.
    for (const held of this.held.values()) if (this.now() - held.loggedMs >= QUIET_MS) this.release(held);
  }

  /** Logs what is still held back. */
  flush(): void {
    for (const held of this.held.values()) this.release(held);
  }

  private warn(event: PipelineEvent): void {
    const wanted = topicOf(event);
    const topic = this.held.has(wanted) || this.held.size < MOST_TOPICS ? wanted : event.type;
    const held = this.held.get(topic) ?? { loggedMs: -Infinity, latest: undefined, repeats: 0 };
    this.held.set(topic, held);
    held.latest = addUp(held.latest, event);
    held.repeats++;
  }

  private release(held: Held): void {
    const { latest, repeats } = held;
    if (!latest) return;
    const isCounted = latest.type === 'recordsRejected' || latest.type === 'valuesSetAside';
    const suffix = repeats > 1 && !isCounted ? ` (${repeats} like this since the last report)` : '';
    this.log.warn(fieldsOf(latest), describe(latest) + suffix);
    Object.assign(held, { loggedMs: this.now(), latest: undefined, repeats: 0 });
  }
}

function addUp(earlier: PipelineEvent | undefined, event: PipelineEvent): PipelineEvent {
  if (earlier?.type === 'recordsRejected' && event.type === earlier.type) {
    return { ...event, count: earlier.count + event.count };
  }
  if (earlier?.type === 'valuesSetAside' && event.type === earlier.type) {
    return { ...event, rowCount: earlier.rowCount + event.rowCount };
  }
  return event;
}

function topicOf(event: PipelineEvent): string {
  if (event.type === 'attemptFailed') return event.action;
  return event.type === 'noted' ? event.message.replace(/\d+/g, '') : event.type;
}

function levelOf(event: PipelineEvent): 'debug' | 'info' | 'warn' | undefined {
  switch (event.type) {
    case 'recordsRead':
    case 'recordsDropped':
      return undefined;
    case 'backlogMeasured':
    case 'fileWritten':
    case 'commitContested':
    case 'watermarkSeen':
    case 'roundEnded':
      return 'debug';
    case 'epochsCommitted':
      return event.rowCount + event.rejectCount > 0 ? 'info' : 'debug';
    case 'recordsRejected':
    case 'valuesSetAside':
    case 'lanesRewound':
    case 'attemptFailed':
      return 'warn';
    case 'noted':
      return event.level;
    default:
      return 'info';
  }
}

function fieldsOf(event: PipelineEvent): object {
  const { type, ...fields } = event;
  return type === 'noted' ? {} : { event: type, ...fields };
}

function describe(event: PipelineEvent): string {
  switch (event.type) {
    case 'splitsAssigned': {
      const { length } = event.splitIds;
      const more = length > SPLITS_NAMED ? ` and ${length - SPLITS_NAMED} more` : '';
      return length === 0
        ? 'nothing is assigned to read'
        : `reading ${event.splitIds.slice(0, SPLITS_NAMED).join(', ')}${more}`;
    }
    case 'recordsRead':
      return `read ${formatCount(event.count, 'record')}`;
    case 'recordsDropped':
      return `dropped ${formatCount(event.count, 'record')} (${event.reason})`;
    case 'backlogMeasured':
      return `${formatCount(event.offsets, 'offset')} left to read`;
    case 'recordsRejected':
      return `rejected ${formatCount(event.count, 'record')}, such as ${event.example}`;
    case 'valuesSetAside':
      return `kept values of ${formatCount(event.rowCount, 'row')} in _rest; \`varve alter\` can give them a column`;
    case 'fileWritten':
      return `wrote ${event.location}: ${formatCount(event.rowCount, 'row')}, ${formatBytes(event.sizeBytes)}`;
    case 'epochsCommitted': {
      const rejects = event.rejectCount > 0 ? ` and ${formatCount(event.rejectCount, 'reject')}` : '';
      return `committed ${formatCount(event.rowCount, 'row')}${rejects} in ${Math.round(event.durationMs)} ms`;
    }
    case 'commitContested':
      return 'another writer committed first, so the commit is tried again';
    case 'watermarkSeen':
      return `complete up to ${new Date(event.watermarkMs).toISOString()}`;
    case 'roundEnded':
      return `${event.table}: the round left ${formatCount(event.fileCount, 'file')} at depth ${event.depth}`;
    case 'lanesRewound':
      return `reading again from the table's position: ${event.cause}`;
    case 'schemaChanged':
      return `${event.table}: ${event.changes.join('; ')}`;
    case 'attemptFailed':
      return `${event.action} failed and will be tried again: ${event.cause}`;
    case 'filesCompacted': {
      const before = `${formatCount(event.filesIn, 'file')} (${formatBytes(event.bytesIn)})`;
      return `${event.table}: compacted ${before} into ${event.filesOut} (${formatBytes(event.bytesOut)})`;
    }
    case 'noted':
      return event.message;
  }
}
