import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { messageOf, VarveError } from '../../core/errors.ts';
import type { Context } from '../../core/pipeline/component.ts';
import type { CompactionOptions } from './options.ts';
import type { CompactionPolicy } from './plan/policy.ts';
import { tieredPolicy } from './plan/tiered-policy.ts';

export async function loadPolicy(
  { policy }: CompactionOptions,
  { folder, runtime }: Pick<Context, 'folder' | 'runtime'>,
): Promise<CompactionPolicy> {
  if (policy === undefined) return tieredPolicy;
  const path = resolve(folder, policy);
  const module = await runtime.load(pathToFileURL(path).href).catch((cause: unknown) => {
    const fix = "give the module's path, from the folder of the pipeline file";
    throw new VarveError('config', `cannot load compaction.policy from ${path}: ${messageOf(cause)}`, { fix, cause });
  });
  if (typeof module.default === 'function') return module.default as CompactionPolicy;
  throw new VarveError('config', `the default export of ${path}, which compaction.policy names, is not a function`, {
    fix: 'export default (candidates, settings) => merges',
  });
}
