import { z } from 'zod';
import type { Field } from '../../core/columns/types.ts';
import { VarveError } from '../../core/errors.ts';
import { defineProcessor, type Step } from '../../core/pipeline/processor.ts';
import { assertDistinct, findPath, isRest, samePath, startsWith, type Path } from './paths.ts';
import { editRest } from './rest.ts';
import { chain, reshape, unchanged } from './steps.ts';

export const renameProcessor = defineProcessor({
  type: 'rename',
  description: 'Gives columns other names.',
  options: z.strictObject({
    columns: z
      .record(z.string(), z.string().min(1))
      .describe('Old names and new ones. `geo.lat: latitude` renames a nested field, and leaves it where it is.'),
  }),
  open: async ({ columns }) => ({ bind: (fields) => rename(fields, columns) }),
});

interface Renaming {
  path: Path;
  name: string;
}

function rename(input: readonly Field[], columns: Record<string, string>): Step {
  if (
    Object.entries(columns)
      .flat()
      .some((name) => isRest([name]))
  ) {
    throw new VarveError('config', 'rename: _rest keeps its name', { fix: 'leave it out, or derive a copy of it' });
  }
  const renamings = Object.entries(columns).map(([old, name]) => ({ path: findPath(input, old, 'rename').path, name }));
  // Inner fields go first, while their parents have the old names. Those of one depth go at once, so two can swap.
  const byDepth = [...Map.groupBy(renamings, ({ path }) => path.length)].sort(([a], [b]) => b - a);
  const step = chain(input, byDepth, (fields, [, group]) =>
    chain(fields, [renameInRest, renameColumns], (now, bind) => bind(now, group)),
  );
  assertDistinct(step.fields, 'rename', 'choose another name, or drop the other column first');
  return step;
}

function renameColumns(fields: readonly Field[], renamings: readonly Renaming[]): Step {
  return reshape(fields, (field, path) => {
    const name = nameFor(path, renamings);
    return name === undefined ? 'descend' : [unchanged({ ...field, name })];
  });
}

function renameInRest(fields: readonly Field[], renamings: readonly Renaming[]): Step {
  return editRest(fields, (path, value) => {
    const name = nameFor(path, renamings);
    return name === undefined ? 'descend' : [[name, value]];
  });
}

/** Undefined for a parent of a field that is renamed. */
function nameFor(path: Path, renamings: readonly Renaming[]): string | undefined {
  const own = renamings.find((renaming) => samePath(renaming.path, path));
  if (own) return own.name;
  return renamings.some((renaming) => startsWith(renaming.path, path)) ? undefined : path.at(-1);
}
