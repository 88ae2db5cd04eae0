import { chooseFrom } from '../core/config/suggest.ts';
import { VarveError } from '../core/errors.ts';
import type { SinkTable } from '../core/table/table-sink.ts';

/** The table that `--table` names, or else the main one. */
export function chooseTable(tables: readonly SinkTable[], target: string, wanted: string | undefined): SinkTable {
  const chosen = wanted === undefined ? tables[0] : tables.find(({ name }) => name === wanted);
  if (chosen) return chosen;
  const names = tables.map(({ name }) => name);
  throw new VarveError('config', `${target} has no table ${wanted}`, { fix: chooseFrom(wanted!, names) });
}
