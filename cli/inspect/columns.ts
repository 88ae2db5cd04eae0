import type { TypedKey } from '../../connectors/compaction/plan/key-spans.ts';
import type { Field } from '../../core/columns/types.ts';
import { chooseFrom } from '../../core/config/suggest.ts';
import { VarveError } from '../../core/errors.ts';

/** Lets any column be measured as if it were the sort key. */
export function keyOfColumn({ id = -1, type }: Field): TypedKey {
  return { sourceId: id, sourceType: type, transform: { kind: 'identity' }, descending: false, nullsFirst: true };
}

export function noSuchColumn(name: string, known: readonly string[]): VarveError {
  return new VarveError('config', `--column names ${name}, and no such column has bounds`, {
    fix: chooseFrom(name, known),
  });
}
