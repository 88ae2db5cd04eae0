import type { A_Const, A_Expr, BooleanTest, CaseExpr, FuncCall, Node, TypeCast, TypeName } from 'libpg-query';
import { MAX_INT64_DIGITS, REST_FIELD, type DataType, type Field } from '../columns/types.ts';
import { chooseFrom } from '../config/suggest.ts';
import { parseType } from '../config/type-text.ts';
import { arithmetic, isOperator, negate } from './arithmetic.ts';
import { cast } from './cast.ts';
import { compare, isComparison, isIn } from './compare.ts';
import { BOOLEAN, constant, DATE, DOUBLE, INT, LONG, mistake, STRING, type Expression } from './expression.ts';
import { extreme, MATH_FUNCTIONS } from './functions/math.ts';
import type { FunctionTable } from './functions/signature.ts';
import { join, TEXT_FUNCTIONS } from './functions/text.ts';
import { NOW, shift, TIME_FUNCTIONS } from './functions/time.ts';
import { like } from './like.ts';
import { caseOf, coalesce, isNull, isTrue, junction, not, NULL } from './logic.ts';
import { columnNamed, findField, member, subscript } from './nested.ts';
import { failingIfSetAside } from './set-aside.ts';
import { decimal, MAX_PRECISION } from './unify.ts';

const FUNCTIONS: FunctionTable = { ...TEXT_FUNCTIONS, ...MATH_FUNCTIONS, ...TIME_FUNCTIONS };

export interface TranslateOptions {
  /** Makes `now()` a constant, so that statistics can decide it. */
  nowMs?: number;
  /** For rows on their way to a table: one has no answer if a value that it needs went to `_rest`. */
  isIncoming?: boolean;
}

/** Turns the parser's tree into a typed expression over `fields`. */
export class Translator {
  /** The top-level columns met so far. */
  readonly columnNames = new Set<string>();
  private readonly fields: readonly Field[];
  private readonly now: Expression;
  private readonly heedsRest: boolean;

  constructor(fields: readonly Field[], { nowMs, isIncoming = false }: TranslateOptions = {}) {
    this.fields = fields;
    this.heedsRest = isIncoming && fields.some(({ name }) => name === REST_FIELD.name);
    this.now = nowMs === undefined ? NOW : constant(NOW.type, BigInt(Math.floor(nowMs)) * 1000n);
  }

  translate(node: Node): Expression {
    if ('A_Const' in node) return literal(node.A_Const);
    if ('ColumnRef' in node) return this.column(node.ColumnRef.fields!);
    if ('A_Expr' in node) return this.operation(node.A_Expr);
    if ('FuncCall' in node) return this.call(node.FuncCall);
    if ('CaseExpr' in node) return this.cases(node.CaseExpr);
    if ('BooleanTest' in node) return this.truthTest(node.BooleanTest);
    if ('TypeCast' in node) return cast(this.translate(node.TypeCast.arg!), typeNamed(node.TypeCast.typeName!));
    if ('CoalesceExpr' in node) return coalesce(this.all(node.CoalesceExpr.args));
    if ('MinMaxExpr' in node) {
      return extreme(node.MinMaxExpr.op === 'IS_GREATEST' ? '>=' : '<=', this.all(node.MinMaxExpr.args));
    }
    if ('A_Indirection' in node) {
      const { arg, indirection = [] } = node.A_Indirection;
      return 'ColumnRef' in arg!
        ? this.column([...arg.ColumnRef.fields!, ...indirection])
        : this.descend(this.translate(arg!), indirection);
    }
    if ('NullTest' in node) {
      return negatedIf(node.NullTest.nulltesttype === 'IS_NOT_NULL', isNull(this.translate(node.NullTest.arg!)));
    }
    if ('BoolExpr' in node) {
      const { boolop, args } = node.BoolExpr;
      return boolop === 'NOT_EXPR'
        ? not(this.all(args)[0])
        : junction(boolop === 'AND_EXPR' ? 'and' : 'or', this.all(args));
    }
    if ('SQLValueFunction' in node)
      return node.SQLValueFunction.op === 'SVFOP_CURRENT_DATE' ? cast(this.now, DATE) : this.now;
    throw unsupported('this kind of SQL, such as a subquery or an array,');
  }

  private all(nodes: readonly Node[] = []): Expression[] {
    return nodes.map((node) => this.translate(node));
  }

