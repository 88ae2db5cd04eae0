import { VarveError } from '../../errors.ts';
import { canonicalLocation } from '../../storage/locations.ts';
import type { DataFile } from '../layout.ts';
import type { Entry, NewEntry } from '../manifests/entries.ts';
import { liveCount, manifestKind, manifestsThatMayList, type Manifest } from '../manifests/manifest-list.ts';
import { readEach, type ManifestStore, type NewManifest } from '../manifests/manifest-store.ts';
import { MAIN } from '../metadata.ts';
import type { TableState } from '../state.ts';
import { planManifestMerges } from '../upkeep/merging.ts';
import { checkFieldIds, checkSweepCutoff } from './checks.ts';
import type { Draft, SnapshotChange } from './draft.ts';
import { summaryOf } from './summary.ts';

const INHERITED_HEADER_PREFIX = 'varve.';

/**
 * Writes one commit's snapshot. What it reads and writes serves every attempt, so a retry writes only a new list. A
 * retry that took as long as the first attempt could lose every race to a pipeline that commits each second.
 */
export class SnapshotWriter {
  readonly #manifests: ManifestStore;
  readonly #snapshotId: bigint;
  /** By what they were made from. */
  readonly #written = new Map<string, NewManifest[]>();
  /** By manifest: its entries if it lists a file to be removed, or else undefined. */
  #searched = { doomedKey: '', found: new Map<string, Entry[] | undefined>() };
  #merges: Manifest[][] = [];
  #cutoffMs = 0;

  constructor(manifests: ManifestStore, snapshotId: bigint) {
    this.#manifests = manifests;
    this.#snapshotId = snapshotId;
  }

