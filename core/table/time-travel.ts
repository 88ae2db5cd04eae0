import { TimeScanner } from '../columns/parse/time.ts';
import type { Field } from '../columns/types.ts';
import { VarveError } from '../errors.ts';
import { DAY_MS, SECOND_MS } from '../units.ts';
import { fieldsFromJson } from './layout-json.ts';
import type { Snapshot, TableState } from './state.ts';

const SNAPSHOT_ID = /^-?\d+$/;
const SEE_HISTORY = '`varve history TABLE` lists what is kept';

/** The snapshot that a tag, a branch, a snapshot id or a time names. A time with no zone is in UTC. */
export function snapshotAt(state: TableState, given: string): Snapshot {
  const text = given.trim();
  const { refs } = state.metadata;
  const id = Object.hasOwn(refs, text) ? refs[text]['snapshot-id'] : SNAPSHOT_ID.test(text) ? BigInt(text) : undefined;
  const snapshot = state.snapshot(id ?? idAtTime(state, text));
  if (snapshot) return snapshot;
  throw new VarveError('config', `the table has no snapshot ${text}, or it has expired`, { fix: SEE_HISTORY });
}

/** The columns as they were when the snapshot was made. */
export function fieldsAt(state: TableState, { schemaId }: Snapshot): readonly Field[] {
  const schema = state.metadata.schemas.find((json) => json['schema-id'] === schemaId);
  return schema ? fieldsFromJson(schema) : state.layout().fields;
}

/** Whether `snapshotAt` could take the text for something other than a name. */
export function isIdOrTime(text: string): boolean {
  return SNAPSHOT_ID.test(text) || parseTimeMs(text) !== undefined;
}

/** By the log, not by ancestry: a snapshot that was rolled back later was still current in its day. */
function idAtTime({ metadata }: TableState, text: string): bigint {
  const timeMs = parseTimeMs(text);
  if (timeMs === undefined) {
    throw new VarveError('config', `"${text}" is not one of the table's tags, a snapshot id or a time`, {
      fix: `write a time as 2026-01-31T09:30:00Z; ${SEE_HISTORY}`,
    });
  }
  const log = metadata['snapshot-log'];
  const entry = log.findLast((each) => each['timestamp-ms'] <= timeMs);
  if (entry) return entry['snapshot-id'];
  const start = log.length > 0 ? `starts at ${new Date(log[0]['timestamp-ms']).toISOString()}` : 'is empty';
  throw new VarveError('config', `the table's history ${start}, so it has nothing for ${text}`, { fix: SEE_HISTORY });
}

function parseTimeMs(text: string): number | undefined {
  const time = new TimeScanner();
  const bytes = new TextEncoder().encode(text);
  if (!time.scanTimestamp(new DataView(bytes.buffer), 0, bytes.length)) return undefined;
  return time.days * DAY_MS + (time.seconds - time.offsetSeconds) * SECOND_MS + Math.floor(time.micros / 1000);
}
