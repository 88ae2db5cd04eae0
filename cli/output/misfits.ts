import type { Misfit } from '../../core/pipeline/misfit.ts';
import { withPath } from './text.ts';

/** Why a run would stop, with fixes that can be pasted. */
export function describeMisfits(misfits: readonly Misfit[], file: string): string[] {
  if (misfits.length === 0) return [];
  const lines = [...Map.groupBy(misfits, (misfit) => misfit.fix)].flatMap(([fix, group]) => [
    ...group.map((misfit) => `  ${misfit.cause}`),
    `    fix: ${withPath(fix, ['FILE'], file)}`,
  ]);
  return ['', 'A run would stop:', ...lines];
}
