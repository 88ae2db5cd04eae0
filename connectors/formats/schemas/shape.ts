import type { Column } from '../../../core/columns/batch.ts';
import type { DataType, PrimitiveType } from '../../../core/columns/types.ts';
import type { Scalar } from '../../../core/columns/values.ts';

/** A type in a writer's schema, in terms that Avro and Protobuf share. Shapes may refer to each other in cycles. */
export interface Shape {
  /** Tells the format's reader what to expect. Each format numbers these from 0. */
  wire: number;
  /** What the reader stores, before any `meaning` is applied. */
  holds: PrimitiveType | { kind: 'struct' | 'list' | 'map' };
  /** A struct's fields. A list has one member, and so has a map: a struct of key and value. */
  members: Member[];
  /** A record or message. Only these can contain themselves. */
  isNamed?: boolean;
  /** At most one member of this struct has a value. */
  isUnion?: boolean;
  /** As JSON, this struct is its one member that has a value. */
  isTransparent?: boolean;
  meaning?: Meaning;
  /** A count that the reader needs, such as the bytes of a `fixed`. */
  size?: number;
}

export interface Member {
  name: string;
  shape: Shape;
  /** What announces it on the wire: a field number, or the index of a union's branch. */
  number?: number;
  /** A shortcut for Protobuf: after this tag comes a scalar that displaces nothing. */
  plainTag?: number;
  /** The branch of its union that stands for null. */
  nullBranch?: number;
  /** Members with the same group displace each other. */
  group?: string;
  /** What it holds when the record leaves it out. Without this, null. */
  absent?: Scalar | 'empty list';
  isRequired?: boolean;
  /** It holds data that the schema does not describe, which never gets a column. */
  isUnnamed?: boolean;
}

/** A logical type: what a stored value stands for. */
export interface Meaning {
  type: PrimitiveType;
  /** A value that stands for nothing, or is out of range, comes back null. */
  convert(stored: Values): Column;
  /** The stored value is wrong without it, so not even a user may ask for that. */
  isExclusive?: boolean;
  /** Another reading, which holds the values that `type` cannot. */
  fallback?: Meaning;
}

export interface Values {
  type: DataType;
  column: Column;
  length: number;
}

export function scalarShape(wire: number, holds: PrimitiveType, meaning?: Meaning): Shape {
  return { wire, holds, members: [], meaning };
}