  private column([first, ...steps]: readonly Node[]): Expression {
    const field = this.fields[findField(this.fields, nameOf(first))];
    this.columnNames.add(field.name);
    if (!this.heedsRest) return this.descend(columnNamed(field), steps);
    this.columnNames.add(REST_FIELD.name);
    // A list or a map is set aside whole, so `_rest` is asked about the way through structs only.
    let column = columnNamed(field);
    let taken = 0;
    while (taken < steps.length && column.type.kind === 'struct') column = this.descend(column, [steps[taken++]]);
    return this.descend(failingIfSetAside(column), steps.slice(taken));
  }

  private descend(root: Expression, steps: readonly Node[]): Expression {
    return steps.reduce((parent: Expression, step) => {
      if (!('A_Indices' in step)) return member(parent, nameOf(step));
      if (step.A_Indices.is_slice) throw unsupported('a slice');
      return subscript(parent, this.translate(step.A_Indices.uidx!));
    }, root);
  }

  private operation({ kind, name, lexpr, rexpr }: A_Expr): Expression {
    const operator = nameOf(name!.at(-1)!);
    if (kind === 'AEXPR_OP') return lexpr ? this.binary(operator, lexpr, rexpr!) : this.unary(operator, rexpr!);
    const left = this.translate(lexpr!);
    if (kind === 'AEXPR_LIKE' || kind === 'AEXPR_ILIKE') {
      const escaped = 'FuncCall' in rexpr! && nameOf(rexpr.FuncCall.funcname!.at(-1)!) === 'like_escape';
      const [pattern, escape] = this.all(escaped ? rexpr.FuncCall.args : [rexpr!]);
      return negatedIf(operator.startsWith('!'), like(left, pattern, escape, kind === 'AEXPR_ILIKE'));
    }
    const rights = this.all('List' in rexpr! ? rexpr.List.items : [rexpr!]);
    switch (kind) {
      case 'AEXPR_IN':
        return negatedIf(operator === '<>', isIn(left, rights));
      case 'AEXPR_BETWEEN':
      case 'AEXPR_NOT_BETWEEN':
        return negatedIf(
          kind !== 'AEXPR_BETWEEN',
          junction('and', [compare('>=', left, rights[0]), compare('<=', left, rights[1])]),
        );
      case 'AEXPR_DISTINCT':
      case 'AEXPR_NOT_DISTINCT': {
        const bothNull = junction('and', [isNull(left), isNull(rights[0])]);
        return negatedIf(kind === 'AEXPR_DISTINCT', junction('or', [bothNull, isTrue(compare('=', left, rights[0]))]));
      }
      case 'AEXPR_NULLIF':
        return caseOf([{ when: compare('=', left, rights[0]), result: NULL }], left);
      default:
        throw unsupported('this operator');
    }
  }

  private unary(operator: string, operand: Node): Expression {
    if (operator !== '-' && operator !== '+') throw unsupported(`the operator ${operator}`);
    return operator === '-' ? negate(this.translate(operand)) : this.translate(operand);
  }

  private binary(operator: string, leftNode: Node, rightNode: Node): Expression {
    const [before, after] = [intervalOf(leftNode), intervalOf(rightNode)];
    if (before !== undefined && operator === '+') return shift(this.translate(rightNode), before, 1);
    if (after !== undefined && (operator === '+' || operator === '-')) {
      return shift(this.translate(leftNode), after, operator === '+' ? 1 : -1);
    }
    const [left, right] = this.all([leftNode, rightNode]);
    if (operator === '||') return join([left, right]);
    if (isOperator(operator)) return arithmetic(operator, left, right);
    if (isComparison(operator)) return compare(operator, left, right);
    throw mistake(`there is no operator ${operator}`, 'use = <> < <= > >= + - * / % || AND OR, with spaces around it');
  }

  private call({ funcname, args = [], funcformat: _format, location: _location, ...extras }: FuncCall): Expression {
    const name = nameOf(funcname!.at(-1)!);
    if (!Object.hasOwn(FUNCTIONS, name))
      throw mistake(`there is no function ${name}()`, chooseFrom(name, Object.keys(FUNCTIONS)));
    if (Object.keys(extras).length > 0) throw unsupported('an aggregate or a window');
    if (name === 'now' && args.length === 0) return this.now;
    const { arity, build } = FUNCTIONS[name];
    if (args.length >= arity[0] && args.length <= arity[1]) return build(this.all(args), name);
    const wanted = arity[0] === arity[1] ? arity[0] : `${arity[0]} or more`;
    throw mistake(`${name}() cannot take ${args.length} arguments`, `give it ${wanted}`);
  }

