import { VarveError } from '../../core/errors.ts';
import { numberProperty } from '../../core/table/properties.ts';
import type { Draft, TableState } from '../../core/table/table.ts';

// The generation rises when what writers know of the table stops being true: at a rollback, and when its views change.
// Work that was begun in an earlier one is refused, and read again.

const GENERATION_KEY = 'varve.generation';

export function generationOf({ properties }: TableState): number {
  return numberProperty(properties, GENERATION_KEY) ?? 0;
}

export function raiseGeneration(draft: Draft): void {
  draft.setProperties({ [GENERATION_KEY]: String(generationOf(draft.base) + 1) });
}

export function checkGeneration(state: TableState, generation: number): void {
  if (generation !== generationOf(state))
    throw new VarveError('fenced', `${state.location} was rolled back, or its views have changed`);
}
