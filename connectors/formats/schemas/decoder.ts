import { grown } from '../../../core/columns/grow.ts';
import type { Field } from '../../../core/columns/types.ts';
import type { BadRecord, Decoded, Decoder, NewFieldPolicy } from '../../../core/pipeline/format.ts';
import { TOMBSTONE, type RawBatch } from '../../../core/pipeline/source.ts';
import { Assembler, offeredFields, type Group } from './assemble.ts';
import { Cursor, type Fault } from './cursor.ts';
import type { Shape } from './shape.ts';
import type { ReadValue } from './target.ts';
import { Targets } from './targets.ts';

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

  constructor(find: FindSchema, read: ReadValue, fields: readonly Field[], newFields: NewFieldPolicy) {
    this.find = find;
    this.read = read;
    this.assembler = new Assembler(fields, newFields);
  }

  decode(raw: RawBatch): Decoded {
    const { starts, lengths } = raw;
    const cursor = new Cursor(raw.bytes);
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
    const parts = this.takeGroups().map((group) => this.assembler.fit(group));
    return this.assembler.join(parts, bad, raw.length);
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
