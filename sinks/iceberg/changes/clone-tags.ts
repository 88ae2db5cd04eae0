import { z } from 'zod';
import { kindOf } from '../../../core/errors.ts';
import { Table, type Draft, type Snapshot, type TableState } from '../../../core/table/table.ts';
import { addTag, dropTag, tagsOf, type Tag } from '../../../core/table/tags.ts';
import type { IcebergOptions } from '../options.ts';
import { referenceOf, type Address } from '../outputs.ts';
import { inlineValue, parseValue } from '../stored-value.ts';

// A clone lists its source's files and never deletes them. A tag on the source keeps them there, and it is the source's
// own upkeep that lets go of it, so a clone never writes to its source.

/** The clone's id and the snapshot's follow it, so that of two commands for one clone neither moves the other's tag. */
const TAG_PREFIX = 'varve-clone-';
const UUID_LENGTH = 36;
const PROPERTY_PREFIX = 'varve.clone.';
/** On a clone, once it lists the files: the snapshot that they came from. */
export const CLONED_SNAPSHOT_KEY = 'varve.cloned-snapshot';

export interface CloneTag extends Tag {
  address: Address;
  tableUuid: string;
}

export function cloneTagsOf(state: TableState): CloneTag[] {
  return tagsOf(state).flatMap((tag) => {
    const tableUuid = tag.name.slice(TAG_PREFIX.length, TAG_PREFIX.length + UUID_LENGTH);
    const key = PROPERTY_PREFIX + tableUuid;
    if (!tag.name.startsWith(TAG_PREFIX) || state.properties[key] === undefined) return [];
    return { ...tag, tableUuid, ...parseValue(key, state.properties[key], z.object({ address: z.string() })) };
  });
}

export function addCloneTag(draft: Draft, address: Address, tableUuid: string, snapshot: Snapshot): void {
  addTag(draft, `${TAG_PREFIX}${tableUuid}-${snapshot.id}`, snapshot);
  draft.setProperties({ [PROPERTY_PREFIX + tableUuid]: inlineValue({ address }) });
}

export function dropCloneTag(draft: Draft, { name, tableUuid }: CloneTag): void {
  if (!cloneTagsOf(draft.state).some((tag) => tag.name === name)) return;
  dropTag(draft, name);
  if (!cloneTagsOf(draft.state).some((tag) => tag.tableUuid === tableUuid))
    draft.removeProperties([PROPERTY_PREFIX + tableUuid]);
}

/** Drops the tag of each clone that is seen to need it no more. One that cannot be found may only be out of reach. */
export async function releaseClones(source: Table, options: IcebergOptions): Promise<void> {
  for (const tag of cloneTagsOf(source.state)) {
    const isNeeded = await sharesFiles(source, tag, options).catch((error: unknown) => {
      if (kindOf(error) === 'internal') throw error;
      return true;
    });
    if (!isNeeded) await source.commit((draft) => dropCloneTag(draft, tag));
  }
}

async function sharesFiles(source: Table, tag: CloneTag, options: IcebergOptions): Promise<boolean> {
  const clone = await Table.find(referenceOf(tag.address, options), { runtime: source.runtime, s3: options.s3 });
  if (clone?.state.uuid !== tag.tableUuid || !(CLONED_SNAPSHOT_KEY in clone.properties)) return true;
  // Left by a command that did not finish, before another made the clone.
  if (clone.properties[CLONED_SNAPSHOT_KEY] !== String(tag.snapshotId)) return false;
  const shared = new Set(
    (await source.liveFiles(source.state.snapshot(tag.snapshotId))).map(({ file }) => file.location),
  );
  const seen = new Set<string>();
  for (const snapshot of clone.snapshots) {
    for (const manifest of (await clone.manifests.listOf(snapshot)).manifests) {
      if (seen.has(manifest.location)) continue;
      seen.add(manifest.location);
      const entries = await clone.manifests.readLive(clone.state, [manifest]);
      if (entries.some(({ file }) => shared.has(file.location))) return true;
    }
  }
  return false;
}
