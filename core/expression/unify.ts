import { formatType, type DataType } from '../columns/types.ts';
import { cast, isExact, isNumeric, isText, isTimestamp, scaleOf } from './cast.ts';
import { constantOf, DOUBLE, isUntyped, LONG, mistake, STRING, type Expression } from './expression.ts';

export const MAX_PRECISION = 38;
const INT_DIGITS = 10;
const LONG_DIGITS = 19;

/** Casts the operands to the narrowest type that holds them all. Constant text takes the others' type. */
export function unify(operands: readonly Expression[], what: string): Expression[] {
  const typed = operands.filter((operand) => !isUntyped(operand));
  const firm = typed.filter((operand) => !(isText(operand.type) && constantOf(operand) !== undefined));
  const types = (firm.length > 0 ? firm : typed).map((operand) => operand.type);
  const type = types.reduce((a, b) => commonType(a, b, what), types[0] ?? STRING);
  return operands.map((operand) => cast(operand, type));
}

/** The operand as `type`, which it must already fit without a cast being written. */
export function expect(operand: Expression, type: DataType, what: string): Expression {
  const isLoose = isUntyped(operand) || (isText(operand.type) && constantOf(operand) !== undefined);
  const common = isLoose ? type : tryCommonType(operand.type, type);
  if (common && (common.kind === type.kind || (isTimestamp(common) && isTimestamp(type)))) return cast(operand, type);
  throw mistake(
    `${what} takes ${formatType(type)}, not ${formatType(operand.type)}`,
    `write cast(... as ${formatType(type)})`,
  );
}

export function precisionOf(type: DataType): number {
  if (type.kind === 'decimal') return type.precision;
  return type.kind === 'int' ? INT_DIGITS : LONG_DIGITS;
}

export function decimal(precision: number, scale: number): DataType {
  return { kind: 'decimal', precision: Math.min(precision, MAX_PRECISION), scale };
}

function commonType(a: DataType, b: DataType, what: string): DataType {
  const type = tryCommonType(a, b);
  if (type) return type;
  throw mistake(`${what} mixes ${formatType(a)} and ${formatType(b)}`, "cast one to the other's type");
}

function tryCommonType(a: DataType, b: DataType): DataType | undefined {
  if (formatType(a) === formatType(b)) return a;
  if (isText(a) && isText(b)) return STRING;
  if (isNumeric(a) && isNumeric(b)) return commonNumber(a, b);
  const [instant, other] = isTimestamp(a) ? [a, b] : [b, a];
  if (!isTimestamp(instant) || !(isTimestamp(other) || other.kind === 'date')) return undefined;
  return other.kind === 'timestamp' ? other : instant;
}

function commonNumber(a: DataType, b: DataType): DataType {
  if (a.kind === 'double' || b.kind === 'double') return DOUBLE;
  if (!isExact(a) || !isExact(b)) return { kind: 'float' };
  if (a.kind !== 'decimal' && b.kind !== 'decimal') return LONG;
  const scale = Math.max(scaleOf(a), scaleOf(b));
  return decimal(Math.max(precisionOf(a) - scaleOf(a), precisionOf(b) - scaleOf(b)) + scale, scale);
}
