import { formatScalar } from '../../core/columns/text.ts';
import type { DataType, Field } from '../../core/columns/types.ts';
import type { Row, Value } from '../../core/columns/values.ts';
import type { Sample } from '../../core/pipeline/sample.ts';
import { likelyUnit, MICROS_PER_UNIT, startOfYear } from '../../core/pipeline/time-units.ts';

/** Columns whose middle value looks like a number that was read in the wrong unit. */
export function implausibleTimes({ columns, rows }: Sample): { cause: string; fix: string }[] {
  return columns.flatMap((field) =>
    inspect(
      field,
      field.name,
      rows.map((row) => row[field.name]),
    ),
  );
}

function inspect({ type }: Field, path: string, all: readonly Value[]): { cause: string; fix: string }[] {
  const values = all.filter((value) => value !== null);
  if (type.kind === 'struct') {
    return type.fields.flatMap((child) =>
      inspect(
        child,
        `${path}.${child.name}`,
        values.map((value) => (value as Row)[child.name]),
      ),
    );
  }
  if (type.kind === 'list') return inspect(type.element, `${path}[]`, (values as Value[][]).flat());
  if ((type.kind !== 'timestamp' && type.kind !== 'timestamp_ntz') || values.length === 0) return [];
  const middle = (values as bigint[]).toSorted((a, b) => Number(a - b))[values.length >> 1];
  const micros = Number(middle);
  const isPlausible = micros < 0 || (micros >= startOfYear(1971) && micros < startOfYear(2200));
  if (isPlausible) return [];
  return [{ cause: `${path} holds times such as ${formatScalar(middle, type)}`, fix: fixFor(micros, type) }];
}

function fixFor(micros: number, { kind, unit }: DataType & { kind: 'timestamp' | 'timestamp_ntz' }): string {
  const meant = unit && likelyUnit(micros / MICROS_PER_UNIT[unit]);
  if (!meant) return 'check the unit of the numbers in the input: s, ms, us or ns';
  return `the numbers look like ${meant}, not ${unit}: declare the column as ${kind}(${meant})`;
}
