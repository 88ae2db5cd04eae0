import { z } from 'zod';
import { VarveError } from '../errors.ts';
import type { Transform } from '../table/layout.ts';
import { parsing } from './options.ts';
import { chooseFrom } from './suggest.ts';
import { splitAtCommas, unquoteName } from './type-text.ts';

export interface PartitionTerm {
  /** A name, or a dotted path into structs. */
  column: string;
  transform: Transform;
}

export interface SortTerm extends PartitionTerm {
  descending: boolean;
  nullsFirst: boolean;
}

/** Such as `[day(ts), bucket(16, user_id)]`. An empty list means unpartitioned. */
export const partitionBy = termList(parsePartitionTerm);

/** Such as `[host, ts desc nulls first]`. An empty list means unsorted. */
export const sortBy = termList(parseSortTerm);

/** The terms as a pipeline file or `varve alter` takes them, without the square brackets. */
export function formatTerms(terms: readonly (PartitionTerm | SortTerm)[]): string {
  return terms.map(formatTerm).join(', ');
}

export function formatTerm(term: PartitionTerm | SortTerm): string {
  const call = formatCall(term);
  if (!('descending' in term)) return call;
  const nulls = term.nullsFirst ? ' nulls first' : ' nulls last';
  return call + (term.descending ? ' desc' : '') + (term.nullsFirst === term.descending ? nulls : '');
}

const PLAIN_TRANSFORMS = ['identity', 'year', 'month', 'day', 'hour', 'void'] as const;
const MAX_INT32 = 2 ** 31 - 1;

export function parsePartitionTerm(text: string): PartitionTerm {
  if (/^(".+"|`.+`|[^()]+)$/s.test(text)) return { column: unquoteName(text), transform: { kind: 'identity' } };
  const call = /^(\w+)\s*\((.*)\)$/s.exec(text);
  if (!call) throw wrongTerm(`"${text}" is not a column or a transform of one`, 'write, for example, ts or day(ts)');
  // Spark spells them days(ts) and hours(ts).
  const name = call[1].toLowerCase().replace(/s$/, '');
  const parts = splitAtCommas(call[2]);
  if (name === 'bucket' || name === 'truncate') return parseSizedTerm(name, parts);
  const kind = PLAIN_TRANSFORMS.find((known) => known === name);
  if (!kind) {
    throw wrongTerm(
      `there is no transform "${call[1]}"`,
      chooseFrom(name, [...PLAIN_TRANSFORMS, 'bucket', 'truncate']),
    );
  }
  if (parts.length !== 1) throw wrongTerm(`${kind} takes one column`, `write, for example, ${kind}(ts)`);
  return { column: unquoteName(parts[0]), transform: { kind } };
}

/** As in Iceberg, nulls count as the smallest value unless the term says otherwise. */
export function parseSortTerm(text: string): SortTerm {
  const [, term, direction, nulls] = /^(.*?)(?:\s+(asc|desc)(?:ending)?)?(?:\s+nulls[\s_-]+(first|last))?$/is.exec(
    text,
  )!;
  const descending = direction?.toLowerCase() === 'desc';
  const nullsFirst = nulls ? nulls.toLowerCase() === 'first' : !descending;
  return { ...parsePartitionTerm(term), descending, nullsFirst };
}

function termList<Term>(parse: (text: string) => Term): z.ZodType<Term[], string | string[]> {
  return z
    .union([z.array(z.string()), z.string()])
    .transform((value) => [value].flat().flatMap(splitAtCommas))
    .pipe(z.array(z.string().transform(parsing(parse))))
    .meta({ title: 'list of text' });
}

/** Engines disagree on whether the number or the column comes first, so both are taken. */
function parseSizedTerm(kind: 'bucket' | 'truncate', parts: readonly string[]): PartitionTerm {
  const [number, column] = /^\d+$/.test(parts[0] ?? '') ? parts : parts.toReversed();
  const size = Number(number);
  if (parts.length !== 2 || !Number.isInteger(size) || size < 1 || size > MAX_INT32) {
    throw wrongTerm(`${kind} takes a whole number above zero and a column`, `write, for example, ${kind}(16, user_id)`);
  }
  return { column: unquoteName(column), transform: kind === 'bucket' ? { kind, count: size } : { kind, width: size } };
}

function formatCall({ column, transform }: PartitionTerm): string {
  const name = /^[\p{L}\p{N}_.-]+$/u.test(column) ? column : `"${column.replaceAll('"', '""')}"`;
  if (transform.kind === 'bucket') return `bucket(${transform.count}, ${name})`;
  if (transform.kind === 'truncate') return `truncate(${transform.width}, ${name})`;
  return transform.kind === 'identity' ? name : `${transform.kind}(${name})`;
}

function wrongTerm(cause: string, fix: string): VarveError {
  return new VarveError('config', cause, { fix });
}
