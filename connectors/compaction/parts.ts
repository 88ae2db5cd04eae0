import type { Scalar } from '../../core/columns/values.ts';
import type { RewriteFile, RewriteInput } from './execute/types.ts';
import { readRowGroups } from './footers.ts';
import { evenCuts, mayTouch, rangesBetween } from './plan/key-ranges.ts';
import { fileBounds, typedKeysOf, type TypedKey } from './plan/key-spans.ts';
import type { PlannedTask } from './plan/planner.ts';
import type { Survey } from './survey.ts';

/** What one thread rewrites of a task. Between them, a task's parts hold each of its rows once. */
export type Part = Pick<RewriteInput, 'files' | 'range'>;

/** Splits a task at its own cuts if it has any, and otherwise into about `threadCount` parts of equal size. */
export async function partsOf(task: PlannedTask, survey: Survey, threadCount: number): Promise<Part[]> {
  const files = task.files.map(({ file, deletes }) => ({ file, deletes }));
  const key = typedKeysOf(survey.state.layout()).at(0);
  if (!key) return bySize(files, task.sizeBytes / threadCount);
  const cuts = task.cuts.length > 0 || threadCount === 1 ? task.cuts : await findCuts(files, key, survey, threadCount);
  if (cuts.length === 0) return [{ files }];
  const bounds = files.map(({ file }) => fileBounds(file, key));
  return rangesBetween(cuts, key)
    .map((range) => ({ range, files: files.filter((_, index) => mayTouch(bounds[index], range, key)) }))
    .filter((part) => part.files.length > 0);
}

/** Row groups show far better than whole files where the bytes lie. */
async function findCuts(
  inputs: readonly RewriteFile[],
  key: TypedKey,
  { tableFiles }: Survey,
  partCount: number,
): Promise<Scalar[]> {
  const files = inputs.map(({ file }) => file);
  const groups = (await readRowGroups(tableFiles, files, [key])).flat();
  const blocks = groups.map(({ bounds, sizeBytes }) => ({ bounds: bounds[0], sizeBytes }));
  return evenCuts(blocks, partCount);
}

/** With no order to keep, each part takes whole files. */
function bySize(files: readonly RewriteFile[], partBytes: number): Part[] {
  let bytesBefore = 0;
  const groups = Map.groupBy(files, ({ file }) => {
    const middle = bytesBefore + file.sizeBytes / 2;
    bytesBefore += file.sizeBytes;
    return Math.floor(middle / partBytes);
  });
  return [...groups.values()].map((group) => ({ files: group }));
}
