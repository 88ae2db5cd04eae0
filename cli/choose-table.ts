import { chooseFrom } from '../core/config/suggest.ts';
import { VarveError } from '../core/errors.ts';
import type { SinkTable } from '../core/table/table-sink.ts';

/** The table that `--table` names, or else the main one. */
export function chooseTable(tables: readonly SinkTable[], target: string, wanted: string | undefined): SinkTable {
  if (wanted === undefined) return tables[0];
  const chosen = tables.find(({ name, role }) => (wanted === 'rejects' ? role === wanted : name === wanted));
  if (chosen) return chosen;
  if (wanted === 'rejects') {
    const fix = 'if there should be some, give the pipeline file, which says where they go';
    throw new VarveError('config', `${target} has no rejects`, { fix });
  }
  const names = tables.map(({ name }) => name);
  throw new VarveError('config', `${target} has no table ${wanted}`, { fix: chooseFrom(wanted, names) });
}
