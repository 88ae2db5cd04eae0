import { VarveError } from '../errors.ts';
import { numberProperty, type Properties } from './properties.ts';

/**
 * The version of all that varve keeps in a table: properties, side files, summaries and file names. Raise it when any of
 * them changes its shape or meaning, and make a fixture with test/stored/make.ts. Every earlier one must stay readable.
 */
export const STATE_VERSION = 1;

/** Absent in version 1. A later release sets it where an earlier one's commits or upkeep would do harm. */
const STATE_VERSION_KEY = 'varve.state-version';

export function checkStateVersion(location: string, properties: Properties): void {
  refuseLaterVersion(`the table ${location}`, numberProperty(properties, STATE_VERSION_KEY));
}

export function refuseLaterVersion(subject: string, version: unknown): void {
  if (typeof version !== 'number' || version <= STATE_VERSION) return;
  const message = `${subject} was written by a later release, in version ${version} of varve's format; this one knows up to ${STATE_VERSION}`;
  throw new VarveError('unreadable', message, { fix: 'upgrade varve' });
}
