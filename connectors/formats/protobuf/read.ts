import type {
  BytesBuilder,
  Int64Builder,
  ListBuilder,
  NumberBuilder,
  StructBuilder,
} from '../../../core/columns/builders.ts';
import { CUT_OFF, unzigzag, type Cursor, type Fault } from '../schemas/cursor.ts';
import { RECURSIVE, setBoolean, setInt, type Nest, type Target } from '../schemas/target.ts';
import * as wire from './wire.ts';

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
    const number = tag >>> wire.WIRE_TYPE_BITS;
    // Fields mostly come in order.
    const index = next < children.length && children[next].number === number ? next : message.indexByNumber.get(number);
    if (index === undefined) {
      keepUnknown(cursor, message, slot, tag, start);
      continue;
    }
    const field = children[index];
    readField(cursor, field, slot, tag);
    if (cursor.fault !== undefined) cursor.faultyField ??= field.path;
    next = index + 1;
  }
  if (!isEnded) cursor.fail(CUT_OFF);
  if (message.required.length > 0) checkRequired(cursor, message, slot);
}

function readTag(cursor: Cursor): number {
  const tag = cursor.varint();
  return cursor.high === 0 && tag >>> wire.WIRE_TYPE_BITS !== 0 ? tag : cursor.fail(NOT_A_TAG);
}

function readField(cursor: Cursor, field: Target, slot: number, tag: number): void {
  if (field.wire === wire.REPEATED) return readRepeated(cursor, field, slot, tag);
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
  const isPacked = (tag & wire.WIRE_TYPE_MASK) === wire.WITH_LENGTH && element.wire >= 0 && element.wire < wire.STRING;
  if (!isPacked) return readTagged(cursor, element, list.addElement(), tag);
  const outerEnd = enter(cursor);
  while (cursor.at < cursor.end) readScalar(cursor, element, list.addElement());
  leave(cursor, outerEnd);
}

function readTagged(cursor: Cursor, field: Target, slot: number, tag: number): void {
  if (field.wire === wire.MESSAGE || field.wire === RECURSIVE) readEmbedded(cursor, field, slot, tag);
  else if ((tag & wire.WIRE_TYPE_MASK) === wire.wireTypeOf(field.wire)) readScalar(cursor, field, slot);
  else cursor.fail(WRONG_WIRE_TYPE);
}

function readEmbedded(cursor: Cursor, field: Target, slot: number, tag: number): void {
  const wireType = tag & wire.WIRE_TYPE_MASK;
  if (wireType === wire.GROUP_START) return readBody(cursor, field, slot, endTagOf(tag));
  if (wireType !== wire.WITH_LENGTH) return void cursor.fail(WRONG_WIRE_TYPE);
  const outerEnd = enter(cursor);
  readBody(cursor, field, slot, NO_END_TAG);
  leave(cursor, outerEnd);
}

function readBody(cursor: Cursor, field: Target, slot: number, endTag: number): void {
  if (field.wire === wire.MESSAGE) readFields(cursor, field, slot, endTag);
  else readRecursive(cursor, field, slot, endTag);
}

function readRecursive(cursor: Cursor, { builder, nest }: Target, slot: number, endTag: number): void {
  const index = (nest as Nest).add(cursor, (_, message, nestSlot) => readFields(cursor, message, nestSlot, endTag));
  setInt(builder as NumberBuilder<'int32'>, slot, index);
}

function readScalar(cursor: Cursor, { wire: kind, builder }: Target, slot: number): void {
  switch (kind) {
    case wire.STRING:
      return cursor.storeText(builder as BytesBuilder, slot, readLength(cursor));
    case wire.INT64:
      return (builder as Int64Builder).setWords(slot, cursor.varint(), cursor.high);
    case wire.DOUBLE:
      return cursor.storeDouble(builder as NumberBuilder<'float64'>, slot);
    case wire.INT32:
      return setInt(builder as NumberBuilder<'int32'>, slot, cursor.varint());
    case wire.BOOL:
      return setBoolean(builder as NumberBuilder<'boolean'>, slot, (cursor.varint() | cursor.high) !== 0);
    case wire.FLOAT:
      return cursor.storeFloat(builder as NumberBuilder<'float32'>, slot);
    case wire.BYTES:
      return cursor.storeBytes(builder as BytesBuilder, slot, readLength(cursor));
    case wire.UINT32:
      return (builder as Int64Builder).setWords(slot, cursor.varint(), 0);
    case wire.SINT32:
      return setInt(builder as NumberBuilder<'int32'>, slot, unzigzag(cursor.varint()));
    case wire.SINT64:
      return cursor.storeZigzag(builder as Int64Builder, slot);
    case wire.FIXED32:
      return (builder as Int64Builder).setWords(slot, cursor.word(), 0);
    case wire.SFIXED32:
      return setInt(builder as NumberBuilder<'int32'>, slot, cursor.word());
    case wire.FIXED64:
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
  return startTag - wire.GROUP_START + wire.GROUP_END;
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
  const index = indexByNumber.get(wire.UNKNOWN_FIELDS);
  if (index === undefined || cursor.fault !== undefined) return;
  const list = children[index].builder as ListBuilder;
  if (list.validity[slot] === 0) list.set(slot);
  (list.elements as BytesBuilder).set(list.addElement(), cursor.view, start, cursor.at);
}

function skipValue(cursor: Cursor, tag: number, depth: number): void {
  switch (tag & wire.WIRE_TYPE_MASK) {
    case wire.VARINT:
      return void cursor.varint();
    case wire.EIGHT_BYTES:
      return void cursor.skip(8);
    case wire.FOUR_BYTES:
      return void cursor.skip(4);
    case wire.WITH_LENGTH:
      return void cursor.skip(readLength(cursor));
    case wire.GROUP_START:
      if (depth >= MAX_GROUP_DEPTH) return void cursor.fail(TOO_DEEP);
      for (let inner = readTag(cursor); inner !== endTagOf(tag) && !cursor.fault; inner = readTag(cursor)) {
        skipValue(cursor, inner, depth + 1);
      }
      return;
    default:
      cursor.fail(NOT_A_TAG);
  }
}
