import type { Case, Suite } from './suite.ts';

export interface Chosen {
  name: string;
  description: string;
  cases: [string, Case][];
}

/** The named suites, or else all. Of each, the named cases if there are any, or else all. */
export function choose(suites: Record<string, Suite>, names: string[]): { chosen: Chosen[]; unknown: string[] } {
  const suiteNames = names.filter((name) => Object.hasOwn(suites, name));
  const caseNames = names.filter((name) => !suiteNames.includes(name));
  const chosen = (suiteNames.length > 0 ? suiteNames : Object.keys(suites)).flatMap((name) => {
    const { description, cases } = suites[name];
    const named = Object.entries(cases).filter(([caseName]) => caseNames.some((word) => selects(word, caseName)));
    if (named.length > 0) return { name, description, cases: named };
    return suiteNames.length > 0 || caseNames.length === 0 ? { name, description, cases: Object.entries(cases) } : [];
  });
  const allCases = chosen.flatMap(({ cases }) => cases.map(([caseName]) => caseName));
  return { chosen, unknown: caseNames.filter((word) => !allCases.some((caseName) => selects(word, caseName))) };
}

function selects(word: string, caseName: string): boolean {
  return word === caseName || caseName.split('/').includes(word);
}
