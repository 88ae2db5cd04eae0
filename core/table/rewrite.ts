import { VarveError } from '../errors.ts';
import { canonicalLocation } from '../storage/locations.ts';
import type { DataFile } from './layout.ts';
import { isLeased } from './lease.ts';
import { DeleteIndex, type LiveFile } from './live-files.ts';
import type { Entry } from './manifests/entries.ts';
import type { Manifest } from './manifests/manifest-list.ts';
import { readEach } from './manifests/manifest-store.ts';
import type { Properties } from './properties.ts';
import type { CommitOptions, Draft, Table, TableState } from './table.ts';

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
  const review = new DeleteReview(table, rewrite);
  await table.commit(async (draft) => {
    if (isLeased(draft.base, table.runtime.now()))
      throw new VarveError('fenced', `rows of ${table.name} are being deleted or updated`);
    const dangling = await review.findDangling(draft);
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

/** Holds a rewrite against the table's deletes. While those stay the same, a further attempt reads only new manifests. */
class DeleteReview {
  readonly #table: Table;
  readonly #rewrite: Rewrite;
  #known: KnownDeletes | undefined;

  constructor(table: Table, rewrite: Rewrite) {
    this.#table = table;
    this.#rewrite = rewrite;
  }

  /** Checks each input's deletes, and returns the delete files that the rewrite leaves with nothing to apply to. */
  async findDangling({ base, sequenceNumber }: Draft): Promise<DataFile[]> {
    const rewrite = this.#rewrite;
    const { manifests } = await this.#table.manifests.listOf(base.currentSnapshot);
    const { data = [], deletes = [] } = Object.groupBy(manifests, ({ content }) => content);
    const known = await this.#deletesIn(base, deletes);
    if (known.entries.size === 0 && rewrite.inputs.every((input) => input.deletes.length === 0)) return [];

    const neededByOthers = await readEach(data, (manifest) => this.#review(base, manifest, known));
    const neededByOutputs = rewrite.outputs.map((file) =>
      known.index.deletesFor({ file, sequenceNumber: rewrite.sequenceNumber, fileSequenceNumber: sequenceNumber }),
    );
    const needed = new Set([...neededByOthers, ...neededByOutputs].flat());
    return [...known.entries.keys()].filter((file) => !needed.has(file));
  }

  async #deletesIn(state: TableState, manifests: readonly Manifest[]): Promise<KnownDeletes> {
    const key = String(manifests.map(({ location }) => location));
    if (this.#known?.key === key) return this.#known;
    const live = await this.#table.manifests.readLive(state, manifests);
    const entries = new Map(live.map((entry) => [entry.file, entry]));
    return (this.#known = { key, entries, index: new DeleteIndex(live), neededByManifest: new Map() });
  }

  /** Checks the inputs that the manifest lists, and returns the deletes that its other files need. */
  async #review(state: TableState, manifest: Manifest, known: KnownDeletes): Promise<DataFile[]> {
    const reviewed = known.neededByManifest.get(manifest.location);
    if (reviewed) return reviewed;
    const inputs = new Map(this.#rewrite.inputs.map((input) => [canonicalLocation(input.file.location), input]));
    const needed = new Set<DataFile>();
    for (const entry of await this.#table.manifests.readLive(state, [manifest])) {
      const applying = known.index.deletesFor(entry);
      const input = inputs.get(canonicalLocation(entry.file.location));
      if (input)
        checkDeletes(
          input,
          applying.map((file) => known.entries.get(file)!),
          this.#rewrite,
        );
      else for (const file of applying) needed.add(file);
    }
    known.neededByManifest.set(manifest.location, [...needed]);
    return [...needed];
  }
}

interface KnownDeletes {
  /** The locations of the delete manifests. */
  key: string;
  entries: Map<DataFile, Entry>;
  index: DeleteIndex;
  neededByManifest: Map<string, DataFile[]>;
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
