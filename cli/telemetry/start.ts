import { createRequire } from 'node:module';
import { diag, DiagLogLevel } from '@opentelemetry/api';
import { defaultResource, detectResources, envDetector, resourceFromAttributes } from '@opentelemetry/resources';
import { MeterProvider, type MetricReader } from '@opentelemetry/sdk-metrics';
import { TracerProvider } from '@opentelemetry/sdk-trace';
import { pause } from '../../core/alarm.ts';
import { messageOf } from '../../core/errors.ts';
import type { PipelineEvent } from '../../core/pipeline/events.ts';
import type { Pipeline } from '../../core/pipeline/pipeline.ts';
import { Health } from '../../core/telemetry/health.ts';
import { recordMetrics } from '../../core/telemetry/metrics.ts';
import { recordTraces } from '../../core/telemetry/traces.ts';
import { SECOND_MS } from '../../core/units.ts';
import type { Session } from '../session.ts';
import { otlpMetricReader, otlpTracing, PageReader } from './exporters.ts';
import { serve } from './server.ts';
import type { Address, OtlpSettings } from './settings.ts';

export interface Telemetry {
  hear(event: PipelineEvent): void;
  /** Flushes. It never rejects. */
  close(): Promise<void>;
}

/** A collector that is down must not hold up a stop. */
const FLUSH_MS = 5 * SECOND_MS;

export async function startTelemetry(
  { runtime, emit }: Session,
  pipeline: Pipeline,
  { address, otlp, ingests }: { address: Address | undefined; otlp: OtlpSettings; ingests: boolean },
): Promise<Telemetry> {
  const now = (): number => runtime.now();
  const warn = (cause: string): void => emit({ type: 'noted', level: 'warn', message: `telemetry: ${cause}` });
  const ignore = (): void => {};
  const error = (message: string): void => warn(gistOf(message));
  diag.setLogger({ error, warn: ignore, info: ignore, debug: ignore, verbose: ignore }, DiagLogLevel.ERROR);

  const { version } = createRequire(import.meta.url)('varve/package.json');
  const identity = { 'service.name': 'varve', 'service.version': version, 'service.instance.id': runtime.uuid() };
  const resource = defaultResource()
    .merge(resourceFromAttributes(identity))
    .merge(detectResources({ detectors: [envDetector] }));
  const health = new Health(now, pipeline.http.stallAfterMs);
  const listeners = [(event: PipelineEvent): void => health.hear(event)];
  const parts: { shutdown(): Promise<void> }[] = [];

  // A provider for each reader: a shared one keeps every reading until all of its readers have taken it.
  function measureFor(reader: MetricReader): void {
    const provider = new MeterProvider({ resource, readers: [reader] });
    const listener = recordMetrics(provider.getMeter('varve'), {
      pipelineName: pipeline.name,
      now,
      residentBytes: process.memoryUsage.rss,
      memoryLimitBytes: pipeline.limits.memoryBytes,
      health: ingests ? health : undefined,
    });
    listeners.push(listener);
    parts.push(provider);
  }

  if (otlp.metrics) measureFor(await otlpMetricReader(otlp.metrics));
  if (otlp.traces) {
    const provider = new TracerProvider({ resource, ...(await otlpTracing(otlp.traces)) });
    listeners.push(recordTraces(provider.getTracer('varve'), pipeline.name, now));
    parts.push(provider);
  }
  if (address) {
    const page = new PageReader();
    measureFor(page);
    const server = await serve(address, health, () => page.render());
    emit({ type: 'noted', level: 'info', message: `serving /metrics, /healthz and /readyz at ${server.url}` });
    parts.push(server);
  }

  return {
    hear: (event) => listeners.forEach((listener) => listener(event)),
    async close() {
      const flushed = new AbortController();
      const flushing = parts.map((part) => part.shutdown().catch((cause: unknown) => warn(messageOf(cause))));
      void Promise.all(flushing).then(() => flushed.abort());
      await pause(runtime, FLUSH_MS, flushed.signal);
      if (!flushed.signal.aborted) warn('the collector did not take the last export in time');
    },
  };
}

/** The SDK logs an error as JSON of all its fields, and those include whatever the collector sent back. */
function gistOf(logged: string): string {
  try {
    const { message, code } = JSON.parse(logged);
    return `an export failed: ${message || code}`;
  } catch {
    return logged;
  }
}
