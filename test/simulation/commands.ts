import { Caps } from '../../connectors/compaction/caps.ts';
import { REWRITE_MODULE_URL } from '../../connectors/compaction/execute/rewrite.ts';
import { loadPolicy } from '../../connectors/compaction/load-policy.ts';
import { compactTable, mayRewrite } from '../../connectors/compaction/round.ts';
import { errorFromData } from '../../core/errors.ts';
import { withEnds, type EndsOptions } from '../../core/pipeline/ends.ts';
import type { Pipeline } from '../../core/pipeline/pipeline.ts';
import { openWorkers } from '../../core/pipeline/workers.ts';
import { FILE_TASKS_URL } from '../../sinks/iceberg/changes/file-tasks.ts';
import '../../sinks/iceberg/changes/retention.ts';
import '../../sinks/iceberg/views/rebuild.ts';
import { preload } from './machine.ts';

await Promise.all([FILE_TASKS_URL, REWRITE_MODULE_URL].map(preload));

/** Opens what the table commands work with, as the command line does, but with the lanes on this thread. */
export function runCommand<T>(pipeline: Pipeline, options: EndsOptions, use: (opened: any) => Promise<T>): Promise<T> {
  return withEnds(pipeline, options, async ({ sink, enumerator, context }: any) => {
    const workers = openWorkers({ runtime: options.runtime, limits: pipeline.limits, inProcess: true });
    return use({ sink, family: await sink.family(), work: { workers }, enumerator, pipeline, context });
  });
}

/** As `varve compact` does. */
export async function compactAll(
  { sink, work, pipeline, context }: any,
  { full = true, merges = true, maxBytes = undefined, ...upkeep }: any = {},
) {
  const { options } = pipeline.compaction;
  const policy = await loadPolicy(options, context);
  const request = { options, policy, caps: new Caps(context.runtime, { maxBytes }), full };
  const round = { ...context, ...work, limits: pipeline.limits, signal: new AbortController().signal };
  const reports = [];
  for (const target of await sink.tables()) {
    const compaction = merges && mayRewrite(target) ? await compactTable(target, request, round) : undefined;
    reports.push({ ...compaction, ...(await target.runUpkeep({ ...work, ...upkeep })) });
  }
  const [failure] = reports.flatMap(({ failures = [] }) => failures);
  if (failure) throw errorFromData(failure);
  return reports;
}
