import { VarveError } from '../errors.ts';

/** Both count from 1. */
export interface Place {
  line: number;
  column: number;
}

export interface ConfigProblem {
  /** A pipeline given as an object has no places. */
  place: Place | undefined;
  cause: string;
  fix: string;
}

const MOST_PROBLEMS_SHOWN = 50;

/** Everything that is wrong with one pipeline, in the order of its lines. */
export class ConfigError extends VarveError {
  readonly file: string;
  readonly problems: readonly ConfigProblem[];

  constructor(file: string, problems: readonly ConfigProblem[]) {
    const sorted = problems.toSorted((a, b) => comparePlaces(a.place, b.place));
    const lines = sorted.slice(0, MOST_PROBLEMS_SHOWN).map((problem) => formatProblem(file, problem));
    if (sorted.length > lines.length) lines.push(`and ${sorted.length - lines.length} more`);
    super('config', lines.join('\n'));
    this.file = file;
    this.problems = sorted;
  }
}

function formatProblem(file: string, { place, cause, fix }: ConfigProblem): string {
  return `${file}${place ? `:${place.line}:${place.column}` : ':'} ${cause}\n  fix: ${fix}`;
}

function comparePlaces(a: Place | undefined, b: Place | undefined): number {
  return (a?.line ?? 0) - (b?.line ?? 0) || (a?.column ?? 0) - (b?.column ?? 0);
}
