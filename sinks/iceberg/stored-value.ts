import type { z } from 'zod';
import { VarveError } from '../../core/errors.ts';
import type { ObjectStore } from '../../core/storage/store.ts';
import { refuseLaterVersion, STATE_VERSION } from '../../core/table/state-version.ts';
import type { Draft } from '../../core/table/table.ts';
import { KiB } from '../../core/units.ts';

/** Every reader of the table loads its properties, so a larger value goes to a side file that the property names. */
const LONGEST_INLINE = 16 * KiB;

/** The text for a property that is to hold `value`. */
export async function storeValue(draft: Draft, store: ObjectStore, kind: string, value: object): Promise<string> {
  const text = inlineValue(value);
  if (text.length <= LONGEST_INLINE) return text;
  const file = draft.newSideFileLocation(kind);
  await store.create(file, Buffer.from(text));
  // Expiry keeps the snapshots that prove a rollback, and reads no side file to find them.
  const { snapshotId, sequenceNumber } = value as Record<string, unknown>;
  return JSON.stringify({ version: STATE_VERSION, snapshotId, sequenceNumber, file });
}

/** For a value that is always small. */
export function inlineValue(value: object): string {
  return JSON.stringify({ version: STATE_VERSION, ...value });
}

/** Reads what `storeValue` gave. */
export async function readValue<Value>(
  store: ObjectStore,
  key: string,
  text: string,
  shape: z.ZodType<Value>,
): Promise<Value> {
  const { file } = parseStored(key, text);
  if (typeof file !== 'string') return parseValue(key, text, shape);
  const bytes = await store.read(file);
  if (!bytes) throw new VarveError('unreadable', `${file}, which holds ${key}, is missing`, { fix: 'restore it' });
  return parseValue(key, new TextDecoder().decode(bytes), shape);
}

/** Reads what `inlineValue` gave. Anything else is refused, since a guess could lose or double records. */
export function parseValue<Value>(key: string, text: string, shape: z.ZodType<Value>): Value {
  const { data, error } = shape.safeParse(parseStored(key, text));
  if (error) throw damaged(key, error);
  return data;
}

function parseStored(key: string, text: string): { file?: unknown } {
  let stored: { version?: unknown; file?: unknown };
  try {
    stored = Object(JSON.parse(text));
  } catch (cause) {
    throw damaged(key, cause);
  }
  refuseLaterVersion(`the table property ${key}`, stored.version);
  return stored;
}

function damaged(key: string, cause: unknown): VarveError {
  return new VarveError('unreadable', `the table property ${key} is damaged`, {
    fix: 'set it back to what the previous metadata file holds',
    cause,
  });
}
