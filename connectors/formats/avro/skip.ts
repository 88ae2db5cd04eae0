import type { Cursor, Fault } from '../schemas/cursor.ts';
import type { Member, Shape } from '../schemas/shape.ts';
import { NO_SUCH_BRANCH, readBlockCount, readInt, Wire } from './read.ts';

/** Far past what a row may hold, so that a deep record is one bad record and does not spoil its block. */
const MAX_DEPTH = 1500;
const TOO_DEEP: Fault = { cause: 'a value is nested too deeply' };

/** Passes over one value. A container file does not mark where its records end. */
export function skipAvro(cursor: Cursor, shape: Shape, depth = 0): void {
  if (depth > MAX_DEPTH) return void cursor.fail(TOO_DEEP);
  switch (shape.wire) {
    case Wire.INT:
    case Wire.LONG:
    case Wire.ENUM:
      return void cursor.varint();
    case Wire.BYTES:
    case Wire.STRING:
      return void cursor.skip(readInt(cursor));
    case Wire.BOOLEAN:
      return void cursor.skip(1);
    case Wire.FLOAT:
    case Wire.UINT32:
      return void cursor.skip(4);
    case Wire.DOUBLE:
      return void cursor.skip(8);
    case Wire.FIXED:
      return void cursor.skip(shape.size as number);
    case Wire.RECORD:
      return skipRecord(cursor, shape, depth + 1);
    case Wire.BLOCKS:
      for (let count = readBlockCount(cursor); count > 0 && cursor.allow(count); count = readBlockCount(cursor)) {
        for (; count > 0 && !cursor.fault; count--) skipMember(cursor, shape.members[0], depth + 1);
      }
      return;
    case Wire.UNION: {
      // A branch that is no member is null, or a fault that decoding will find.
      const branch = readInt(cursor);
      const member = shape.members.find(({ number }) => number === branch);
      return member && skipAvro(cursor, member.shape, depth + 1);
    }
  }
}

function skipRecord(cursor: Cursor, { members }: Shape, depth: number): void {
  const start = cursor.at;
  for (let index = 0; index < members.length && !cursor.fault; index++) skipMember(cursor, members[index], depth);
  if (cursor.at === start) cursor.allow(1);
}

function skipMember(cursor: Cursor, { shape, number, nullBranch }: Member, depth: number): void {
  const branch = number === undefined ? undefined : readInt(cursor);
  if (branch === number) skipAvro(cursor, shape, depth);
  else if (branch !== nullBranch) cursor.fail(NO_SUCH_BRANCH);
}
