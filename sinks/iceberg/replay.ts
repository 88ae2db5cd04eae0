import { z } from 'zod';
import { VarveError } from '../../core/errors.ts';
import { contextOf } from '../../core/pipeline/ends.ts';
import { sourceOf, type Pipeline } from '../../core/pipeline/pipeline.ts';
import { runPipeline, type RunOptions, type RunSummary } from '../../core/pipeline/run.ts';
import { defineSource, type Split } from '../../core/pipeline/source.ts';
import { isTableSink, type SinkTable } from '../../core/table/table-sink.ts';
import { endOfRejects, readRejects } from './replay/log.ts';
import { RejectsReader } from './replay/reader.ts';
import { readPosition, REJECTS_SPLIT_ID } from './stored-position.ts';

export interface ReplayOptions extends RunOptions {
  /** Passes over rejects that can no longer be read. They stay in the rejects table. */
  skipMissing?: boolean;
}

/**
 * Feeds each of a pipeline's rejects through it once more. The rejects are one more split, with its position in the
 * main table, so this is as exact as any other run. What fails again becomes a new reject.
 */
export async function replayRejects(pipeline: Pipeline, options: ReplayOptions): Promise<RunSummary> {
  const original = sourceOf(pipeline);
  const { main, rejects } = await openTables(pipeline, options);
  const { formerNames } = await readPosition(main.table, main.table.properties, pipeline.name);
  const names = [...formerNames, pipeline.name];
  const onMissing = (cause: string): void => {
    if (!options.skipMissing)
      throw new VarveError('unreadable', cause, { fix: 'restore it, or pass over it with --skip-missing' });
    options.emit?.({ type: 'noted', level: 'warn', message: `passed over: ${cause}` });
  };
  const splits: Split<undefined>[] = rejects.map(({ name, table }) => ({
    id: REJECTS_SPLIT_ID,
    label: `the rejects in ${name}`,
    // Several pipelines may share the table, and each has its own place in it.
    identity: `${table.state.uuid} ${names[0]}`,
    earliest: 0,
    end: endOfRejects(table),
    details: undefined,
  }));
  const sourceFields = original.definition.fields?.(original.options) ?? [];
  const definition = defineSource({
    type: 'rejects',
    description: "A pipeline's rejects, in the order of their commits.",
    options: z.unknown(),
    bounded: true,
    fields: () => sourceFields,
    openEnumerator: async () => ({
      replacedCause: 'the table was deleted and created again',
      discover: async () => splits,
      close: async () => {},
    }),
    async openReader(_options, [assignment], context) {
      const log = readRejects(rejects[0].table, assignment.from, names, onMissing);
      return new RejectsReader({ log, assignment, original, sourceFields, context, onMissing });
    },
  });
  const source = { definition, options: {}, moduleUrl: undefined };
  return runPipeline(
    { ...pipeline, source, compaction: undefined, limits: { ...pipeline.limits, threads: 1 } },
    options,
  );
}

async function openTables(pipeline: Pipeline, options: RunOptions): Promise<{ main: SinkTable; rejects: SinkTable[] }> {
  const sink = await pipeline.sink.definition.open(pipeline.sink.options, contextOf(pipeline, options));
  try {
    // A replica that died may still owe the rejects table its last files.
    await sink.load();
    await sink.settle?.();
    const tables = isTableSink(sink) ? await sink.tables() : [];
    if (tables.length > 0) return { main: tables[0], rejects: tables.filter(({ role }) => role === 'rejects') };
    throw new VarveError('config', 'the pipeline has no table yet, so it has no rejects', {
      fix: 'use `varve run` first',
    });
  } finally {
    await sink.close();
  }
}
