import type { Command } from 'commander';
import { runPipeline } from '../core/pipeline/run.ts';
import { describeRun, withProgress } from './output/run-report.ts';
import { action, type Session } from './session.ts';

export function define(command: Command): void {
  command
    .argument('<FILE>', 'the pipeline file')
    .option('--until-end', 'stop after the offsets that were last at the start')
    .action(action(run));
}

async function run(session: Session, file: string, { untilEnd }: { untilEnd?: boolean }): Promise<void> {
  const { runtime, output } = session;
  const pipeline = await session.load(file);
  const signal = session.stopSignal();
  const summary = await withProgress(session, pipeline.name, (emit) =>
    runPipeline(pipeline, { runtime, emit, signal, untilEnd }),
  );
  output.result(summary, describeRun(summary));
}
