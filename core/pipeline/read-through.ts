import type { Configured } from './pipeline.ts';
import type { Assignment, RawBatch, ReaderContext, SourceDefinition } from './source.ts';

/**
 * Opens a reader, reads each assignment to its `until`, and closes the reader, also when the caller stops early.
 * A read that brings nothing gives undefined, so that the caller decides how long to wait.
 */
export async function* readThrough(
  source: Pick<Configured<SourceDefinition>, 'definition' | 'options'>,
  assignments: readonly Assignment[],
  context: ReaderContext,
): AsyncGenerator<RawBatch | undefined> {
  const filled = assignments.filter(({ from, until }) => from < until);
  if (filled.length === 0) return;
  const unfinished = new Map(filled.map(({ split, until }) => [split.id, until]));
  const reader = await source.definition.openReader(source.options, filled, context);
  try {
    while (unfinished.size > 0) {
      const raw = await reader.read();
      for (const { splitId, to } of raw?.spans ?? []) if (to >= unfinished.get(splitId)!) unfinished.delete(splitId);
      yield raw;
    }
  } finally {
    await reader.close();
  }
}
