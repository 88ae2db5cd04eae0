import { isNullAt, type Column, type ColumnBatch } from '../columns/batch.ts';
import { formatScalar } from '../columns/text.ts';
import { childrenOf, elementTypeOf, formatType, type DataType, type TimeUnit } from '../columns/types.ts';
import { VarveError } from '../errors.ts';

export const MICROS_PER_UNIT: Record<TimeUnit, number> = { s: 1e6, ms: 1e3, us: 1, ns: 1e-3 };

/**
 * Epoch seconds in a `timestamp(ms)` column are valid times in January 1970. No one value is wrong, since a birthday may
 * lie there. But a new pipeline whose every value does has the wrong unit, and this is the error that stops it.
 */
export function wrongUnitIn({ fields, columns, length }: ColumnBatch): VarveError | undefined {
  return fields.flatMap(({ name, type }, index) => wrongUnits(name, type, columns[index], length))[0];
}

/** The unit in which this number is a time in this century, if there is one. */
export function likelyUnit(number: number): TimeUnit | undefined {
  const units = Object.keys(MICROS_PER_UNIT) as TimeUnit[];
  return units.find((unit) => {
    const micros = number * MICROS_PER_UNIT[unit];
    return micros >= startOfYear(2000) && micros < startOfYear(2100);
  });
}

/** In microseconds. */
export function startOfYear(year: number): number {
  return Date.UTC(year, 0) * MICROS_PER_UNIT.ms;
}

function wrongUnits(path: string, type: DataType, column: Column, length: number): VarveError[] {
  if (column.layout === 'struct') {
    return childrenOf(type).flatMap((child, index) =>
      wrongUnits(`${path}.${child.name}`, child.type, column.children[index], length),
    );
  }
  if (column.layout === 'list' && (type.kind === 'list' || type.kind === 'map')) {
    return wrongUnits(path, elementTypeOf(type), column.elements, column.offsets[length]);
  }
  if (column.layout !== 'int64' || !('unit' in type) || type.unit === undefined) return [];
  let example: { micros: bigint; meant: TimeUnit } | undefined;
  for (let row = 0; row < length; row++) {
    const micros = column.values[row];
    // Producers write 0 or -1 for a time that is not set.
    if (isNullAt(column, row) || (micros <= 0n && micros >= -MICROS_PER_UNIT[type.unit])) continue;
    const meant = likelyUnit(Number(micros) / MICROS_PER_UNIT[type.unit]);
    if (meant === undefined || meant === type.unit) return [];
    example ??= { micros, meant };
  }
  if (!example) return [];
  const { micros, meant } = example;
  const message = `field "${path}" is ${formatType(type)}, but its numbers look like ${meant}: they would be stored as times such as ${formatScalar(micros, type)}`;
  const fix = `declare it as ${type.kind}(${meant}); if those times are meant, declare it as long, and derive the timestamp with epoch_ms() or to_timestamp()`;
  return [new VarveError('badRecord', message, { fix })];
}
