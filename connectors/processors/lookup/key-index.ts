import { isNullAt, type Column } from '../../../core/columns/batch.ts';
import { formatScalar } from '../../../core/columns/text.ts';
import { formatType, isPrimitive, type DataType, type Field } from '../../../core/columns/types.ts';
import { valueAt, type Scalar } from '../../../core/columns/values.ts';
import { VarveError } from '../../../core/errors.ts';
import { compileExpression, compileForIncoming, type CompiledExpression } from '../../../core/expression/compile.ts';
import { distinctRows } from '../../../core/expression/kernels.ts';
import { toNumbers } from '../../../core/expression/numbers.ts';
import type { Path } from '../paths.ts';
import type { LookupRows } from './load.ts';

type Key = number | string;

const NO_MATCH = -1;

export function keysOf(fields: readonly Field[], path: Path): CompiledExpression {
  const keys = compileForIncoming(sqlOf(path), fields, 'value');
  if (isPrimitive(keys.type)) return keys;
  throw new VarveError('config', `lookup: the key ${path.join('.')} is ${formatType(keys.type)}`, {
    fix: 'name a field inside it',
  });
}

/** A lookup's rows by key, with the keys in the types that the pipeline's rows have. */
export class KeyIndex {
  private readonly paths: readonly Path[];
  private readonly types: readonly DataType[];
  private readonly rowByKey = new Map<Key, number>();

  constructor({ name, batch }: LookupRows, paths: readonly Path[], types: readonly DataType[]) {
    this.paths = paths;
    this.types = types;
    const refuse = (row: number, cause: string): never => {
      throw new VarveError('config', `lookup in ${name}, row ${row + 1}: ${cause}`, {
        fix: "give each row a key of its own, in the type of the pipeline's column",
      });
    };
    // By way of text, a key that the type cannot hold exactly is refused, and not rounded into a false match.
    const columns = paths.map((path, index) => {
      const isSame = formatType(keysOf(batch.fields, path).type) === formatType(types[index]);
      const text = isSame || types[index].kind.startsWith('timestamp') ? sqlOf(path) : `${sqlOf(path)}::string`;
      return compileExpression(text, batch.fields, types[index]).evaluate(batch, { nowMs: 0, fail: refuse });
    });
    const keyAt = this.keyReader(columns, batch.length);
    for (let row = 0; row < batch.length; row++) {
      const key = keyAt(row);
      if (key === undefined) continue;
      if (this.rowByKey.has(key)) refuse(row, `it has the same key as row ${this.rowByKey.get(key)! + 1}`);
      this.rowByKey.set(key, row);
    }
  }

  over(rows: LookupRows): KeyIndex {
    return new KeyIndex(rows, this.paths, this.types);
  }

  takes(types: readonly DataType[]): boolean {
    return String(types.map(formatType)) === String(this.types.map(formatType));
  }

  /** The lookup's row for each key, or -1. */
  find(columns: readonly Column[], length: number): Int32Array {
    const keyAt = this.keyReader(columns, length);
    const matchOf = (row: number): number => this.rowByKey.get(keyAt(row)!) ?? NO_MATCH;
    const matches = new Int32Array(length);
    if (columns.length === 1 && columns[0].layout === 'bytes') {
      const { firstRows, slots } = distinctRows(columns[0], length);
      const distinctMatches = Int32Array.from(firstRows, matchOf);
      for (let row = 0; row < length; row++) matches[row] = distinctMatches[slots[row]];
    } else {
      for (let row = 0; row < length; row++) matches[row] = matchOf(row);
    }
    return matches;
  }

  /** Undefined for a key that holds a null. */
  private keyReader(columns: readonly Column[], length: number): (row: number) => Key | undefined {
    const parts = columns.map((column, index) => partReader(column, this.types[index], length));
    if (parts.length === 1) return parts[0];
    return (row) => {
      const values = parts.map((part) => part(row));
      return values.includes(undefined) ? undefined : JSON.stringify(values.map(String));
    };
  }
}

function partReader(column: Column, type: DataType, length: number): (row: number) => Key | undefined {
  const numbers = column.layout === 'bytes' ? undefined : toNumbers(column, length);
  if (numbers) return (row) => (isNullAt(column, row) ? undefined : numbers[row]);
  return (row) => {
    const value = valueAt(column, type, row) as Scalar | null;
    if (value === null) return undefined;
    // The same key as above, whichever way its batch was read.
    return typeof value === 'bigint' && Number.isSafeInteger(Number(value)) ? Number(value) : formatScalar(value, type);
  };
}

function sqlOf(path: Path): string {
  return path.map((name) => `"${name.replaceAll('"', '""')}"`).join('.');
}
