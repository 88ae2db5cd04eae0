import { InvalidArgumentError } from 'commander';
import { VarveError } from '../core/errors.ts';

export const TABLE_HELP = 'a pipeline file, a folder or a URL';

/** For a flag that may be repeated. */
export function collect(text: string, earlier: readonly string[] = []): string[] {
  return [...earlier, text];
}

/** Were the last `--where` to win, a second one could silently widen a change. The line breaks end any `--` comment. */
export function bothConditions(condition: string, earlier: string | undefined): string {
  return earlier === undefined ? condition : `(${earlier}\n) and (${condition}\n)`;
}

export function columnNames(text: string, earlier: readonly string[] = []): string[] {
  const names = text.split(',').map((name) => name.trim());
  if (names.every((name) => name === '')) throw new InvalidArgumentError('Name a column, as in ts,host.');
  return [...earlier, ...names.filter((name) => name !== '')];
}

export function wholeNumber(least: number, most = Infinity): (text: string) => number {
  return (text) => {
    // varve prints numbers with thousands separators, so they may come back with them.
    const number = /^\d+([,_]\d{3})*$/.test(text.trim()) ? Number(text.replace(/[,_]/g, '')) : NaN;
    if (number >= least && number <= most) return number;
    throw new InvalidArgumentError(`Give a whole number from ${least} ${most === Infinity ? 'up' : `to ${most}`}.`);
  };
}

/** What one action of a command takes, such as `create` of `varve tag`. */
export interface Verb<Flags> {
  /** What must follow it, as the help spells that. */
  operand?: string;
  flags?: readonly (keyof Flags & string)[];
}

/** A flag that was silently ignored, such as `--dry-run`, would do what the user asked not to do. */
export function checkVerb<Name extends string, Flags>(
  verbs: Record<Name, Verb<Flags>>,
  name: Name,
  given: string | undefined,
  givenFlags: Flags,
): void {
  const { operand, flags = [] } = verbs[name];
  const spell = (flag: string): string => `--${flag.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
  const all = Object.values<Verb<Flags>>(verbs).flatMap((verb) => verb.flags ?? []);
  const stray = all.find((flag) => givenFlags[flag] !== undefined && !flags.includes(flag));
  if (stray) throw usageError(`${name} does not take ${spell(stray)}`, 'leave it out');
  if (operand && given === undefined) throw usageError(`${name} needs ${operand}`, `write: ${name} ${operand}`);
  if (operand || given === undefined) return;
  const fix = flags.length > 0 ? `it takes only flags: ${flags.map(spell).join(', ')}` : 'leave it out';
  throw usageError(`${name} does not take "${given}"`, fix);
}

export function usageError(cause: string, fix: string): VarveError {
  return new VarveError('config', cause, { fix });
}
