import { isAscii, isUtf8 } from 'node:buffer';
import { grown } from '../../../core/columns/grow.ts';
import type { Field } from '../../../core/columns/types.ts';
import type { BadRecord, Decoded, Decoder, NewFieldPolicy } from '../../../core/pipeline/format.ts';
import { TOMBSTONE, type RawBatch } from '../../../core/pipeline/source.ts';
import { Assembler, offeredFields, type Group } from './assemble.ts';
import { Cursor, NOT_UTF8, type Fault } from './cursor.ts';
import type { Shape } from './shape.ts';
import type { ReadValue } from './target.ts';
import { Targets } from './targets.ts';
import { partsOf, type Written } from './writer-field.ts';

/** Finds the schema of the record under the cursor, and passes over its framing. Otherwise it fails the cursor. */
export type FindSchema = (cursor: Cursor, raw: RawBatch) => Shape | undefined;

/** Builders keep their memory, so only this many schemas keep theirs while no record uses them. */
const IDLE_SCHEMAS = 8;

const LEFT_OVER: Fault = {
  cause: 'bytes are left over after the record, so it was not written with this schema',
  fix: 'check the schema; for records that start with a schema id, set format.registry',
};

/** Reads each record into the columns of its own writer's schema, then fits those to the pipeline's fields. */
export class SchemaDecoder implements Decoder {
  private readonly find: FindSchema;
  private readonly read: ReadValue;
  private readonly assembler: Assembler;
  private readonly collectors = new Map<Shape, Collector>();
  /** Then the next batch likely has some too, and checking each value spares reading it twice. */
  private sawBadText = false;

  constructor(find: FindSchema, read: ReadValue, fields: readonly Field[], newFields: NewFieldPolicy) {
    this.find = find;
    this.read = read;
    this.assembler = new Assembler(fields, newFields);
  }

  decode(raw: RawBatch): Decoded {
    let read = this.readAll(raw, this.sawBadText);
    if (!this.sawBadText && !read.groups.every(({ written }) => holdsOnlyUtf8(written))) read = this.readAll(raw, true);
    this.sawBadText = read.bad.some(({ cause }) => cause === NOT_UTF8.cause);
    const parts = read.groups.map((group) => this.assembler.fit(group));
    return this.assembler.join(parts, read.bad, raw.length);
  }

  private readAll(raw: RawBatch, checksText: boolean): { groups: Group[]; bad: BadRecord[] } {
    const { starts, lengths } = raw;
    const cursor = new Cursor(raw.bytes);
    cursor.checksText = checksText;
    const bad: BadRecord[] = [];
    let collector: Collector | undefined;
    for (let record = 0; record < raw.length; record++) {
      if (lengths[record] === TOMBSTONE) continue;
      cursor.open(starts[record], lengths[record]);
      const shape = this.find(cursor, raw);
      if (shape !== undefined) {
        if (collector?.shape !== shape) collector = this.collectorFor(shape);
        collector.add(cursor, this.read, record);
      }
      if (cursor.fault !== undefined) bad.push({ record, field: cursor.faultyField || undefined, ...cursor.fault });
    }
    return { groups: this.takeGroups(), bad };
  }

  private collectorFor(shape: Shape): Collector {
    const collector = this.collectors.get(shape) ?? new Collector(shape);
    this.collectors.set(shape, collector);
    return collector;
  }

  private takeGroups(): Group[] {
    const groups: Group[] = [];
    let idle = 0;
    for (const collector of this.collectors.values()) {
      const group = collector.finish();
      if (group.origins.length > 0) groups.push(group);
      else if (++idle > IDLE_SCHEMAS) this.collectors.delete(collector.shape);
    }
    return groups;
  }
}

/** The columns that a schema asks for. */
export function columnsOf(shape: Shape): Field[] {
  return offeredFields(new Targets(shape).root.field);
}

function holdsOnlyUtf8(written: Written): boolean {
  const { type, column } = written;
  if (type.kind !== 'string' || column.layout !== 'bytes') return partsOf(written).every(holdsOnlyUtf8);
  const { bytes, offsets } = column.entries;
  // Two broken entries can join into valid text, but then the second starts inside a character.
  return isAscii(bytes) || (isUtf8(bytes) && !offsets.some((at) => at < bytes.length && (bytes[at] & 0xc0) === 0x80));
}

class Collector {
  readonly shape: Shape;
  private readonly targets: Targets;
  private origins: Int32Array = new Int32Array(0);
  private count = 0;

  constructor(shape: Shape) {
    this.shape = shape;
    this.targets = new Targets(shape);
  }

  add(cursor: Cursor, read: ReadValue, record: number): void {
    const { root } = this.targets;
    const slot = this.count;
    if (slot === this.origins.length) {
      this.origins = grown(this.origins, slot + 1);
      root.builder.reserve(this.origins.length);
    }
    read(cursor, root, slot);
    if (cursor.at !== cursor.end) cursor.fail(LEFT_OVER);
    if (cursor.fault === undefined) this.origins[this.count++] = record;
    else root.builder.erase(slot, slot + 1);
  }

  finish(): Group {
    const { count } = this;
    this.count = 0;
    return { written: this.targets.finish(count), origins: this.origins.slice(0, count) };
  }
}
