import type { DataType } from '../../columns/types.ts';
import { constantOf, mistake, type Expression } from '../expression.ts';
import { overScalars, type ScalarFunction } from '../kernels.ts';
import { expect } from '../unify.ts';

export interface SqlFunction {
  /** The least and the most arguments. */
  arity: readonly [number, number];
  build(args: readonly Expression[], name: string): Expression;
}

export type FunctionTable = Readonly<Record<string, SqlFunction>>;

/** A function of stored values, whose last `optional` parameters may be left out. */
export function simple(
  parameters: readonly DataType[],
  result: DataType,
  compute: ScalarFunction,
  optional = 0,
): SqlFunction {
  return {
    arity: [parameters.length - optional, parameters.length],
    build(args, name) {
      const typed = args.map((arg, index) => expect(arg, parameters[index], `${name}()`));
      return overScalars(result, typed, compute);
    },
  };
}

export function constantText(arg: Expression, name: string, example: string): string {
  const value = constantOf(arg);
  if (typeof value === 'string') return value;
  throw mistake(`${name}() takes constant text here`, `write it as in ${example}`);
}