  async write(draft: Draft, change: SnapshotChange): Promise<void> {
    const { state, sequenceNumber } = draft;
    if (!change.alreadyAccepted) {
      checkSweepCutoff(state, change.added ?? []);
      checkFieldIds(state, change.added ?? []);
    }
    // A sweep since the last attempt may have taken what that attempt wrote.
    if (state.sweepCutoffMs !== this.#cutoffMs) this.#written.clear();
    this.#cutoffMs = state.sweepCutoffMs;

    const parent = change.parent === 'none' ? undefined : (change.parent ?? state.currentSnapshot);
    const parentList = await this.#manifests.listOf(parent);
    const kept = new Set(parentList.manifests.filter((manifest) => liveCount(manifest) > 0));
    const fresh = [
      ...(await this.#remove(state, change.removed ?? [], kept)),
      ...(await this.#add(state, change)),
      ...(await this.#merge(state, kept)),
    ].map((manifest) => ({
      ...manifest,
      sequenceNumber,
      minSequenceNumber: Math.min(manifest.minSequenceNumber, sequenceNumber),
    }));

    const inherited = Object.entries(parentList.header).filter(([key]) => key.startsWith(INHERITED_HEADER_PREFIX));
    const pairs = Object.entries({ ...Object.fromEntries(inherited), ...change.header });
    const header = Object.fromEntries(pairs.filter((pair): pair is [string, string] => pair[1] !== undefined));
    const manifestList = this.#manifests.newLocation(state, 'snap');
    const id = this.#snapshotId;
    await this.#manifests.writeList(
      { id, parentId: parent?.id, sequenceNumber, manifestList },
      { header, manifests: [...fresh, ...kept] },
    );

    const snapshot = {
      'snapshot-id': id,
      'parent-snapshot-id': parent?.id,
      'sequence-number': sequenceNumber,
      'timestamp-ms': draft.timestampMs,
      'manifest-list': manifestList,
      summary: summaryOf(change, parent),
      'schema-id': state.metadata['current-schema-id'],
    };
    const main = { ...state.metadata.refs[MAIN], type: 'branch', 'snapshot-id': id } as const;
    draft.apply({ action: 'add-snapshot', snapshot });
    draft.apply({ action: 'set-snapshot-ref', 'ref-name': MAIN, ...main });
  }

  async #add(state: TableState, { added = [], dataSequenceNumber }: SnapshotChange): Promise<NewManifest[]> {
    const manifests: NewManifest[] = [];
    for (const files of Map.groupBy(added, (file) => `${file.specId} ${file.content === 'data'}`).values()) {
      const entries = files.map((file): NewEntry => {
        const sequenceNumber = typeof dataSequenceNumber === 'function' ? dataSequenceNumber(file) : dataSequenceNumber;
        return { status: 'added', snapshotId: this.#snapshotId, sequenceNumber, file };
      });
      const key = JSON.stringify(['add', entries.map(({ file, sequenceNumber }) => [file.location, sequenceNumber])]);
      manifests.push(...(await this.#writeOnce(state, key, async () => entries)));
    }
    return manifests;
  }

  /** Rewrites the manifests that list the files, and takes them out of `kept`. */
  async #remove(state: TableState, files: readonly DataFile[], kept: Set<Manifest>): Promise<NewManifest[]> {
    const doomed = new Set(files.map(({ location }) => canonicalLocation(location)));
    const unseen = new Set(doomed);
    const isDoomed = ({ file }: Entry): boolean => doomed.has(canonicalLocation(file.location));
    const doomedKey = JSON.stringify([...doomed]);
    if (this.#searched.doomedKey !== doomedKey) this.#searched = { doomedKey, found: new Map() };
    const { found } = this.#searched;
    const touched = await readEach(manifestsThatMayList(state, [...kept], files), async (manifest) => {
      if (!found.has(manifest.location)) {
        const entries = await this.#manifests.readLive(state, [manifest]);
        found.set(manifest.location, entries.some(isDoomed) ? entries : undefined);
      }
      const entries = found.get(manifest.location);
      return entries ? [{ manifest, entries }] : [];
    });
    for (const { manifest, entries } of touched.flat()) {
      kept.delete(manifest);
      for (const { file } of entries) unseen.delete(canonicalLocation(file.location));
    }
    const [gone] = unseen;
    if (gone !== undefined) throw new VarveError('fenced', `another writer has removed or replaced ${gone}`);

    const manifests: NewManifest[] = [];
    // Java's expiry finds the files to delete through their deleted entries.
    const marked = (entry: Entry): Entry =>
      isDoomed(entry) ? { ...entry, status: 'deleted', snapshotId: this.#snapshotId } : asExisting(entry);
    for (const group of Map.groupBy(touched.flat(), ({ manifest }) => manifestKind(manifest)).values()) {
      const key = JSON.stringify(['remove', doomedKey, group.map(({ manifest }) => manifest.location)]);
      const entries = async (): Promise<Entry[]> => group.flatMap((member) => member.entries.map(marked));
      manifests.push(...(await this.#writeOnce(state, key, entries)));
    }
    return manifests;
  }

  /** Merges small manifests, and takes them out of `kept`. */
  async #merge(state: TableState, kept: Set<Manifest>): Promise<NewManifest[]> {
    const byLocation = new Map([...kept].map((manifest) => [manifest.location, manifest]));
    const stillHolds = this.#merges.length > 0 && this.#merges.flat().every(({ location }) => byLocation.has(location));
    if (!stillHolds) this.#merges = planManifestMerges(state, [...kept]);
    const manifests: NewManifest[] = [];
    for (const group of this.#merges) {
      const key = JSON.stringify(['merge', group.map(({ location }) => location)]);
      const read = async (): Promise<Entry[]> => (await this.#manifests.readLive(state, group)).map(asExisting);
      manifests.push(...(await this.#writeOnce(state, key, read)));
      for (const { location } of group) kept.delete(byLocation.get(location)!);
    }
    return manifests;
  }

  async #writeOnce(state: TableState, key: string, entries: () => Promise<NewEntry[]>): Promise<NewManifest[]> {
    const manifests = this.#written.get(key) ?? (await this.#manifests.write(state, this.#snapshotId, await entries()));
    this.#written.set(key, manifests);
    return manifests;
  }
}

function asExisting(entry: Entry): Entry {
  return { ...entry, status: 'existing' };
}
