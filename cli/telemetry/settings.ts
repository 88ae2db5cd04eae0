import { HIGHEST_PORT } from '../../core/config/http.ts';
import type { Environment } from '../../core/config/variables.ts';
import { VarveError } from '../../core/errors.ts';
import type { HttpSettings } from '../../core/pipeline/pipeline.ts';

export interface HttpFlags {
  httpPort?: string;
  httpHost?: string;
}

export interface Address {
  host: string;
  port: number;
}

export type Protocol = 'http/protobuf' | 'http/json';

/** What is exported, and how. The exporters read the other `OTEL_EXPORTER_OTLP_*` variables themselves. */
export interface OtlpSettings {
  metrics: Protocol | undefined;
  traces: Protocol | undefined;
}

type Signal = 'METRICS' | 'TRACES';

const LOOPBACK = '127.0.0.1';
const PROMETHEUS_PORT = '9464';
const EXPORTERS = { METRICS: ['otlp', 'prometheus', 'none'], TRACES: ['otlp', 'none'] };

/** Where to serve, if anywhere. A variable that is set but empty counts as unset. */
export function addressOf(flags: HttpFlags, file: HttpSettings, env: Environment): Address | undefined {
  const standardPort = exportersOf('METRICS', env).includes('prometheus')
    ? env.OTEL_EXPORTER_PROMETHEUS_PORT || PROMETHEUS_PORT
    : undefined;
  const port = (flags.httpPort || file.port?.toString() || standardPort)?.trim();
  if (port === undefined) return undefined;
  if (!/^\d+$/.test(port) || Number(port) > HIGHEST_PORT) {
    throw new VarveError('config', `the HTTP port "${port}" is not a number from 0 to ${HIGHEST_PORT}`, {
      fix: 'correct --http-port, VARVE_HTTP_PORT or OTEL_EXPORTER_PROMETHEUS_PORT',
    });
  }
  return { port: Number(port), host: flags.httpHost || file.host || env.OTEL_EXPORTER_PROMETHEUS_HOST || LOOPBACK };
}

export function otlpOf(env: Environment): OtlpSettings {
  return { metrics: protocolOf('METRICS', env), traces: protocolOf('TRACES', env) };
}

/** A number of at least 0, or undefined if the variable is not set. */
export function numberOf(name: string, env: Environment): number | undefined {
  if (!env[name]?.trim()) return undefined;
  if (Number(env[name]) >= 0) return Number(env[name]);
  throw new VarveError('config', `${name} is not a number`, { fix: 'give a number with no unit, or unset it' });
}

function protocolOf(signal: Signal, env: Environment): Protocol | undefined {
  if (!exportersOf(signal, env).includes('otlp')) return undefined;
  // Given an address that it cannot parse, an exporter would quietly use its default one.
  const endpoint = otlpVariable(signal, 'ENDPOINT', env);
  if (endpoint && !/^https?:$/.test(URL.parse(env[endpoint]!)?.protocol ?? '')) {
    const fix = 'write it in full, such as http://collector:4318';
    throw new VarveError('config', `${endpoint} is not an http or https URL`, { fix });
  }
  const variable = otlpVariable(signal, 'PROTOCOL', env);
  const protocol = variable ? env[variable]!.trim().toLowerCase() : 'http/protobuf';
  if (protocol === 'http/protobuf' || protocol === 'http/json') return protocol;
  throw new VarveError('config', `${variable} is "${protocol}", and varve exports only over HTTP`, {
    fix: "set it to http/protobuf, and use the collector's HTTP port, which is usually 4318",
  });
}

/** Unlike OpenTelemetry's own default, nothing is exported until an exporter or an endpoint is named. */
function exportersOf(signal: Signal, env: Environment): string[] {
  if (env.OTEL_SDK_DISABLED?.trim().toLowerCase() === 'true') return [];
  const variable = `OTEL_${signal}_EXPORTER`;
  const named: string[] = env[variable]?.toLowerCase().match(/[^\s,]+/g) ?? [];
  if (named.length === 0) return otlpVariable(signal, 'ENDPOINT', env) ? ['otlp'] : [];
  const unknown = named.find((name) => !EXPORTERS[signal].includes(name));
  if (unknown === undefined) return named;
  const fix = `use one of ${EXPORTERS[signal].join(', ')}`;
  throw new VarveError('config', `${variable} names "${unknown}", which varve does not have`, { fix });
}

/** The name of the variable that counts: the signal's own, or else the common one. */
function otlpVariable(signal: Signal, setting: string, env: Environment): string | undefined {
  return [`OTEL_EXPORTER_OTLP_${signal}_${setting}`, `OTEL_EXPORTER_OTLP_${setting}`].find((name) => env[name]?.trim());
}
