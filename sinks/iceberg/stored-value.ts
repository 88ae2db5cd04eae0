import type { z } from 'zod';
import { VarveError } from '../../core/errors.ts';
import type { ObjectStore } from '../../core/storage/store.ts';
import type { Draft } from '../../core/table/table.ts';
import { KiB } from '../../core/units.ts';

/** Every reader of the table loads its properties, so a larger value goes to a side file that the property names. */
const LONGEST_INLINE = 16 * KiB;
/** Raised when a stored value changes its shape. A later release must still read every earlier one. */
const FORMAT_VERSION = 1;

/** The text for a property that is to hold `value`. */
export async function storeValue(draft: Draft, store: ObjectStore, kind: string, value: object): Promise<string> {
  const text = JSON.stringify({ version: FORMAT_VERSION, ...value });
  if (text.length <= LONGEST_INLINE) return text;
  const file = draft.newSideFileLocation(kind);
  await store.create(file, Buffer.from(text));
  // Expiry keeps the snapshots that prove a rollback, and reads no side file to find them.
  const { snapshotId, sequenceNumber } = value as Record<string, unknown>;
  return JSON.stringify({ version: FORMAT_VERSION, snapshotId, sequenceNumber, file });
}

/** Reads what `storeValue` gave. Anything else is refused, since a guess could lose or double records. */
export async function readValue<Value>(
  store: ObjectStore,
  key: string,
  text: string,
  shape: z.ZodType<Value>,
): Promise<Value> {
  const damaged = (cause: unknown): VarveError =>
    new VarveError('unreadable', `the table property ${key} is damaged`, {
      fix: 'set it back to what the previous metadata file holds',
      cause,
    });
  const parse = (json: string): { version?: unknown; file?: unknown } => {
    try {
      return Object(JSON.parse(json));
    } catch (cause) {
      throw damaged(cause);
    }
  };
  let stored = parse(text);
  if (typeof stored.version === 'number' && stored.version > FORMAT_VERSION) {
    throw new VarveError('unreadable', `the table property ${key} was written by a later release`, {
      fix: 'upgrade varve',
    });
  }
  if (typeof stored.file === 'string') {
    const bytes = await store.read(stored.file);
    if (!bytes)
      throw new VarveError('unreadable', `${stored.file}, which holds ${key}, is missing`, { fix: 'restore it' });
    stored = parse(new TextDecoder().decode(bytes));
  }
  const { data, error } = shape.safeParse(stored);
  if (error) throw damaged(error);
  return data;
}
