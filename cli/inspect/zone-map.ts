import { axisOf } from '../../connectors/compaction/plan/axis.ts';
import type { Bounds } from '../../connectors/compaction/plan/key-spans.ts';
import { inKeyOrder } from '../../connectors/compaction/plan/measures.ts';
import type { Span } from '../../connectors/compaction/plan/policy.ts';
import { formatScalar } from '../../core/columns/text.ts';
import type { DataType } from '../../core/columns/types.ts';
import type { Scalar } from '../../core/columns/values.ts';
import { formatCount } from '../../core/units.ts';

/** The range of one column in each file or row group. A query reads every zone that its filter reaches. */
export interface ZoneMap {
  column: string;
  unit: 'file' | 'row group';
  least: string;
  greatest: string;
  /** In the order of their lower bounds. */
  zones: Zone[];
}

/** Its span is its place on the map, from 0 to 1. */
export interface Zone extends Span, Omit<Block, 'bounds'> {
  /** Undefined where statistics do not say. */
  lower: string | undefined;
  upper: string | undefined;
}

export interface Block {
  name: string;
  bounds: Bounds;
  rowCount: number;
  sizeBytes: number;
  /** How many others it overlaps. In a table, only those of its partition count. */
  overlaps: number;
}

/** Undefined when no block has bounds. Blocks of only nulls have no place on it. */
export function zoneMapOf(
  blocks: readonly Block[],
  { column, unit, type }: Pick<ZoneMap, 'column' | 'unit'> & { type: DataType },
): ZoneMap | undefined {
  const axis = axisOf(blocks.map((block) => block.bounds));
  if (!axis) return undefined;
  const textOf = (value?: Scalar): string | undefined => (value === undefined ? undefined : formatScalar(value, type));
  const zones = blocks
    .filter(({ bounds }) => bounds.blanks !== 'all')
    .map(({ bounds, ...block }) => ({
      ...block,
      ...axis.spanOf(bounds),
      lower: textOf(bounds.lower),
      upper: textOf(bounds.upper),
    }));
  return { column, unit, least: textOf(axis.least)!, greatest: textOf(axis.greatest)!, zones: inKeyOrder(zones) };
}

/** At most `count` zones: the widest, which do the harm, and an even sample of the others. */
export function zonesToDraw({ zones, unit }: ZoneMap, count: number): { zones: Zone[]; note: string | undefined } {
  if (zones.length <= count) return { zones, note: undefined };
  const widest = zones.toSorted((a, b) => b.high - b.low - (a.high - a.low)).slice(0, Math.floor(count / 4));
  const step = (zones.length - 1) / (count - widest.length - 1);
  const sample = Array.from({ length: count - widest.length }, (_, index) => zones[Math.round(index * step)]);
  const chosen = new Set([...widest, ...sample]);
  const note = `${chosen.size} of ${formatCount(zones.length, unit)}: the widest, and an even sample`;
  return { zones: zones.filter((zone) => chosen.has(zone)), note };
}
