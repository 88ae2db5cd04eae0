import { VarveError } from '../errors.ts';
import { canonicalLocation } from '../storage/locations.ts';
import type { DataFile } from './layout.ts';
import { DeleteIndex, type LiveFile } from './live-files.ts';
import type { Entry } from './manifests/entries.ts';
import type { Properties } from './properties.ts';
import type { CommitOptions, Draft, Table } from './table.ts';

export interface Rewrite {
  /** The files that were read, each with the deletes that were applied to it. */
  inputs: readonly Pick<LiveFile, 'file' | 'deletes'>[];
  outputs: readonly DataFile[];
  /** Of the snapshot that the inputs were listed from. The outputs keep it, so later equality deletes reach them. */
  sequenceNumber: number;
  summary?: Properties;
}

/**
 * Swaps the inputs for the outputs in one snapshot. Appends never conflict with it. Throws `fenced` if an input is no
 * longer live, or its deletes have changed. Delete files that no longer apply to anything go in the same snapshot.
 */
export async function commitRewrite(table: Table, rewrite: Rewrite, options?: CommitOptions): Promise<void> {
  checkRowCounts(rewrite);
  await table.commit(async (draft) => {
    const dangling = await reviewDeletes(table, draft, rewrite);
    draft.addSnapshot({
      operation: 'replace',
      added: rewrite.outputs,
      removed: [...rewrite.inputs.map(({ file }) => file), ...dangling],
      dataSequenceNumber: rewrite.sequenceNumber,
      summary: rewrite.summary,
    });
  }, options);
}

function checkRowCounts({ inputs, outputs }: Rewrite): void {
  const rowsOf = (files: readonly DataFile[]): number => files.reduce((sum, { rowCount }) => sum + rowCount, 0);
  const most = rowsOf(inputs.map(({ file }) => file));
  const least = rowsOf(inputs.filter(({ deletes }) => deletes.length === 0).map(({ file }) => file));
  const rowsOut = rowsOf(outputs);
  if (rowsOut < least || rowsOut > most) {
    throw new VarveError('internal', `a rewrite turned ${most} rows into ${rowsOut}, so it was not committed`);
  }
}

/** Checks each input's deletes, and returns the delete files that the rewrite leaves with nothing to apply to. */
async function reviewDeletes(table: Table, { base, sequenceNumber }: Draft, rewrite: Rewrite): Promise<DataFile[]> {
  const { manifests } = await table.manifests.listOf(base.currentSnapshot);
  const { data = [], deletes = [] } = Object.groupBy(manifests, ({ content }) => content);
  const deleteEntries = await table.manifests.readLive(base, deletes);
  if (deleteEntries.length === 0 && rewrite.inputs.every((input) => input.deletes.length === 0)) return [];

  const index = new DeleteIndex(deleteEntries);
  const entryOf = new Map(deleteEntries.map((entry) => [entry.file, entry]));
  const inputs = new Map(rewrite.inputs.map((input) => [canonicalLocation(input.file.location), input]));
  const needed = new Set<DataFile>();
  for (const entry of await table.manifests.readLive(base, data)) {
    const applying = index.deletesFor(entry);
    const input = inputs.get(canonicalLocation(entry.file.location));
    if (input)
      checkDeletes(
        input,
        applying.map((file) => entryOf.get(file)!),
        rewrite,
      );
    else applying.forEach((file) => needed.add(file));
  }
  for (const file of rewrite.outputs) {
    const output = { file, sequenceNumber: rewrite.sequenceNumber, fileSequenceNumber: sequenceNumber };
    index.deletesFor(output).forEach((applying) => needed.add(applying));
  }
  return deleteEntries.map(({ file }) => file).filter((file) => !needed.has(file));
}

function checkDeletes(input: Rewrite['inputs'][number], current: readonly Entry[], rewrite: Rewrite): void {
  const applied = new Set(input.deletes.map(({ location }) => location));
  const reachesOutputs = ({ file, sequenceNumber }: Entry): boolean =>
    file.content === 'equalityDeletes' &&
    sequenceNumber > rewrite.sequenceNumber &&
    (file.partition.length === 0 || rewrite.outputs.every(({ specId }) => specId === file.specId));
  for (const entry of current) {
    if (applied.delete(entry.file.location) || reachesOutputs(entry)) continue;
    throw new VarveError('fenced', `rows of ${input.file.location} were deleted while it was being rewritten`);
  }
  // As after a rollback: the outputs lack rows that are back in the table.
  if (applied.size > 0) throw new VarveError('fenced', `deletes of ${input.file.location} were withdrawn meanwhile`);
}
