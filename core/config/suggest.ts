import { distance } from 'fastest-levenshtein';

/** The known name that a wrong one was most likely meant to be, if any is near enough. */
export function suggest(wrong: string, known: Iterable<string>): string | undefined {
  const typed = bare(wrong);
  let best: string | undefined;
  let fewestEdits = Math.max(2, Math.floor(typed.length / 3)) + 1;
  for (const name of known) {
    const edits = distance(typed, bare(name));
    if (edits < fewestEdits && edits < typed.length) [best, fewestEdits] = [name, edits];
  }
  return best;
}

/** A fix for a name that is not among the known ones. */
export function chooseFrom(wrong: string, known: readonly string[]): string {
  const near = suggest(wrong, known);
  return near === undefined ? `use one of: ${known.join(', ')}` : `did you mean "${near}"?`;
}

function bare(name: string): string {
  return name.toLowerCase().replace(/[-_. ]/g, '');
}
