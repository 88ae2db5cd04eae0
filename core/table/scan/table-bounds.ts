import { isUtf8 } from 'node:buffer';
import type { DataType, Field } from '../../columns/types.ts';
import type { Scalar } from '../../columns/values.ts';
import type { Bounds, BoundsOf } from '../../expression/judge.ts';
import { decodeBound } from '../bounds.ts';
import type { DataFile } from '../layout.ts';
import type { Manifest } from '../manifests/manifest-list.ts';
import { namedAtMs } from '../names.ts';
import type { TableState } from '../state.ts';
import { fieldsAlong, intersect, ONLY_NULLS, trustedBounds } from './bounds.ts';
import { inverseOf, type Inverse } from './partition-bounds.ts';

/** A partition field that is made from some column. */
interface Part {
  index: number;
  type: DataType;
  inverse: Inverse;
}

/**
 * What a table's metadata says of its columns, for `judge`. A verdict of `all` counts deleted rows too.
 *
 *     judge(condition, new TableBounds(state).ofFile(file))
 */
export class TableBounds {
  private readonly state: TableState;
  private readonly fields: readonly Field[];
  private readonly parts = new Map<string, Part[]>();

  /** `fields` are those that conditions were compiled for. */
  constructor(state: TableState, fields = state.layout().fields) {
    this.state = state;
    this.fields = fields;
  }

  /** Over all the files that it lists. */
  ofManifest({ specId, partitions = [] }: Manifest): BoundsOf {
    return this.ofParts(specId, ({ index, type, inverse }) => {
      const summary = partitions[index];
      // Java orders UUIDs as signed numbers.
      if (!summary || type.kind === 'uuid') return undefined;
      const mayHoldNan = (type.kind === 'float' || type.kind === 'double') && summary.containsNan !== false;
      const [lower, upper] = [decoded(summary.lower, type), decoded(summary.upper, type)];
      const range = lower === undefined || upper === undefined || mayHoldNan ? {} : inverse(lower, upper);
      return { ...range, mayBeNull: summary.containsNull, mayHaveValue: true };
    });
  }

  /** From the file's partition alone. */
  ofPartition({ specId, partition }: Pick<DataFile, 'specId' | 'partition'>): BoundsOf {
    return this.ofParts(specId, ({ index, inverse }) => {
      const value = partition[index];
      return value === null ? ONLY_NULLS : { ...inverse(value, value), mayBeNull: false, mayHaveValue: true };
    });
  }

  /** From its partition and its own bounds and counts. */
  ofFile(file: DataFile): BoundsOf {
    const ofPartition = this.ofPartition(file);
    const { metrics, rowCount } = file;
    return (path) => {
      const along = fieldsAlong(this.fields, path);
      const claims = along && metrics.get(along.at(-1)!.id!);
      if (!claims) return ofPartition(path);
      const { type } = along.at(-1)!;
      const mayBeSigned = type.kind === 'uuid' && namedAtMs(file.location) === undefined;
      const [lower, upper] = mayBeSigned ? [] : [decoded(claims.lower, type), decoded(claims.upper, type)];
      return intersect(ofPartition(path), trustedBounds({ ...claims, lower, upper, rowCount }, along));
    };
  }

  private ofParts(specId: number, boundsOf: (part: Part) => Bounds | undefined): BoundsOf {
    return (path) => {
      const field = fieldsAlong(this.fields, path)?.at(-1);
      return field && this.partsFrom(specId, field).map(boundsOf).reduce(intersect, undefined);
    };
  }

  private partsFrom(specId: number, { id, type }: Field): Part[] {
    const key = `${specId} ${id}`;
    let parts = this.parts.get(key);
    if (parts) return parts;
    const types = this.state.partitionTypes(specId);
    parts = this.state.spec(specId).fields.flatMap(({ sourceId, transform }, index) => {
      if (sourceId !== id || transform.kind === 'void') return [];
      const inverse = inverseOf(transform, type);
      // Partition values have today's type, and a scan of the past may see the column as it was before it widened.
      const fit = (value: Scalar): Scalar => (type.kind === 'int' ? Number(value) : value);
      return { index, type: types[index], inverse: (lower: Scalar, upper: Scalar) => inverse(fit(lower), fit(upper)) };
    });
    this.parts.set(key, parts);
    return parts;
  }
}

/** Undefined for bytes that are no such value, as when text was cut inside a character. */
function decoded(bytes: Uint8Array | undefined, type: DataType): Scalar | undefined {
  if (!bytes || ((type.kind === 'string' || type.kind === 'json') && !isUtf8(bytes))) return undefined;
  try {
    return decodeBound(bytes, type);
  } catch {
    return undefined;
  }
}
