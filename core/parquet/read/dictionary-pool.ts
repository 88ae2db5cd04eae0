import { viewOf, type ByteEntries, type SharedEntries } from '../../columns/batch.ts';
import { EntryBuilder } from '../../columns/entries.ts';
import { sumOf } from '../../sum.ts';
import { MiB } from '../../units.ts';
import type { Leaf } from './schema.ts';

const MAX_COLUMN_BYTES = MiB;
/** An offset, and places in the hash table. */
const BYTES_PER_ENTRY = 24;
/** With fewer rows to an entry, the next chunk is unlikely to have the same entries. */
const MIN_VALUES_PER_ENTRY = 2;

/** A dictionary, as codes into the entries of its column. */
export interface PooledDictionary {
  entries: ByteEntries;
  codes: Int32Array;
}

/**
 * Joins the string dictionaries of many chunks into one for each column. Rows of different files then share their
 * entries, so that merging and writing them moves codes, and neither copies nor hashes a string.
 */
export class DictionaryPool {
  private readonly maxBytes: number;
  private readonly columns = new Map<string, PooledColumn>();

  constructor(maxBytes: number) {
    this.maxBytes = maxBytes;
  }

  /** Undefined if the dictionary is not worth it, or if there is no room. Nothing ever leaves the pool. */
  add({ field, path, type }: Leaf, dictionary: ByteEntries, valueCount: number): PooledDictionary | undefined {
    const addedBytes = sizeOf(dictionary);
    const isRepetitive = valueCount >= (dictionary.offsets.length - 1) * MIN_VALUES_PER_ENTRY;
    if (!isRepetitive || addedBytes > MAX_COLUMN_BYTES || this.usedBytes + addedBytes > this.maxBytes) return undefined;
    const key = JSON.stringify([field.id ?? path, type.kind]);
    const column = this.columns.get(key) ?? new PooledColumn();
    this.columns.set(key, column);
    return sizeOf(column.latest) > MAX_COLUMN_BYTES ? undefined : column.add(dictionary);
  }

  private get usedBytes(): number {
    return sumOf([...this.columns.values()], (column) => sizeOf(column.latest));
  }
}

class PooledColumn implements SharedEntries {
  private readonly builder = new EntryBuilder();
  latest: ByteEntries = this.snapshot();

  add({ offsets, bytes }: ByteEntries): PooledDictionary {
    const { builder } = this;
    const countBefore = builder.count;
    const view = viewOf(bytes);
    const codes = new Int32Array(offsets.length - 1);
    for (let code = 0; code < codes.length; code++)
      codes[code] = builder.intern(view, offsets[code], offsets[code + 1]);
    if (builder.count > countBefore) this.latest = this.snapshot();
    return { entries: this.latest, codes };
  }

  private snapshot(): ByteEntries {
    const { offsets, bytes, count, byteLength } = this.builder;
    return { offsets: offsets.subarray(0, count + 1), bytes: bytes.subarray(0, byteLength), shared: this };
  }
}

function sizeOf({ offsets, bytes }: ByteEntries): number {
  return bytes.length + offsets.length * BYTES_PER_ENTRY;
}
