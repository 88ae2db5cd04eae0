import type {
  BytesBuilder,
  Int64Builder,
  ListBuilder,
  NumberBuilder,
  StructBuilder,
} from '../../../core/columns/builders.ts';
import { CUT_OFF, unzigzag, type Cursor, type Fault } from '../schemas/cursor.ts';
import { NONE, RECURSIVE, setBoolean, setInt, type Nest, type Target } from '../schemas/target.ts';

// The compiler folds a module's own constants, but loads imported or exported ones on each use.

/** How Avro lays out each kind of value. */
const NULL = 0;
const BOOLEAN = 1;
const INT = 2;
const LONG = 3;
const FLOAT = 4;
const DOUBLE = 5;
const BYTES = 6;
const STRING = 7;
const FIXED = 8;
const ENUM = 9;
const RECORD = 10;
/** Arrays and maps alike. */
const BLOCKS = 11;
/** With more than one branch besides null. Any other union is its member's `number` and `nullBranch`. */
const UNION = 12;
/** A part of a `duration`. */
const UINT32 = 13;

export const Wire = {
  NULL,
  BOOLEAN,
  INT,
  LONG,
  FLOAT,
  DOUBLE,
  BYTES,
  STRING,
  FIXED,
  ENUM,
  RECORD,
  BLOCKS,
  UNION,
  UINT32,
};

export const NO_SUCH_BRANCH: Fault = { cause: 'the union has no such branch' };
const NO_SUCH_SYMBOL: Fault = { cause: 'the enum has no such symbol' };
const NOT_BOOLEAN: Fault = { cause: 'a boolean is neither 0 nor 1' };
const NOT_INT: Fault = { cause: 'an int, length or count is longer than 32 bits' };

/** Reads one Avro value. It keeps to the commonest types, so as to be small enough to be inlined. */
export function readAvro(cursor: Cursor, target: Target, slot: number): void {
  const { wire, builder } = target;
  if (wire === DOUBLE) cursor.storeDouble(builder as NumberBuilder<'float64'>, slot);
  else if (wire === LONG) cursor.storeZigzag(builder as Int64Builder, slot);
  else if (wire === STRING) cursor.storeText(builder as BytesBuilder, slot, readInt(cursor));
  else readRarerValue(cursor, target, slot);
}

function readRarerValue(cursor: Cursor, target: Target, slot: number): void {
  switch (target.wire) {
    case RECORD:
      return readRecord(cursor, target, slot);
    case BLOCKS:
      return readBlocks(cursor, target, slot);
    case INT:
      return setInt(target.builder as NumberBuilder<'int32'>, slot, readInt(cursor));
    case BOOLEAN:
      return readBoolean(cursor, target.builder as NumberBuilder<'boolean'>, slot);
    case FLOAT:
      return cursor.storeFloat(target.builder as NumberBuilder<'float32'>, slot);
    case BYTES:
      return cursor.storeBytes(target.builder as BytesBuilder, slot, readInt(cursor));
    case FIXED:
      return cursor.storeBytes(target.builder as BytesBuilder, slot, target.size);
    case ENUM:
      return readEnum(cursor, target, slot);
    case UNION:
      return readUnion(cursor, target, slot);
    case UINT32:
      return (target.builder as Int64Builder).setWords(slot, cursor.word(), 0);
    case RECURSIVE:
      return setInt(target.builder as NumberBuilder<'int32'>, slot, (target.nest as Nest).add(cursor, readAvro));
  }
}

export function readInt(cursor: Cursor): number {
  const zigzag = cursor.varint();
  return cursor.high === 0 ? unzigzag(zigzag) : cursor.fail(NOT_INT);
}

function readRecord(cursor: Cursor, { builder, children }: Target, slot: number): void {
  (builder as StructBuilder).validity[slot] = 1;
  for (let index = 0; index < children.length; index++) {
    const child = children[index];
    if (hasValue(cursor, child)) readAvro(cursor, child, slot);
    if (cursor.fault !== undefined) {
      cursor.faultyField ??= child.path;
      return;
    }
  }
}

/** Reads the branch of a union of one type with null, if the member is one. */
function hasValue(cursor: Cursor, { number, nullBranch }: Target): boolean {
  if (number === NONE) return true;
  if (cursor.at < cursor.end && cursor.bytes[cursor.at] === number * 2) {
    cursor.at++;
    return true;
  }
  const branch = readInt(cursor);
  if (branch === number) return true;
  if (branch !== nullBranch || branch === NONE) cursor.fail(NO_SUCH_BRANCH);
  return false;
}

function readUnion(cursor: Cursor, { builder, children, indexByNumber, nullBranch }: Target, slot: number): void {
  const branch = readInt(cursor);
  const index = indexByNumber.get(branch);
  if (index !== undefined) {
    (builder as StructBuilder).validity[slot] = 1;
    readAvro(cursor, children[index], slot);
  } else if (branch !== nullBranch || branch === NONE) {
    cursor.fail(NO_SUCH_BRANCH);
  }
}

function readBlocks(cursor: Cursor, target: Target, slot: number): void {
  const list = target.builder as ListBuilder;
  const element = target.children[0];
  list.set(slot);
  for (let count = readBlockCount(cursor); count > 0 && cursor.allow(count); count = readBlockCount(cursor)) {
    for (; count > 0 && cursor.fault === undefined; count--) {
      const elementSlot = list.addElement();
      if (hasValue(cursor, element)) readAvro(cursor, element, elementSlot);
    }
  }
}

/** A negative count is followed by the block's size in bytes. */
export function readBlockCount(cursor: Cursor): number {
  const count = readInt(cursor);
  if (count >= 0) return count;
  return readInt(cursor) < 0 ? cursor.fail(CUT_OFF) : -count;
}

function readEnum(cursor: Cursor, { builder, size }: Target, slot: number): void {
  const symbol = readInt(cursor);
  if (symbol < 0 || symbol >= size) cursor.fail(NO_SUCH_SYMBOL);
  else setInt(builder as NumberBuilder<'int32'>, slot, symbol);
}

function readBoolean(cursor: Cursor, builder: NumberBuilder<'boolean'>, slot: number): void {
  if (!cursor.skip(1)) return;
  const byte = cursor.bytes[cursor.at - 1];
  if (byte > 1) cursor.fail(NOT_BOOLEAN);
  else setBoolean(builder, slot, byte === 1);
}
