import type { Field } from '../../../core/columns/types.ts';
import { chooseFrom } from '../../../core/config/suggest.ts';
import type { PartitionTerm } from '../../../core/config/table-terms.ts';
import { VarveError } from '../../../core/errors.ts';
import { allFields } from '../../../core/table/schema.ts';

const TIME_KINDS = new Set(['timestamp', 'timestamp_ntz', 'date']);

/** The path of the column that gives a row's age: the one named, or else the only time among the table's keys. */
export function retentionColumn(
  named: string | undefined,
  fields: readonly Field[],
  keys: readonly PartitionTerm[],
): string {
  const times = allFields(fields).flatMap(({ path, field, repeated }) =>
    !repeated && TIME_KINDS.has(field.type.kind) ? path : [],
  );
  const candidates = times.filter((path) => (named ? path === named : keys.some(({ column }) => column === path)));
  if (candidates.length === 1) return candidates[0];
  const cause = named ? `${named} is not a timestamp or date column` : 'it is not clear which column gives their age';
  const choice = named ? chooseFrom(named, times) : `set retain_by to one of: ${times.join(', ')}`;
  const fix = times.length > 0 ? choice : 'declare a timestamp column under `schema`';
  throw new VarveError('config', `old rows cannot be dropped: ${cause}`, { fix });
}
