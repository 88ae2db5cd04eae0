import { PrometheusSerializer } from '@opentelemetry/exporter-prometheus';
import {
  AggregationTemporality,
  InstrumentType,
  MetricReader,
  PeriodicExportingMetricReader,
} from '@opentelemetry/sdk-metrics';
import { BatchSpanProcessor, TraceIdRatioBasedSampler, type TracerProviderOptions } from '@opentelemetry/sdk-trace';
import { numberOf, type Protocol } from './settings.ts';

/** Lag has a series for each partition, and the SDK's own limit is 2,000. */
const MOST_SERIES = 100_000;

/** Collects when Prometheus asks. */
export class PageReader extends MetricReader {
  constructor() {
    super({
      aggregationTemporalitySelector: forgettingGauges(() => AggregationTemporality.CUMULATIVE),
      cardinalitySelector: () => MOST_SERIES,
    });
  }

  async render(): Promise<string> {
    const [appendTimestamp, withoutTargetInfo, withoutScopeInfo] = [false, false, true];
    const serializer = new PrometheusSerializer('', appendTimestamp, undefined, withoutTargetInfo, withoutScopeInfo);
    return serializer.serialize((await this.collect()).resourceMetrics);
  }

  protected async onForceFlush(): Promise<void> {}

  protected async onShutdown(): Promise<void> {}
}

export async function otlpMetricReader(protocol: Protocol): Promise<MetricReader> {
  const { OTLPMetricExporter } = await (protocol === 'http/json'
    ? import('@opentelemetry/exporter-metrics-otlp-http')
    : import('@opentelemetry/exporter-metrics-otlp-proto'));
  const exporter = new OTLPMetricExporter();
  exporter.selectAggregationTemporality = forgettingGauges(exporter.selectAggregationTemporality.bind(exporter));
  const exportIntervalMillis = numberOf('OTEL_METRIC_EXPORT_INTERVAL', process.env);
  return new PeriodicExportingMetricReader({
    exporter,
    cardinalityLimits: { default: MOST_SERIES },
    ...(exportIntervalMillis && { exportIntervalMillis }),
  });
}

export async function otlpTracing(protocol: Protocol): Promise<TracerProviderOptions> {
  const { OTLPTraceExporter } = await (protocol === 'http/json'
    ? import('@opentelemetry/exporter-trace-otlp-http')
    : import('@opentelemetry/exporter-trace-otlp-proto'));
  const scheduledDelayMillis = numberOf('OTEL_BSP_SCHEDULE_DELAY', process.env);
  return {
    sampler: new TraceIdRatioBasedSampler(sampledShare()),
    spanProcessors: [new BatchSpanProcessor({ exporter: new OTLPTraceExporter(), scheduledDelayMillis })],
  };
}

/** Every trace starts here, so each standard sampler, parent-based or not, comes down to a share. */
function sampledShare(): number {
  const sampler = process.env.OTEL_TRACES_SAMPLER?.trim().toLowerCase() ?? '';
  if (sampler.endsWith('traceidratio')) return numberOf('OTEL_TRACES_SAMPLER_ARG', process.env) ?? 1;
  return sampler.endsWith('always_off') ? 0 : 1;
}

type Selector = (type: InstrumentType) => AggregationTemporality;

/** A cumulative gauge repeats a series for ever, such as the lag of a partition that another replica now reads. */
function forgettingGauges(otherwise: Selector): Selector {
  return (type) => (type === InstrumentType.OBSERVABLE_GAUGE ? AggregationTemporality.DELTA : otherwise(type));
}
