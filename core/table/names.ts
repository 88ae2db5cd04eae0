import type { Runtime } from '../runtime.ts';
import { baseName, joinLocation } from '../storage/locations.ts';
import type { TableLayout } from './layout.ts';

/**
 * Each file that varve writes has `TABLE-TIME-RANDOM` in its name. That proves whose it is, and tells a sweep and a
 * commit alike whether it was named before a cutoff, without comparing two machines' clocks.
 */
const STAMP = /([0-9a-f]{12})-t(\d{13})-[0-9a-z]{1,32}/;
const TAG_LENGTH = 12;
const TIME_DIGITS = 13;

type Namer = Pick<Runtime, 'now' | 'uuid'>;

/** `partitionPath` is such as `ts_day=2026-01-01`, or empty. `run`, in hex, marks files that form one sorted run. */
export function newDataFileLocation(
  layout: Pick<TableLayout, 'tableUuid' | 'dataLocation'>,
  partitionPath: string,
  runtime: Namer,
  run?: string,
): string {
  const name = newStamp(layout.tableUuid, runtime) + (run ? `-r${run}` : '');
  return joinLocation(layout.dataLocation, partitionPath, `${name}.parquet`);
}

/** Undefined for a file that varve did not name. */
export function parseDataFileName(location: string): { createdMs: number; run: string | undefined } | undefined {
  const createdMs = namedAtMs(location);
  return createdMs === undefined ? undefined : { createdMs, run: /-r([0-9a-f]+)\.parquet$/.exec(location)?.[1] };
}

export function newStamp(tableUuid: string, runtime: Namer, notBeforeMs = 0): string {
  const time = String(Math.floor(Math.max(runtime.now(), notBeforeMs))).padStart(TIME_DIGITS, '0');
  return `${tagOf(tableUuid)}-t${time}-${runtime.uuid().replaceAll('-', '')}`;
}

/** When varve named the file. Undefined if it did not, or, given a table's id, if it did so for another table. */
export function namedAtMs(location: string, tableUuid?: string): number | undefined {
  const match = STAMP.exec(baseName(location));
  return match && (tableUuid === undefined || match[1] === tagOf(tableUuid)) ? Number(match[2]) : undefined;
}

/** The stamps of all the files that a text mentions. */
export function stampsIn(text: string): string[] {
  return text.match(new RegExp(STAMP, 'g')) ?? [];
}

/** The end of a UUID is random in every version. */
function tagOf(tableUuid: string): string {
  return tableUuid
    .toLowerCase()
    .replaceAll(/[^0-9a-f]/g, '')
    .slice(-TAG_LENGTH)
    .padStart(TAG_LENGTH, '0');
}