  private cases({ arg, args = [], defresult }: CaseExpr): Expression {
    const subject = arg && this.translate(arg);
    const branches = args.flatMap((node) => {
      if (!('CaseWhen' in node)) return [];
      const [when, result] = this.all([node.CaseWhen.expr!, node.CaseWhen.result!]);
      return { when: subject ? compare('=', subject, when) : when, result };
    });
    return caseOf(branches, defresult && this.translate(defresult));
  }

  private truthTest({ arg, booltesttype: test }: BooleanTest): Expression {
    const operand = this.translate(arg!);
    const holds = test!.endsWith('UNKNOWN') ? isNull(operand) : isTrue(negatedIf(test!.endsWith('FALSE'), operand));
    return negatedIf(test!.startsWith('IS_NOT'), holds);
  }
}

/** A number with a point is an exact decimal, and one with an exponent is a double. */
function literal({ isnull, boolval, ival, sval, fval }: A_Const): Expression {
  if (isnull) return NULL;
  if (boolval) return constant(BOOLEAN, boolval.boolval ?? false);
  if (ival) return constant(INT, ival.ival ?? 0);
  if (sval) return constant(STRING, sval.sval ?? '');
  if (!fval) throw unsupported('a bit string');
  const text = fval.fval!.replaceAll('_', '');
  const [, sign, whole, fraction] = /^(-?)(\d*)(?:\.(\d*))?$/.exec(text) ?? [];
  const digits = (whole ?? '') + (fraction ?? '');
  if (digits === '' || digits.length > MAX_PRECISION) return constant(DOUBLE, Number(text));
  const unscaled = BigInt(sign + digits);
  const isLong =
    fraction === undefined && (digits.length <= MAX_INT64_DIGITS || BigInt.asIntN(64, unscaled) === unscaled);
  return constant(isLong ? LONG : decimal(digits.length, fraction?.length ?? 0), unscaled);
}

/** What the parser makes of SQL's type names, where a pipeline file would say otherwise. */
const TYPE_NAMES = new Map([
  ['int2', 'int'],
  ['int4', 'int'],
  ['int8', 'long'],
  ['float4', 'float'],
  ['float8', 'double'],
  ['numeric', 'decimal'],
  ['bool', 'boolean'],
  ['varchar', 'string'],
  ['text', 'string'],
  ['blob', 'binary'],
  ['timestamptz', 'timestamp'],
]);

function typeNamed({ names, typmods, arrayBounds }: TypeName): DataType {
  const name = nameOf(names!.at(-1)!);
  if (name === 'interval')
    throw mistake('an interval can only be added to or taken from a time', "write ts - interval '1 day'");
  if (arrayBounds) throw unsupported('a cast to an array');
  const ownName = TYPE_NAMES.get(name) ?? name;
  return parseType(ownName === 'decimal' && typmods ? `decimal(${typmods.map(integerOf).join(', ')})` : ownName);
}

/** How the parser marks the unit in `interval '1' day`. */
const INTERVAL_UNITS: Record<number, string> = {
  2: 'month',
  4: 'year',
  8: 'day',
  1024: 'hour',
  2048: 'minute',
  4096: 'second',
};

function intervalOf(node: Node): string | undefined {
  const { arg, typeName }: TypeCast = 'TypeCast' in node ? node.TypeCast : {};
  if (!typeName || nameOf(typeName.names!.at(-1)!) !== 'interval' || !('A_Const' in arg!)) return undefined;
  const unit = typeName.typmods ? INTERVAL_UNITS[integerOf(typeName.typmods[0])] : '';
  return `${arg.A_Const.sval?.sval} ${unit}`.trim();
}

function integerOf(node: Node): number {
  return 'A_Const' in node ? (node.A_Const.ival?.ival ?? 0) : NaN;
}

function nameOf(node: Node): string {
  if ('String' in node) return node.String.sval!;
  throw unsupported('*');
}

function negatedIf(negates: boolean, condition: Expression): Expression {
  return negates ? not(condition) : condition;
}

function unsupported(what: string): Error {
  return mistake(`${what} is not part of the expression language`, 'see docs/processors.md for what is');
}
