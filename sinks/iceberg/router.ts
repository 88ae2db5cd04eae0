import { hash } from 'node:crypto';
import { isNullAt, type Column, type ColumnBatch, type StructColumn } from '../../core/columns/batch.ts';
import { formatScalar } from '../../core/columns/text.ts';
import { childrenOf, formatType, isPrimitive, type DataType, type Field } from '../../core/columns/types.ts';
import { valueAt, type Scalar } from '../../core/columns/values.ts';
import { chooseFrom } from '../../core/config/suggest.ts';
import { MissingColumnError, VarveError } from '../../core/errors.ts';
import type { Span } from '../../core/pipeline/source.ts';
import { allFields } from '../../core/table/schema.ts';

const SAFE_SUFFIX = /^[a-z0-9][a-z0-9_-]{0,99}$/;
const SLUG_LENGTH = 60;
const HASH_LENGTH = 10;
/** The suffix of rows that stay in the main table. */
export const UNROUTED = '';

/** Sorts a batch's rows by the table that they go to. */
export class Router {
  /** The way to the column through structs. Undefined when routing by topic. */
  private readonly column: { indexes: number[]; type: DataType } | undefined;

  constructor(by: string, fields: readonly Field[]) {
    const places = allFields(fields).filter(({ repeated }) => !repeated);
    const place = places.find(({ path }) => path === by);
    // A record's own field of that name must not take over the routing when it first appears.
    if (by === 'topic' && (!place || place.field.inferred)) return;
    if (!place) {
      const fix = chooseFrom(by, ['topic', ...places.map(({ path }) => path)]);
      throw new MissingColumnError(by, `cannot route by ${by}: there is no such column`, fix);
    }
    const { type } = place.field;
    if (!isPrimitive(type)) {
      throw new VarveError('config', `cannot route by ${by}: it is ${formatType(type)}`, {
        fix: 'name a field inside it',
      });
    }
    this.column = { indexes: indexesOf(fields, place.field)!, type };
  }

  /** Row numbers by the suffix of their table's name. */
  split(batch: ColumnBatch, spans: readonly Span[]): Map<string, number[]> {
    const suffixAt = this.column ? byValue(batch, this.column.indexes, this.column.type) : byTopic(batch, spans);
    const rowsBySuffix = new Map<string, number[]>();
    for (let row = 0; row < batch.length; row++) {
      const suffix = suffixAt(row);
      const rows = rowsBySuffix.get(suffix);
      if (rows) rows.push(row);
      else rowsBySuffix.set(suffix, [row]);
    }
    return rowsBySuffix;
  }
}

/** Text that is safe in any path or catalog. Any other gets a hash too, so that two values never share a table. */
function suffixOf(text: string): string {
  if (text === '' || SAFE_SUFFIX.test(text)) return text;
  const slug = text
    .toLowerCase()
    .replaceAll(/[^a-z0-9]+/g, '_')
    .slice(0, SLUG_LENGTH)
    .replaceAll(/^_|_$/g, '');
  return `${slug || 'x'}_${hash('sha256', text).slice(0, HASH_LENGTH)}`;
}

export function topicOf({ topic, splitId }: Pick<Span, 'topic' | 'splitId'>): string {
  return topic ?? splitId.replace(/\/[^/]*$/, '');
}

function byTopic({ origins }: ColumnBatch, spans: readonly Span[]): (row: number) => string {
  // Kafka lets no two topics differ only in dots and underscores.
  const suffixes = spans.map((span) => suffixOf(topicOf(span).replaceAll('.', '_')));
  const spanOfRecord = new Int32Array(spans.reduce((sum, span) => sum + span.recordCount, 0));
  let first = 0;
  spans.forEach(({ recordCount }, index) => spanOfRecord.fill(index, first, (first += recordCount)));
  return (row) => suffixes[spanOfRecord[origins![row]]];
}

function byValue(
  { columns }: ColumnBatch,
  [top, ...inner]: readonly number[],
  type: DataType,
): (row: number) => string {
  const column = inner.reduce((parent: Column, index) => (parent as StructColumn).children[index], columns[top]);
  const suffixes = new Map<unknown, string>();
  return (row) => {
    if (isNullAt(column, row)) return UNROUTED;
    const key = column.layout === 'bytes' ? column.codes[row] : valueAt(column, type, row);
    let suffix = suffixes.get(key);
    if (suffix === undefined)
      suffixes.set(key, (suffix = suffixOf(formatScalar(valueAt(column, type, row) as Scalar, type))));
    return suffix;
  };
}

function indexesOf(fields: readonly Field[], wanted: Field): number[] | undefined {
  for (const [index, field] of fields.entries()) {
    const inner = field === wanted ? [] : indexesOf(childrenOf(field.type), wanted);
    if (inner) return [index, ...inner];
  }
  return undefined;
}
