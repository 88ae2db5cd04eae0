import { viewOf } from '../../../core/columns/batch.ts';
import { messageOf } from '../../../core/errors.ts';
import { mapInParallel } from '../../../core/parallel.ts';
import type { Context } from '../../../core/pipeline/component.ts';
import type { RawBatch } from '../../../core/pipeline/source.ts';
import type { Cursor, Fault } from '../schemas/cursor.ts';
import { RegistryClient, type SchemaText, type SchemaType } from './client.ts';
import type { RegistryOptions } from './options.ts';

/** A zero byte, and the schema's id in four more. */
export const FRAME_BYTES = 5;
const MAX_CACHED_SCHEMAS = 1000;
const CONCURRENT_LOOKUPS = 8;

const NOT_FRAMED: Fault = {
  cause: 'the record does not start with a zero byte and a schema id',
  fix: "have the producer use the registry's serializer, or set schema_file in place of registry",
};

type Entry<Schema> = { schema: Schema } | { fault: Fault; mayAppear: boolean };

/** The schemas that records in Confluent's framing name, fetched ahead so that decoding never waits. */
export class RegistrySchemas<Schema> {
  private readonly client: RegistryClient;
  private readonly type: SchemaType;
  private readonly parse: (source: SchemaText) => Schema;
  private readonly entries = new Map<number, Entry<Schema>>();
  private lastId = -1;
  private lastSchema: Schema | undefined;

  constructor(options: RegistryOptions, context: Context, type: SchemaType, parse: (source: SchemaText) => Schema) {
    this.client = new RegistryClient(options, context);
    this.type = type;
    this.parse = parse;
  }

  async prepare(raw: RawBatch): Promise<void> {
    const ids = idsIn(raw);
    if (this.entries.size > MAX_CACHED_SCHEMAS) {
      for (const id of this.entries.keys()) if (!ids.has(id)) this.entries.delete(id);
    }
    // An id that was unknown a moment ago may be in use now, so it is asked for again.
    const wanted = [...ids].filter((id) => {
      const entry = this.entries.get(id);
      return entry === undefined || ('fault' in entry && entry.mayAppear);
    });
    if (wanted.length === 0) return;
    await mapInParallel(wanted, CONCURRENT_LOOKUPS, async (id) => this.entries.set(id, await this.load(id)));
  }

  /** Passes over the framing of a record whose batch was prepared. A record with no usable schema fails the cursor. */
  find(cursor: Cursor): Schema | undefined {
    if (!isFramed(cursor.bytes, cursor.at, cursor.end - cursor.at)) return void cursor.fail(NOT_FRAMED);
    const id = cursor.view.getInt32(cursor.at + 1);
    cursor.at += FRAME_BYTES;
    if (id === this.lastId) return this.lastSchema;
    const entry = this.entries.get(id);
    if (entry === undefined) throw new Error(`schema ${id} was not fetched before decoding`);
    if ('fault' in entry) return void cursor.fail(entry.fault);
    this.lastId = id;
    this.lastSchema = entry.schema;
    return entry.schema;
  }

  private async load(id: number): Promise<Entry<Schema>> {
    const found = await this.client.lookUp(id);
    if ('missing' in found) {
      return {
        fault: { cause: found.missing, fix: 'check that registry.url names the registry that the producer uses' },
        mayAppear: true,
      };
    }
    if (found.type !== this.type) {
      const fix = `read such records with the format ${found.type.toLowerCase()}`;
      return { fault: { cause: `schema ${id} is of type ${found.type}, not ${this.type}`, fix }, mayAppear: false };
    }
    try {
      return { schema: this.parse(found) };
    } catch (error) {
      return { fault: { cause: `schema ${id} cannot be used: ${messageOf(error)}` }, mayAppear: false };
    }
  }
}

function isFramed(bytes: Uint8Array, start: number, length: number): boolean {
  return length >= FRAME_BYTES && bytes[start] === 0 && bytes[start + 1] < 0x80;
}

function idsIn({ bytes, starts, lengths, length }: RawBatch): Set<number> {
  const view = viewOf(bytes);
  const ids = new Set<number>();
  let lastId = -1;
  for (let record = 0; record < length; record++) {
    if (!isFramed(bytes, starts[record], lengths[record])) continue;
    const id = view.getInt32(starts[record] + 1);
    if (id !== lastId) ids.add(id);
    lastId = id;
  }
  return ids;
}
