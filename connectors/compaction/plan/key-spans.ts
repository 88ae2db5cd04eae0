import type { DataType } from '../../../core/columns/types.ts';
import type { Scalar } from '../../../core/columns/values.ts';
import { compareScalars, decodeBound } from '../../../core/table/bounds.ts';
import type { DataFile, SortKey, TableLayout } from '../../../core/table/layout.ts';
import { findSource } from '../../../core/table/sort-keys.ts';
import { transformScalar } from '../../../core/table/transforms.ts';
import type { Span } from './policy.ts';

/** A sort key, with the type of the column that it is made from. */
export interface TypedKey extends SortKey {
  sourceType: DataType;
}

/** What statistics say about one column of a file or row group. A missing bound is unknown. */
export interface Bounds {
  lower?: Scalar;
  upper?: Scalar;
  /** Values that lie outside the bounds: nulls and NaNs. Undefined where they were not counted. */
  blanks: 'none' | 'some' | 'all' | undefined;
}

export interface KeySpans {
  spans: Span[];
  /** The value of the first key at each whole-number position. Undefined before or after all values. */
  values: (Scalar | undefined)[];
}

const FIRST = Symbol('before all values');
const LAST = Symbol('after all values');
type EdgePart = Scalar | typeof FIRST | typeof LAST;
/** One end of a span: a part for each leading key. */
type Edge = EdgePart[];

export function typedKeysOf({ order, fields }: Pick<TableLayout, 'order' | 'fields'>): TypedKey[] {
  return order.keys.map((key) => ({ ...key, sourceType: findSource(fields, key.sourceId).field.type }));
}

/** A file's bounds on a key, after its transform. */
export function fileBounds(file: DataFile, key: TypedKey): Bounds {
  const { lower, upper, nullCount, nanCount = 0 } = file.metrics.get(key.sourceId) ?? {};
  return transformBounds(key, {
    lower: lower && decodeBound(lower, key.sourceType),
    upper: upper && decodeBound(upper, key.sourceType),
    blanks: blanksOf(nullCount === undefined ? undefined : nullCount + nanCount, file.rowCount),
  });
}

export function blanksOf(blankCount: number | undefined, rowCount: number): Bounds['blanks'] {
  if (blankCount === undefined) return undefined;
  if (blankCount === 0) return 'none';
  return blankCount === rowCount ? 'all' : 'some';
}

export function transformBounds({ transform, sourceType }: TypedKey, bounds: Bounds): Bounds {
  if (transform.kind === 'identity') return bounds;
  // Every other transform keeps the order of its input.
  if (transform.kind === 'bucket' && !isConstant(bounds)) return { blanks: bounds.blanks };
  const apply = (value?: Scalar): Scalar | undefined =>
    value === undefined ? undefined : (transformScalar(transform, value, sourceType) ?? undefined);
  return { lower: apply(bounds.lower), upper: apply(bounds.upper), blanks: bounds.blanks };
}

/**
 * Places items along the sort order. The whole part of a position ranks the first key. A later key counts only where
 * all keys before it are constant in the item, and goes in the fraction.
 */
export function keySpansOf<Item>(
  items: readonly Item[],
  keys: readonly TypedKey[],
  boundsOf: (item: Item, key: TypedKey) => Bounds,
): KeySpans {
  const spans = items.map(() => ({ low: 0, high: 0 }));
  if (keys.length === 0) return { spans, values: [] };
  const ends = items.flatMap((item, index) => {
    const [low, high] = edgesOf(keys, (key) => boundsOf(item, key));
    return [
      { edge: low, span: spans[index], side: 'low' as const },
      { edge: high, span: spans[index], side: 'high' as const },
    ];
  });
  ends.sort((a, b) => compareEdges(a.edge, b.edge, keys));
  const values: KeySpans['values'] = [];
  let step = 0;
  for (const [index, { edge, span, side }] of ends.entries()) {
    const previous = ends[index - 1]?.edge;
    if (!previous || compareParts(previous[0], edge[0], keys[0]) !== 0) {
      values.push(typeof edge[0] === 'symbol' ? undefined : edge[0]);
      step = 0;
    } else if (compareEdges(previous, edge, keys) !== 0) step++;
    span[side] = values.length - 1 + step / ends.length;
  }
  return { spans, values };
}

function edgesOf(keys: readonly TypedKey[], boundsOf: (key: TypedKey) => Bounds): [low: Edge, high: Edge] {
  const shared: Edge = [];
  for (const [index, key] of keys.entries()) {
    const bounds = boundsOf(key);
    const nullsPart = key.nullsFirst ? FIRST : LAST;
    const [low = FIRST, high = LAST] = key.descending ? [bounds.upper, bounds.lower] : [bounds.lower, bounds.upper];
    // The last key has nothing after it to tell equal values apart.
    const inward = (part: EdgePart): Edge => (index + 1 < keys.length ? [part] : []);
    if (bounds.blanks === 'all') shared.push(nullsPart);
    else if (!isConstant(bounds)) return [shared.concat([low], inward(LAST)), shared.concat([high], inward(FIRST))];
    else if (bounds.blanks === 'some') {
      // The later keys' bounds are partly those of the null rows.
      shared.push(low, ...inward(nullsPart));
      break;
    } else shared.push(low);
  }
  return [shared, shared];
}

function isConstant({ lower, upper }: Bounds): boolean {
  return lower !== undefined && upper !== undefined && compareScalars(lower, upper) === 0;
}

function compareEdges(a: Edge, b: Edge, keys: readonly TypedKey[]): number {
  for (let index = 0; index < Math.min(a.length, b.length); index++) {
    const order = compareParts(a[index], b[index], keys[index]);
    if (order !== 0) return order;
  }
  return a.length - b.length;
}

function compareParts(a: EdgePart, b: EdgePart, key: SortKey): number {
  if (typeof a === 'symbol' || typeof b === 'symbol') return tierOf(a) - tierOf(b);
  return key.descending ? compareScalars(b, a) : compareScalars(a, b);
}

function tierOf(part: EdgePart): number {
  return Number(part === LAST) - Number(part === FIRST);
}
