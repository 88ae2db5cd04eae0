import { VarveError } from '../errors.ts';
import type { Draft } from './commit/draft.ts';
import type { Snapshot, TableState } from './state.ts';
import { isIdOrTime } from './time-travel.ts';

const TAG_NAME = /^[\p{L}\p{N}_][\p{L}\p{N}_.-]{0,127}$/u;

export interface Tag {
  name: string;
  snapshotId: bigint;
}

export function tagsOf({ metadata }: TableState): Tag[] {
  return Object.entries(metadata.refs).flatMap(([name, ref]) =>
    ref.type === 'tag' ? { name, snapshotId: ref['snapshot-id'] } : [],
  );
}

/** The snapshot and its files then stay until the tag is dropped. A tag never moves. */
export function addTag(draft: Draft, name: string, { id }: Snapshot): void {
  if (!TAG_NAME.test(name) || isIdOrTime(name) || name === 'main' || name in Object.prototype) {
    throw new VarveError('config', `"${name}" cannot be the name of a tag`, {
      fix: 'use letters, digits, "_", "-" and ".", and nothing that reads as a number or a time, such as before-backfill',
    });
  }
  const { refs } = draft.state.metadata;
  if (!Object.hasOwn(refs, name))
    return draft.apply({ action: 'set-snapshot-ref', 'ref-name': name, type: 'tag', 'snapshot-id': id });
  if (refs[name].type === 'tag' && refs[name]['snapshot-id'] === id) return;
  throw new VarveError('config', `the table already has a ${refs[name].type} "${name}"`, {
    fix: 'choose another name, or drop that one first',
  });
}

export function dropTag(draft: Draft, name: string): void {
  if (!tagsOf(draft.state).some((tag) => tag.name === name))
    throw new VarveError('config', `the table has no tag "${name}"`, { fix: '`varve tag TABLE` lists its tags' });
  draft.apply({ action: 'remove-snapshot-ref', 'ref-name': name });
}
