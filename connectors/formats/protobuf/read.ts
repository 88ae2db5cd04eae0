import type {
  BytesBuilder,
  Int64Builder,
  ListBuilder,
  NumberBuilder,
  StructBuilder,
} from '../../../core/columns/builders.ts';
import { CUT_OFF, unzigzag, type Cursor, type Fault } from '../schemas/cursor.ts';
import { RECURSIVE, setBoolean, setInt, type Nest, type Target } from '../schemas/target.ts';

// The compiler folds a module's own constants, but loads imported or exported ones on each use.

/** What follows a field's tag. */
const VARINT = 0;
const EIGHT_BYTES = 1;
const WITH_LENGTH = 2;
const GROUP_START = 3;
const GROUP_END = 4;
const FOUR_BYTES = 5;
const WIRE_TYPE_BITS = 3;
const WIRE_TYPE_MASK = 7;

/** How Protobuf lays out each kind of value. */
const INT32 = 0;
const UINT32 = 1;
const SINT32 = 2;
const INT64 = 3;
const SINT64 = 4;
const BOOL = 5;
const FIXED64 = 6;
const DOUBLE = 7;
const FIXED32 = 8;
const SFIXED32 = 9;
const FLOAT = 10;
const STRING = 11;
const BYTES = 12;
const MESSAGE = 13;
/** Repeated fields and maps alike. */
const REPEATED = 14;

function wireTypeOf(kind: number): number {
  if (kind <= BOOL) return VARINT;
  if (kind <= DOUBLE) return EIGHT_BYTES;
  return kind <= FLOAT ? FOUR_BYTES : WITH_LENGTH;
}

/** The member that collects a message's unknown fields. No real field has this number. */
const UNKNOWN_FIELDS = 0;

export const Wire = {
  INT32,
  UINT32,
  SINT32,
  INT64,
  SINT64,
  BOOL,
  FIXED64,
  DOUBLE,
  FIXED32,
  SFIXED32,
  FLOAT,
  STRING,
  BYTES,
  MESSAGE,
  REPEATED,
  UNKNOWN_FIELDS,
};

const NOT_A_TAG: Fault = {
  cause: 'the bytes are not a Protobuf field',
  fix: 'check the schema; for records that start with a schema id, set format.registry',
};
const WRONG_WIRE_TYPE: Fault = { cause: 'the field was written as another type than the schema gives it' };
const MISSING: Fault = { cause: 'a required field is missing' };
const TOO_DEEP: Fault = { cause: 'unknown groups are nested too deeply' };
const MAX_GROUP_DEPTH = 100;
const NO_END_TAG = 0;

/** Reads a message that lasts until the cursor's end. */
export function readMessage(cursor: Cursor, target: Target, slot: number): void {
  readFields(cursor, target, slot, NO_END_TAG);
}

/** A message that comes twice is merged, as Protobuf prescribes, because its slot simply is written again. */
function readFields(cursor: Cursor, message: Target, slot: number, endTag: number): void {
  const { children } = message;
  (message.builder as StructBuilder).validity[slot] = 1;
  let next = 0;
  let isEnded = endTag === NO_END_TAG;
  while (cursor.at < cursor.end) {
    const start = cursor.at;
    const tag = readTag(cursor);
    if (tag === endTag || cursor.fault !== undefined) {
      isEnded = true;
      break;
    }
    const number = tag >>> WIRE_TYPE_BITS;
    // Fields mostly come in order.
    const index = next < children.length && children[next].number === number ? next : message.indexByNumber.get(number);
    if (index === undefined) {
      keepUnknown(cursor, message, slot, tag, start);
      continue;
    }
    const field = children[index];
    if (tag === field.plainTag) readScalar(cursor, field, slot);
    else readField(cursor, field, slot, tag);
    if (cursor.fault !== undefined) cursor.faultyField ??= field.path;
    next = index + 1;
  }
  if (!isEnded) cursor.fail(CUT_OFF);
  if (message.required.length > 0) checkRequired(cursor, message, slot);
}

/** The tag of a field that needs nothing but `readScalar`, if it is one. */
export function plainTagOf(number: number, kind: number): number | undefined {
  return kind < MESSAGE ? (number << WIRE_TYPE_BITS) | wireTypeOf(kind) : undefined;
}

function readTag(cursor: Cursor): number {
  const tag = cursor.varint();
  return cursor.high === 0 && tag >>> WIRE_TYPE_BITS !== 0 ? tag : cursor.fail(NOT_A_TAG);
}

function readField(cursor: Cursor, field: Target, slot: number, tag: number): void {
  if (field.wire === REPEATED) return readRepeated(cursor, field, slot, tag);
  const { rivals } = field;
  for (let index = 0; index < rivals.length; index++) {
    if (rivals[index].builder.validity[slot] === 1) rivals[index].builder.erase(slot, slot + 1);
  }
  readTagged(cursor, field, slot, tag);
}

function readRepeated(cursor: Cursor, field: Target, slot: number, tag: number): void {
  const list = field.builder as ListBuilder;
  const element = field.children[0];
  if (list.validity[slot] === 0) list.set(slot);
  const isPacked = (tag & WIRE_TYPE_MASK) === WITH_LENGTH && element.wire >= 0 && element.wire < STRING;
  if (!isPacked) return readTagged(cursor, element, list.addElement(), tag);
  const outerEnd = enter(cursor);
  while (cursor.at < cursor.end) readScalar(cursor, element, list.addElement());
  leave(cursor, outerEnd);
}

