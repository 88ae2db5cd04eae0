import { isNullAt, viewOf, type Column, type ColumnBatch } from '../columns/batch.ts';
import { EntryBuilder } from '../columns/entries.ts';
import { grown } from '../columns/grow.ts';
import { isPrimitive, type DataType, type Field } from '../columns/types.ts';
import { unreadable } from '../parquet/read/damage.ts';
import { DataFileReader, type TableFiles } from './data-file-reader.ts';
import type { DeletedRows, DeleteTargets } from './deleted-rows.ts';

/** What a key costs beside its bytes: a hash slot, an offset and a link, in arrays that may be half empty. */
const KEY_OVERHEAD_BYTES = 64;
const MAX_DECIMAL_DIGITS = 38;
const NONE = -1;

/** Keys are gathered until memory is full, and then looked for in the data files, so any number of them fits. */
export async function markEqualityDeletes(
  table: TableFiles,
  deletes: readonly DeleteTargets[],
  memoryBytes: number,
): Promise<void> {
  for (const alike of Map.groupBy(deletes, ({ deleteFile }) => String(deleteFile.equalityIds)).values()) {
    let fields: readonly Field[] = [];
    let keys = new DeletedKeys();
    for (const source of alike) {
      const reader = await DataFileReader.open(table, source.deleteFile);
      // Also for all but the first file, since a column that one lacks would read as null and delete the wrong rows.
      const ownFields = keyFieldsOf(reader);
      if (fields.length === 0) fields = ownFields;
      for await (const batch of reader.read(fields)) {
        keys.add(batch, source);
        if (keys.heldBytes < memoryBytes) continue;
        await markMatches(table, fields, keys);
        keys = new DeletedKeys();
      }
    }
    await markMatches(table, fields, keys);
  }
}

async function markMatches(table: TableFiles, fields: readonly Field[], keys: DeletedKeys): Promise<void> {
  for (const target of new Set(keys.sources.flatMap(({ targets }) => [...targets.values()]))) {
    let position = 0;
    for await (const batch of (await DataFileReader.open(table, target.file)).read(fields)) {
      keys.mark(batch, position, target);
      position += batch.length;
    }
  }
}

/** Taken from the delete file, because a delete still applies after the table has dropped or widened its column. */
function keyFieldsOf({ file, storedFields }: DataFileReader): Field[] {
  const missing = new Set(file.equalityIds);
  const select = (fields: readonly Field[]): Field[] =>
    fields.flatMap((field): Field[] => {
      const { type } = field;
      if (isPrimitive(type))
        return missing.delete(field.id!) ? [{ ...field, type: widest(type), required: false }] : [];
      const children = type.kind === 'struct' ? select(type.fields) : [];
      return children.length > 0 ? [{ ...field, type: { kind: 'struct', fields: children }, required: false }] : [];
    });
  const fields = select(storedFields);
  if (missing.size > 0 || fields.length === 0) {
    throw unreadable(`cannot read ${file.location}: it lacks the columns that it deletes by`);
  }
  return fields;
}

function widest(type: DataType): DataType {
  if (type.kind === 'decimal') return { ...type, precision: MAX_DECIMAL_DIGITS };
  if (type.kind === 'int') return { kind: 'long' };
  return type.kind === 'float' ? { kind: 'double' } : type;
}

/** A set of keys that knows which delete files hold each, since every file applies to data files of its own. */
class DeletedKeys {
  readonly sources: DeleteTargets[] = [];
  private readonly keys = new EntryBuilder();
  /** For each key, its latest link. */
  private heads = new Int32Array(0);
  /** Pairs of a source and the key's link before. */
  private links = new Int32Array(0);
  private linkCount = 0;

  get heldBytes(): number {
    return this.keys.bytes.length + this.linkCount * KEY_OVERHEAD_BYTES;
  }

  add(batch: ColumnBatch, source: DeleteTargets): void {
    if (this.sources.at(-1) !== source) this.sources.push(source);
    const most = this.linkCount + batch.length;
    if (this.heads.length < most) this.heads = grown(this.heads, most);
    if (this.links.length < most * 2) this.links = grown(this.links, most * 2);
    const encoder = new KeyEncoder(batch);
    for (let row = 0; row < batch.length; row++) {
      const known = this.keys.count;
      const length = encoder.encode(row);
      const key = this.keys.intern(encoder.view, 0, length);
      this.links[this.linkCount * 2] = this.sources.length - 1;
      this.links[this.linkCount * 2 + 1] = key < known ? this.heads[key] : NONE;
      this.heads[key] = this.linkCount++;
    }
  }

  mark(batch: ColumnBatch, firstPosition: number, target: DeletedRows): void {
    const applies = this.sources.map(({ targets }) => targets.has(target.file.location));
    const encoder = new KeyEncoder(batch);
    for (let row = 0; row < batch.length; row++) {
      const length = encoder.encode(row);
      const key = this.keys.find(encoder.view, 0, length);
      let link = key < 0 ? NONE : this.heads[key];
      while (link !== NONE && !applies[this.links[link * 2]]) link = this.links[link * 2 + 1];
      if (link !== NONE) target.add(firstPosition + row);
    }
  }
}

/** Writes a row's values as bytes that are equal exactly when the values are, a null being equal to a null. */
class KeyEncoder {
  private bytes = new Uint8Array(0);
  view = viewOf(this.bytes);
  private length = 0;
  private readonly writers: ((row: number) => void)[];

  constructor(batch: ColumnBatch) {
    this.writers = batch.columns.flatMap((column) => this.writersFor(column));
  }

  /** Returns the key's length in `view`. */
  encode(row: number): number {
    this.length = 0;
    for (const write of this.writers) write(row);
    return this.length;
  }

  private writersFor(column: Column): ((row: number) => void)[] {
    if (column.layout === 'struct') return column.children.flatMap((child) => this.writersFor(child));
    if (column.layout === 'list') return [];
    if (column.layout === 'bytes') {
      const { codes, entries } = column;
      return [
        (row) =>
          this.put(isNullAt(column, row), entries.bytes, entries.offsets[codes[row]], entries.offsets[codes[row] + 1]),
      ];
    }
    const { buffer, byteOffset, byteLength, BYTES_PER_ELEMENT: width } = column.values;
    const bytes = new Uint8Array(buffer, byteOffset, byteLength);
    return [(row) => this.put(isNullAt(column, row), bytes, row * width, (row + 1) * width)];
  }

  private put(isNull: boolean, source: Uint8Array, start: number, end: number): void {
    const size = isNull ? 0 : end - start;
    const needed = this.length + Int32Array.BYTES_PER_ELEMENT + size;
    if (needed > this.bytes.length) {
      this.bytes = grown(this.bytes, needed);
      this.view = viewOf(this.bytes);
    }
    this.view.setInt32(this.length, isNull ? NONE : size, true);
    for (let at = needed - size; at < needed; at++) this.bytes[at] = source[start++];
    this.length = needed;
  }
}
