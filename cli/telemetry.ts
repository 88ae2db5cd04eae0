import type { PipelineEvent } from '../core/pipeline/events.ts';
import type { Pipeline } from '../core/pipeline/pipeline.ts';
import type { Session } from './session.ts';
import { addressOf, otlpOf, type HttpFlags } from './telemetry/settings.ts';

/**
 * Gives `run` a session whose events also become metrics and traces, and flushes them afterwards. `ingest` is for a
 * command that reads a source, which may also serve HTTP. OpenTelemetry is loaded only when something asks for it.
 */
export async function withTelemetry<T>(
  session: Session,
  pipeline: Pipeline,
  run: (session: Session) => Promise<T>,
  ingest?: HttpFlags,
): Promise<T> {
  const address = ingest && addressOf(ingest, pipeline.http, process.env);
  const otlp = otlpOf(process.env);
  if (!address && !otlp.metrics && !otlp.traces) return run(session);

  const { startTelemetry } = await import('./telemetry/start.ts');
  const telemetry = await startTelemetry(session, pipeline, { address, otlp, ingests: ingest !== undefined });
  const emit = (event: PipelineEvent): void => {
    session.emit(event);
    telemetry.hear(event);
  };
  try {
    return await run({ ...session, emit });
  } finally {
    await telemetry.close();
  }
}
