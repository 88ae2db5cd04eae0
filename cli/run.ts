import { Option, type Command } from 'commander';
import { runPipeline, type RunSummary } from '../core/pipeline/run.ts';
import { describeRun, withProgress } from './output/run-report.ts';
import { action, type Session } from './session.ts';
import { withTelemetry } from './telemetry.ts';
import type { HttpFlags } from './telemetry/settings.ts';

export function define(command: Command): void {
  command
    .argument('<FILE>', 'the pipeline file')
    .option('--until-end', 'stop after the offsets that were last at the start')
    .addOption(new Option('--http-port <port>', 'serve /metrics, /healthz and /readyz').env('VARVE_HTTP_PORT'))
    .addOption(new Option('--http-host <host>', 'where to serve them, 127.0.0.1 by default').env('VARVE_HTTP_HOST'))
    .action(action(run));
}

async function run(
  session: Session,
  file: string,
  { untilEnd, ...http }: { untilEnd?: boolean } & HttpFlags,
): Promise<void> {
  const { runtime, output } = session;
  const pipeline = await session.load(file);
  const signal = session.stopSignal();
  const ingest = (observed: Session): Promise<RunSummary> =>
    withProgress(observed, pipeline.name, (emit) => runPipeline(pipeline, { runtime, emit, signal, untilEnd }));
  const summary = await withTelemetry(session, pipeline, ingest, http);
  output.result(summary, describeRun(summary, file));
}
