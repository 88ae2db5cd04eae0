import { formatScalar } from '../../../core/columns/text.ts';
import type { DataType, Field } from '../../../core/columns/types.ts';
import type { Scalar } from '../../../core/columns/values.ts';
import { kindOf } from '../../../core/errors.ts';
import { compileCondition } from '../../../core/expression/compile.ts';
import type { Bounds, BoundsOf } from '../../../core/expression/judge.ts';
import { compareScalars } from '../../../core/table/bounds.ts';
import type { DataFile } from '../../../core/table/layout.ts';
import { TableBounds } from '../../../core/table/scan/table-bounds.ts';
import type { Draft, Table } from '../../../core/table/table.ts';
import { addDebts, EVERY_ROW } from '../pending.ts';
import { fieldsOfView, keyIdsOf, readViews } from './list.ts';

const RANGED_KINDS = new Set(['int', 'long', 'date', 'timestamp', 'timestamp_ntz', 'string']);
const MAX_RANGES = 16;

type Range = [lower: Scalar, upper: Scalar];

/**
 * Records that each view must be rebuilt wherever these files of the main table have rows. The region is made of
 * ranges of key columns, so it works for a view that lacks the columns by which the rows were chosen.
 */
export async function oweRebuilds(draft: Draft, main: Table, changed: readonly DataFile[]): Promise<void> {
  const views = readViews(draft.state);
  if (views.length === 0 || changed.length === 0) return;
  const layout = draft.layout();
  const tableBounds = new TableBounds(draft.state);
  const files = changed.map((file) => tableBounds.ofFile(file));
  const debts = views.map((view) => {
    const keyIds = [...keyIdsOf(layout), ...view.keyIds];
    const keys = fieldsOfView(view, layout.fields).filter(({ id }) => keyIds.includes(id!));
    const rebuild = keys.flatMap((key) => conditionOn(key, files) ?? []).join(' and ') || EVERY_ROW;
    return { address: view.address, tableUuid: view.tableUuid, files: [], rebuild };
  });
  await addDebts(draft, main, debts);
}

export function quoteName(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

/** True of every row in the files. Undefined if their bounds do not tell. */
function conditionOn(field: Field, files: readonly BoundsOf[]): string | undefined {
  if (!RANGED_KINDS.has(field.type.kind)) return undefined;
  const all = files.map((boundsOf): Bounds => boundsOf([field.name]) ?? { mayBeNull: true, mayHaveValue: true });
  const valued = all.filter(({ mayHaveValue }) => mayHaveValue);
  if (valued.some(({ lower, upper }) => lower === undefined || upper === undefined)) return undefined;
  const name = quoteName(field.name);
  const terms = joinRanges(valued.map(({ lower, upper }) => [lower!, upper!])).map(
    ([lower, upper]) => `${name} between ${literalOf(lower, field.type)} and ${literalOf(upper, field.type)}`,
  );
  if (all.some(({ mayBeNull }) => mayBeNull)) terms.push(`${name} is null`);
  const condition = `(${terms.join(' or ')})`;
  return canBeWritten(condition, field) ? condition : undefined;
}

function joinRanges(ranges: Range[]): Range[] {
  const joined: Range[] = [];
  for (const [lower, upper] of ranges.sort(([a], [b]) => compareScalars(a, b))) {
    const last = joined.at(-1);
    if (!last || (compareScalars(lower, last[1]) > 0 && joined.length < MAX_RANGES)) joined.push([lower, upper]);
    else if (compareScalars(upper, last[1]) > 0) last[1] = upper;
  }
  return joined;
}

function literalOf(value: Scalar, type: DataType): string {
  const text = formatScalar(value, type);
  return type.kind === 'int' || type.kind === 'long' ? text : `'${text.replaceAll("'", "''")}'`;
}

/** SQL has no literal for some values, such as a year past 9999 or text with a zero byte. */
function canBeWritten(condition: string, field: Field): boolean {
  try {
    return !condition.includes('\0') && Boolean(compileCondition(condition, [field]));
  } catch (error) {
    if (kindOf(error) !== 'config') throw error;
    return false;
  }
}