function readTagged(cursor: Cursor, field: Target, slot: number, tag: number): void {
  if (field.wire === MESSAGE || field.wire === RECURSIVE) readEmbedded(cursor, field, slot, tag);
  else if ((tag & WIRE_TYPE_MASK) === wireTypeOf(field.wire)) readScalar(cursor, field, slot);
  else cursor.fail(WRONG_WIRE_TYPE);
}

function readEmbedded(cursor: Cursor, field: Target, slot: number, tag: number): void {
  const wireType = tag & WIRE_TYPE_MASK;
  if (wireType === GROUP_START) return readBody(cursor, field, slot, endTagOf(tag));
  if (wireType !== WITH_LENGTH) return void cursor.fail(WRONG_WIRE_TYPE);
  const outerEnd = enter(cursor);
  readBody(cursor, field, slot, NO_END_TAG);
  leave(cursor, outerEnd);
}

function readBody(cursor: Cursor, field: Target, slot: number, endTag: number): void {
  if (field.wire === MESSAGE) readFields(cursor, field, slot, endTag);
  else readRecursive(cursor, field, slot, endTag);
}

function readRecursive(cursor: Cursor, { builder, nest }: Target, slot: number, endTag: number): void {
  const index = (nest as Nest).add(cursor, (_, message, nestSlot) => readFields(cursor, message, nestSlot, endTag));
  setInt(builder as NumberBuilder<'int32'>, slot, index);
}

function readScalar(cursor: Cursor, { wire: kind, builder }: Target, slot: number): void {
  switch (kind) {
    case STRING:
      return cursor.storeText(builder as BytesBuilder, slot, readLength(cursor));
    case INT64:
      return (builder as Int64Builder).setWords(slot, cursor.varint(), cursor.high);
    case DOUBLE:
      return cursor.storeDouble(builder as NumberBuilder<'float64'>, slot);
    case INT32:
      return setInt(builder as NumberBuilder<'int32'>, slot, cursor.varint());
    case BOOL:
      return setBoolean(builder as NumberBuilder<'boolean'>, slot, (cursor.varint() | cursor.high) !== 0);
    case FLOAT:
      return cursor.storeFloat(builder as NumberBuilder<'float32'>, slot);
    case BYTES:
      return cursor.storeBytes(builder as BytesBuilder, slot, readLength(cursor));
    case UINT32:
      return (builder as Int64Builder).setWords(slot, cursor.varint(), 0);
    case SINT32:
      return setInt(builder as NumberBuilder<'int32'>, slot, unzigzag(cursor.varint()));
    case SINT64:
      return cursor.storeZigzag(builder as Int64Builder, slot);
    case FIXED32:
      return (builder as Int64Builder).setWords(slot, cursor.word(), 0);
    case SFIXED32:
      return setInt(builder as NumberBuilder<'int32'>, slot, cursor.word());
    case FIXED64:
      return (builder as Int64Builder).setWords(slot, cursor.word(), cursor.word());
  }
}

function readLength(cursor: Cursor): number {
  const length = cursor.varint();
  return cursor.high === 0 && length >= 0 && length <= cursor.end - cursor.at ? length : cursor.fail(CUT_OFF);
}

/** Narrows the cursor to a value that starts with its length. Returns the end to give to `leave`. */
function enter(cursor: Cursor): number {
  const length = readLength(cursor);
  const outerEnd = cursor.end;
  cursor.end = cursor.at + length;
  return outerEnd;
}

function leave(cursor: Cursor, outerEnd: number): void {
  cursor.end = outerEnd;
  if (cursor.fault !== undefined) cursor.at = outerEnd;
}

function endTagOf(startTag: number): number {
  return startTag - GROUP_START + GROUP_END;
}

function checkRequired(cursor: Cursor, { required }: Target, slot: number): void {
  const missing = required.find((field) => field.builder.validity[slot] === 0);
  if (missing === undefined || cursor.fault !== undefined) return;
  cursor.fail(MISSING);
  cursor.faultyField = missing.path;
}

/** A field that the schema lacks has no name or type, so it is kept as its bytes, tag included. */
function keepUnknown(
  cursor: Cursor,
  { children, indexByNumber }: Target,
  slot: number,
  tag: number,
  start: number,
): void {
  skipValue(cursor, tag, 0);
  const index = indexByNumber.get(UNKNOWN_FIELDS);
  if (index === undefined || cursor.fault !== undefined) return;
  const list = children[index].builder as ListBuilder;
  if (list.validity[slot] === 0) list.set(slot);
  (list.elements as BytesBuilder).set(list.addElement(), cursor.view, start, cursor.at);
}

function skipValue(cursor: Cursor, tag: number, depth: number): void {
  switch (tag & WIRE_TYPE_MASK) {
    case VARINT:
      return void cursor.varint();
    case EIGHT_BYTES:
      return void cursor.skip(8);
    case FOUR_BYTES:
      return void cursor.skip(4);
    case WITH_LENGTH:
      return void cursor.skip(readLength(cursor));
    case GROUP_START:
      if (depth >= MAX_GROUP_DEPTH) return void cursor.fail(TOO_DEEP);
      for (let inner = readTag(cursor); inner !== endTagOf(tag) && !cursor.fault; inner = readTag(cursor)) {
        skipValue(cursor, inner, depth + 1);
      }
      return;
    default:
      cursor.fail(NOT_A_TAG);
  }
}
