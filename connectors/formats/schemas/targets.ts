import {
  builderFor,
  ListBuilder,
  NumberBuilder,
  StructBuilder,
  type ColumnBuilder,
} from '../../../core/columns/builders.ts';
import type { ByteSink } from '../../../core/columns/byte-sink.ts';
import type { DataType } from '../../../core/columns/types.ts';
import { complete } from './complete.ts';
import type { Cursor, Fault } from './cursor.ts';
import { jsonWriter, type JsonWriter } from './json-text.ts';
import type { Member, Shape } from './shape.ts';
import { NONE, RECURSIVE, type Nest, type ReadValue, type Target } from './target.ts';
import { joinPath, storedType, writtenOf, type WriterField, type Written } from './writer-field.ts';

/** A type that is used in several places is laid out in each, so a short schema can stand for a vast one. */
const MAX_FIELDS = 50_000;
const MAX_SCHEMA_DEPTH = 64;
const MAX_RECURSION = 100;
/** Reading takes stack for every level of every recursion. */
const MAX_LEVELS = 500;
const TOO_DEEP: Fault = {
  cause: 'a recursive value is nested too deeply',
  fix: `nest it at most ${MAX_RECURSION} deep, and ${MAX_LEVELS} levels in all`,
};

/** The builders for all records of one writer schema in a batch. They are kept from one batch to the next. */
export class Targets {
  readonly root: Target;
  private fieldCount = 0;
  private greatestDepth = 0;
  private readonly recursive = new Map<Shape, boolean>();
  /** By shape, then by depth. */
  private readonly nests = new Map<Shape, LazyNest[]>();

  /** Throws when the schema is past a limit. */
  constructor(shape: Shape) {
    this.root = this.bindRoot(shape, 0);
  }

  /** Takes out the first `length` records. */
  finish(length: number): Written {
    const written = finishTarget(this.root, length);
    for (const nests of this.nests.values()) nests.forEach((nest) => nest.clear());
    return written;
  }

  private bindRoot(shape: Shape, recursion: number): Target {
    return this.bind({ name: '', shape }, '', 0, recursion);
  }

  private bind(member: Member, path: string, depth: number, recursion: number): Target {
    // The record itself is no field.
    if (this.fieldCount++ > MAX_FIELDS || depth > MAX_SCHEMA_DEPTH) {
      throw new RangeError(`it has over ${MAX_FIELDS} fields or ${MAX_SCHEMA_DEPTH} levels`);
    }
    this.greatestDepth = Math.max(this.greatestDepth, depth);
    const { name, shape, isUnnamed } = member;
    if (depth > 0 && this.isRecursive(shape)) {
      const field: WriterField = { name, type: { kind: 'json' }, children: [] };
      return targetOf(member, path, field, new NumberBuilder('int32'), [], this.nestAt(shape, recursion + 1));
    }
    const { holds, meaning, isUnion, isTransparent } = shape;
    const children = shape.members.map((child) => {
      const childPath = holds.kind === 'struct' ? joinPath(path, child.name) : path;
      return this.bind(child, childPath, depth + 1, recursion);
    });
    const fields = children.map((child) => child.field);
    const type = storedType(holds, fields);
    const field = { name, type, children: fields, meaning, isUnion, isTransparent, isUnnamed };
    return targetOf(member, path, field, builderAround(type, children), children, undefined);
  }

  private nestAt(shape: Shape, recursion: number): Nest {
    const nests = this.nests.get(shape) ?? [];
    this.nests.set(shape, nests);
    return (nests[recursion] ??= new LazyNest(() => {
      if (recursion > MAX_RECURSION || recursion * this.greatestDepth > MAX_LEVELS) return undefined;
      try {
        return this.bindRoot(shape, recursion);
      } catch (error) {
        // Past the limit on fields.
        if (error instanceof RangeError) return undefined;
        throw error;
      }
    }));
  }

  private isRecursive(shape: Shape): boolean {
    if (!shape.isNamed) return false;
    if (!this.recursive.has(shape)) {
      const reached = new Set(shape.members.map((member) => member.shape));
      for (const { members } of reached) for (const member of members) reached.add(member.shape);
      this.recursive.set(shape, reached.has(shape));
    }
    return this.recursive.get(shape) === true;
  }
}

/** The same shape, once it is known to be within the limits. */
export function withinLimits(shape: Shape): Shape {
  return new Targets(shape).root.member.shape;
}

/** Its builders are made when a record first reaches this depth. */
class LazyNest implements Nest {
  private readonly bind: () => Target | undefined;
  private target: Target | undefined;
  private count = 0;
  private write: JsonWriter | undefined;

  constructor(bind: () => Target | undefined) {
    this.bind = bind;
  }

  add(cursor: Cursor, read: ReadValue): number {
    this.target ??= this.bind();
    if (this.target === undefined) return cursor.fail(TOO_DEEP);
    if (!cursor.allow(1)) return 0;
    const index = this.count++;
    this.target.builder.reserve(this.count);
    // These columns have become JSON by the time that the others are checked.
    const { checksText } = cursor;
    cursor.checksText = true;
    read(cursor, this.target, index);
    cursor.checksText = checksText;
    if (cursor.fault === undefined) return index;
    this.target.builder.erase(index, this.count--);
    // The path inside the value would read as a path from the record's root.
    cursor.faultyField = undefined;
    return 0;
  }

  writeJson(sink: ByteSink, index: number): void {
    this.write ??= jsonWriter(finishTarget(this.target as Target, this.count));
    this.write(sink, index);
  }

  clear(): void {
    if (this.write === undefined) this.target?.builder.finish(this.count);
    this.write = undefined;
    this.count = 0;
  }
}

function finishTarget(target: Target, length: number): Written {
  return writtenOf(target.field, complete(target, target.builder.finish(length), length), length);
}

function builderAround(type: DataType, children: readonly Target[]): ColumnBuilder {
  if (type.kind === 'struct') return new StructBuilder(children.map((child) => child.builder));
  return type.kind === 'list' || type.kind === 'map' ? new ListBuilder(children[0].builder) : builderFor(type);
}

function targetOf(
  member: Member,
  path: string,
  field: WriterField,
  builder: ColumnBuilder,
  children: readonly Target[],
  nest: Nest | undefined,
): Target {
  const inGroup = (group: string | undefined): Target[] =>
    group === undefined ? [] : children.filter((child) => child.member.group === group);
  for (const child of children) child.rivals = inGroup(child.member.group).filter((rival) => rival !== child);
  return {
    wire: nest ? RECURSIVE : member.shape.wire,
    number: member.number ?? NONE,
    plainTag: member.plainTag ?? NONE,
    nullBranch: member.nullBranch ?? NONE,
    size: member.shape.size ?? 0,
    builder,
    children,
    indexByNumber: new Map(children.map((child, index) => [child.number, index])),
    required: children.filter((child) => child.member.isRequired),
    rivals: [],
    nest,
    path,
    member,
    field,
  };
}
