import { messageOf, VarveError } from '../errors.ts';

/** A number that a double would round, as it was written. */
export interface RawNumber {
  readonly rawJSON: string;
}

/** Node has these, and TypeScript's library does not yet. */
const json = JSON as unknown as {
  parse(text: string, reviver: (key: string, value: unknown, context: { source: string }) => unknown): unknown;
  rawJSON(text: string): RawNumber;
};

/** Snapshot ids become bigints, and any other number that a double would change stays a `RawNumber`. */
export function parseExactJson(text: string, source: string): unknown {
  try {
    return json.parse(text, (key, value, context) => {
      if (typeof value !== 'number') return value;
      if (key.endsWith('snapshot-id')) return BigInt(context.source);
      return String(value) === context.source ? value : json.rawJSON(context.source);
    });
  } catch (cause) {
    throw new VarveError('unreadable', `${source} is not valid JSON: ${messageOf(cause)}`, { cause });
  }
}

export function formatExactJson(value: object): string {
  return JSON.stringify(value, (_, member) => (typeof member === 'bigint' ? json.rawJSON(String(member)) : member));
}

export function nearestNumber(value: number | RawNumber): number {
  return typeof value === 'number' ? value : Number(value.rawJSON);
}
