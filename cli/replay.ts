import type { Command } from 'commander';
import { replayRejects } from '../sinks/iceberg/replay.ts';
import { describeRun, withProgress } from './output/run-report.ts';
import { action, type Session } from './session.ts';

export function define(command: Command): void {
  command
    .argument('<FILE>', 'the pipeline file, mended so that the records fit')
    .option('--skip-missing', 'pass over rejects that can no longer be read')
    .action(action(replay));
}

async function replay(session: Session, file: string, { skipMissing }: { skipMissing?: boolean }): Promise<void> {
  const { runtime, output } = session;
  const pipeline = await session.load(file);
  const signal = session.stopSignal();
  const summary = await withProgress(session, 'replaying', (emit) =>
    replayRejects(pipeline, { runtime, emit, signal, skipMissing }),
  );
  output.result(summary, describeRun(summary, file));
}
