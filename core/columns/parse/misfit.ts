import { formatType, type DataType } from '../types.ts';

/** Why a value cannot be stored. It never quotes the value, and is made once, so that bad records stay cheap. */
export interface Misfit {
  cause: string;
  fix: string;
}

/** `found` is such as "text" or "a list". */
export function wrongKind(found: string, type: DataType, holder: string): Misfit {
  const wanted = type.kind === 'struct' || type.kind === 'list' || type.kind === 'map' ? type.kind : formatType(type);
  return { cause: `expected ${wanted}, found ${found}`, fix: `mend the record, or declare the field as ${holder}` };
}

export const MISSING: Misfit = {
  cause: 'the value is missing or null, but the field is declared not null',
  fix: 'mend the record, or remove "not null" from the type',
};
