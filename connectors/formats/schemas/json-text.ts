import {
  isNullAt,
  viewOf,
  type BytesColumn,
  type Column,
  type ListColumn,
  type NumberColumn,
} from '../../../core/columns/batch.ts';
import { BytesBuilder } from '../../../core/columns/builders.ts';
import { ByteSink } from '../../../core/columns/byte-sink.ts';
import { textOf } from '../../../core/columns/parse/ascii.ts';
import { toPlain } from '../../../core/columns/text.ts';
import { isPrimitive } from '../../../core/columns/types.ts';
import { valueAt } from '../../../core/columns/values.ts';
import type { Meaning, Values } from './shape.ts';
import { partsOf, type Written } from './writer-field.ts';

/** Appends the value in a slot as JSON. */
export type JsonWriter = (sink: ByteSink, slot: number) => void;

const SPACE = 0x20;
const QUOTE = 0x22;
const BACKSLASH = 0x5c;

/** A value that its logical type cannot hold appears as it was stored. */
export function jsonWriter(written: Written): JsonWriter {
  const write = meantWriter(written, written.field.meaning);
  const { validity } = written.column;
  return validity ? (sink, slot) => (validity[slot] ? write(sink, slot) : sink.writeText('null')) : write;
}

/** What `write` gives for each slot that is not null. */
export function jsonColumn({ validity }: Column, length: number, write: JsonWriter): Column {
  const sink = new ByteSink();
  const builder = new BytesBuilder();
  builder.reserve(length);
  for (let slot = 0; slot < length; slot++) {
    if (validity && !validity[slot]) continue;
    sink.length = 0;
    write(sink, slot);
    builder.set(slot, sink.view, 0, sink.length);
  }
  return builder.finish(length);
}

export function jsonTexts(written: Written): (slot: number) => string {
  const sink = new ByteSink();
  const write = jsonWriter(written);
  return (slot) => {
    sink.length = 0;
    write(sink, slot);
    return textOf(sink.view, 0, sink.length);
  };
}

function meantWriter(written: Written, meaning: Meaning | undefined): JsonWriter {
  if (meaning === undefined) return storedWriter(written);
  const column = meaning.convert(written);
  const writeMeant = scalarWriter({ type: meaning.type, column, length: written.length });
  let writeOtherwise: JsonWriter | undefined;
  return (sink, slot) => {
    const write = isNullAt(column, slot) ? (writeOtherwise ??= meantWriter(written, meaning.fallback)) : writeMeant;
    write(sink, slot);
  };
}

function storedWriter(written: Written): JsonWriter {
  if (isPrimitive(written.type)) return scalarWriter(written);
  if (written.type.kind !== 'struct') return listWriter(written);
  return written.field.isTransparent ? onlyMemberWriter(written) : structWriter(written);
}

function listWriter(written: Written): JsonWriter {
  const { offsets } = written.column as ListColumn;
  const [elements] = partsOf(written);
  const isMap = written.type.kind === 'map';
  const writeElement = isMap ? entryWriter(elements) : jsonWriter(elements);
  return (sink, slot) => {
    sink.writeText(isMap ? '{' : '[');
    for (let element = offsets[slot]; element < offsets[slot + 1]; element++) {
      if (element > offsets[slot]) sink.writeText(',');
      writeElement(sink, element);
    }
    sink.writeText(isMap ? '}' : ']');
  };
}

function entryWriter(entries: Written): JsonWriter {
  const [writeKey, writeItem] = partsOf(entries).map(jsonWriter);
  return (sink, entry) => {
    const start = sink.length;
    writeKey(sink, entry);
    if (sink.bytes[start] !== QUOTE) {
      const key = textOf(sink.view, start, sink.length);
      sink.length = start;
      sink.writeText(JSON.stringify(key));
    }
    sink.writeText(':');
    writeItem(sink, entry);
  };
}

function structWriter(written: Written): JsonWriter {
  const members = partsOf(written).map((part) => ({
    column: part.column,
    label: `${JSON.stringify(part.field.name)}:`,
    showsNull: !written.field.isUnion && !part.field.isUnnamed,
    write: jsonWriter(part),
  }));
  return (sink, slot) => {
    sink.writeText('{');
    const start = sink.length;
    for (const { column, label, showsNull, write } of members) {
      if (!showsNull && isNullAt(column, slot)) continue;
      if (sink.length > start) sink.writeText(',');
      sink.writeText(label);
      write(sink, slot);
    }
    sink.writeText('}');
  };
}

function onlyMemberWriter(written: Written): JsonWriter {
  const members = partsOf(written).map((part) => ({ validity: part.column.validity, write: jsonWriter(part) }));
  return (sink, slot) => {
    for (const { validity, write } of members) if (!validity || validity[slot]) return write(sink, slot);
    sink.writeText('null');
  };
}

/** The commonest types go by a shorter way than `writeAny`. */
function scalarWriter({ type, column }: Values): JsonWriter {
  const writeAny: JsonWriter = (sink, slot) =>
    sink.writeText(JSON.stringify(toPlain(valueAt(column, type, slot), type)));
  if (type.kind === 'double') {
    const { values } = column as NumberColumn<'float64'>;
    return (sink, slot) => (Number.isFinite(values[slot]) ? sink.writeText(`${values[slot]}`) : writeAny(sink, slot));
  }
  if (type.kind !== 'json' && type.kind !== 'string') return writeAny;
  const { codes, entries } = column as BytesColumn;
  const { offsets } = entries;
  const view = viewOf(entries.bytes);
  if (type.kind === 'json')
    return (sink, slot) => sink.writeRange(view, offsets[codes[slot]], offsets[codes[slot] + 1]);
  return (sink, slot) => {
    const start = offsets[codes[slot]];
    const end = offsets[codes[slot] + 1];
    if (needsEscapes(view, start, end)) return writeAny(sink, slot);
    sink.writeByte(QUOTE);
    sink.writeRange(view, start, end);
    sink.writeByte(QUOTE);
  };
}

function needsEscapes(view: DataView, start: number, end: number): boolean {
  for (let at = start; at < end; at++) {
    const byte = view.getUint8(at);
    if (byte < SPACE || byte === QUOTE || byte === BACKSLASH) return true;
  }
  return false;
}
