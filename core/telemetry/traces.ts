import { ROOT_CONTEXT, SpanStatusCode, trace, type Attributes, type Span, type Tracer } from '@opentelemetry/api';
import type { PipelineEvent } from '../pipeline/events.ts';

/** Something that happened on the way to a commit, or in a round. */
type Note = readonly [name: string, attributes: Attributes, atMs: number];

/** As many as a span keeps. */
const MOST_NOTES = 128;

/** Makes a trace of each commit, each round of compaction and each failure, once it is over. */
export function recordTraces(tracer: Tracer, pipelineName: string, now: () => number): (event: PipelineEvent) => void {
  const commitNotes: Note[] = [];
  const roundNotes: Note[] = [];

  function start(name: string, startTime: number, attributes: Attributes = {}, parent?: Span): Span {
    const context = parent ? trace.setSpan(ROOT_CONTEXT, parent) : ROOT_CONTEXT;
    return tracer.startSpan(name, { startTime, attributes: { pipeline: pipelineName, ...attributes } }, context);
  }

  function end(span: Span, endMs: number, notes: Note[], failure?: string): void {
    for (const note of notes.splice(0)) span.addEvent(...note);
    if (failure !== undefined) span.setStatus({ code: SpanStatusCode.ERROR, message: failure });
    span.end(endMs);
  }

  function note(notes: Note[], { type, ...attributes }: { type: string } & Attributes): void {
    if (notes.length < MOST_NOTES) notes.push([type, attributes, now()]);
  }

  return (event) => {
    const nowMs = now();
    switch (event.type) {
      case 'fileWritten':
      case 'commitContested':
        return note(commitNotes, event);
      case 'filesCompacted':
        return note(roundNotes, event);
      case 'epochsCommitted': {
        const { rowCount, rejectCount, sealMs, durationMs } = event;
        const sealedMs = nowMs - durationMs;
        const commit = start('commit', sealedMs - sealMs, { rowCount, rejectCount });
        start('seal', sealedMs - sealMs, {}, commit).end(sealedMs);
        start('publish', sealedMs, {}, commit).end(nowMs);
        return end(commit, nowMs, commitNotes);
      }
      case 'roundEnded': {
        const { type: _type, durationMs, ...figures } = event;
        const failure = figures.failureCount > 0 ? 'some merges failed' : undefined;
        return end(start('compact', nowMs - durationMs, figures), nowMs, roundNotes, failure);
      }
      case 'attemptFailed':
        return end(start('retry', nowMs, { action: event.action }), nowMs, [], event.cause);
      case 'lanesRewound':
        return end(start('rewind', nowMs), nowMs, commitNotes, event.cause);
    }
  };
}
