import { VarveError } from '../core/errors.ts';
import { openWorkers } from '../core/pipeline/workers.ts';
import { IcebergSink } from '../sinks/iceberg/committer.ts';
import type { Family, Work } from '../sinks/iceberg/family.ts';
import { withTables, type OpenedTables } from './open-table.ts';
import type { Session } from './session.ts';

/** Opens a command's TABLE with its views, routes and rejects, for the length of `use`. */
export function withFamily<T>(
  session: Session,
  target: string,
  use: (family: Family, opened: OpenedTables) => Promise<T>,
): Promise<T> {
  return withTables(session, target, async (opened) => {
    if (opened.sink instanceof IcebergSink) return use((await opened.sink.family())!, opened);
    const cause = `this command does not work on a sink of type ${opened.pipeline.sink.definition.type}`;
    throw new VarveError('config', cause, { fix: 'use it with an iceberg sink' });
  });
}

/** Lends the pipeline's threads to `use`, with a progress bar. */
export async function withWork<T>(
  { runtime, output }: Session,
  { pipeline: { limits } }: OpenedTables,
  use: (work: Work) => Promise<T>,
): Promise<T> {
  const workers = openWorkers({ runtime, limits });
  const progress = output.progress('working');
  try {
    return await use({ workers, onProgress: progress.update });
  } finally {
    progress.end();
    await workers.close();
  }
}

/** Carries a change that is already committed on to the views. A failure must not read as if the change had failed. */
export async function finishPending(family: Family, work: Work): Promise<void> {
  await family.catchUp(work).catch((error: unknown) => {
    if (!(error instanceof VarveError)) throw error;
    throw new VarveError(error.kind, `the change is made, but has not reached the other tables: ${error.message}`, {
      fix: 'do not repeat it: a running pipeline, or `varve compact`, finishes it',
      cause: error,
    });
  });
}
