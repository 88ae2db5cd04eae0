import { viewOf } from '../batch.ts';
import {
  builderFor,
  type BytesBuilder,
  type ColumnBuilder,
  type Int64Builder,
  type NumberBuilder,
} from '../builders.ts';
import type { DataType } from '../types.ts';
import { valueAt, type Scalar } from '../values.ts';
import { hexDigit, MINUS, SPACE, textOf } from './ascii.ts';
import { wrongKind, type Misfit } from './misfit.ts';
import { numberWriter } from './number-writers.ts';
import { highWord, NumberScanner } from './number.ts';
import { TimeScanner } from './time.ts';
import type { TimeZone } from './zone.ts';

/** Stores the value that `source[start .. end)`, which is valid UTF-8, spells. After a misfit the slot is as it was. */
export type TextWriter = (slot: number, source: DataView, start: number, end: number) => Misfit | undefined;

/** The one way from text to a value, for JSON strings, CSV cells and casts. Text with no zone is in `zone`, or UTC. */
export function textWriter(type: DataType, builder: ColumnBuilder, zone?: TimeZone): TextWriter {
  switch (type.kind) {
    case 'string':
    case 'json':
      return (slot, source, start, end) => void (builder as BytesBuilder).set(slot, source, start, end);
    case 'struct':
    case 'list':
    case 'map': {
      const misfit = wrongKind('text', type, 'string');
      return () => misfit;
    }
    default:
      return trimming(spelledWriter(type, builder, zone));
  }
}

/** `textWriter` for one value, where speed does not matter. */
export function parseScalar(text: string, type: DataType, zone?: TimeZone): { value: Scalar } | { misfit: Misfit } {
  const builder = builderFor(type);
  builder.reserve(1);
  const bytes = Buffer.from(text);
  const misfit = textWriter(type, builder, zone)(0, viewOf(bytes), 0, bytes.length);
  return misfit ? { misfit } : { value: valueAt(builder.finish(1), type, 0) as Scalar };
}

export function trimming(write: TextWriter): TextWriter {
  return (slot, source, start, end) => {
    while (start < end && source.getUint8(start) === SPACE) start++;
    while (start < end && source.getUint8(end - 1) === SPACE) end--;
    return write(slot, source, start, end);
  };
}

function spelledWriter(type: DataType, builder: ColumnBuilder, zone: TimeZone | undefined): TextWriter {
  switch (type.kind) {
    case 'boolean':
      return booleanWriter(builder as NumberBuilder<'boolean'>);
    case 'date':
      return dateWriter(builder as NumberBuilder<'int32'>);
    case 'time':
      return timeWriter(builder as Int64Builder);
    case 'timestamp':
    case 'timestamp_ntz':
      return timestampWriter(type, builder as Int64Builder, zone);
    case 'uuid':
      return uuidWriter(builder as BytesBuilder);
    case 'binary':
    case 'fixed':
      return base64Writer(type, builder as BytesBuilder);
    case 'float':
    case 'double':
      return numeralWriter(type, builder, nonFiniteWriter(builder as NumberBuilder<'float32' | 'float64'>));
    default:
      return numeralWriter(type, builder, () => NOT_A_NUMERAL);
  }
}

function misspelled(what: string, example: string): Misfit {
  return {
    cause: `the text is not ${what}`,
    fix: `write it like ${example}, or declare the field as string`,
  };
}

const NOT_A_NUMERAL = misspelled('a number', '1234.5, with no unit or thousands separator');
const NOT_A_BOOLEAN = misspelled('a boolean', 'true or false');
const NOT_A_DATE = misspelled('a valid ISO 8601 date', '2026-05-04');
const NOT_A_TIME = misspelled('a valid time of day', '10:00:00.123');
const NOT_A_TIMESTAMP = misspelled('a valid ISO 8601 timestamp', '2026-05-04T10:00:00Z');
const NOT_A_UUID = misspelled('a UUID', 'f79c3e09-677c-4bbd-a479-3f349cb785e7');
const NOT_BASE64 = misspelled('base64', 'aGVsbG8=');
const HAS_ZONE: Misfit = {
  cause: 'the timestamp names a zone, which timestamp_ntz would drop',
  fix: 'declare the field as timestamp',
};

function numeralWriter(type: DataType, builder: ColumnBuilder, otherwise: TextWriter): TextWriter {
  const number = new NumberScanner();
  const write = numberWriter(type, builder, number)!;
  return (slot, source, start, end) =>
    number.scan(source, start, end, false) === end ? write(slot, source) : otherwise(slot, source, start, end);
}

function nonFiniteWriter(builder: NumberBuilder<'float32' | 'float64'>): TextWriter {
  return (slot, source, start, end) => {
    const match = /^(?:nan|([+-]?)(inf|infinity))$/i.exec(textOf(source, start, end));
    if (!match) return NOT_A_NUMERAL;
    builder.set(slot, match[2] ? Number(`${match[1]}Infinity`) : NaN);
    return undefined;
  };
}

const LOWER_CASE_BITS = 0x20202020;
const TRUE_WORD = 0x65757274;
const FALS_WORD = 0x736c6166;
const LOWER_E = 0x65;

/** 1 for "true" and 0 for "false", in any case. Otherwise -1. */
export function scanBoolean(source: DataView, start: number, end: number): number {
  if (end - start !== 4 && end - start !== 5) return -1;
  const word = source.getInt32(start, true) | LOWER_CASE_BITS;
  if (end - start === 4) return word === TRUE_WORD ? 1 : -1;
  return word === FALS_WORD && (source.getUint8(start + 4) | 0x20) === LOWER_E ? 0 : -1;
}

function booleanWriter(builder: NumberBuilder<'boolean'>): TextWriter {
  return (slot, source, start, end) => {
    const value = end - start === 1 ? hexDigit(source.getUint8(start)) : scanBoolean(source, start, end);
    if (value !== 0 && value !== 1) return NOT_A_BOOLEAN;
    builder.set(slot, value);
    return undefined;
  };
}

function dateWriter(builder: NumberBuilder<'int32'>): TextWriter {
  const time = new TimeScanner();
  return (slot, source, start, end) => {
    if (!time.scanDate(source, start, end)) return NOT_A_DATE;
    builder.set(slot, time.days);
    return undefined;
  };
}

const SECOND_MICROS = 1_000_000;
const DAY_SECONDS = 86_400;

function timeWriter(builder: Int64Builder): TextWriter {
  const time = new TimeScanner();
  return (slot, source, start, end) => {
    if (!time.scanTime(source, start, end)) return NOT_A_TIME;
    builder.setNumber(slot, time.seconds * SECOND_MICROS + time.micros);
    return undefined;
  };
}

function timestampWriter(type: DataType, builder: Int64Builder, zone: TimeZone | undefined): TextWriter {
  const time = new TimeScanner();
  const isLocal = type.kind === 'timestamp_ntz';
  const writeEpoch = numeralWriter(type, builder, () => NOT_A_TIMESTAMP);
  return (slot, source, start, end) => {
    if (!time.scanTimestamp(source, start, end)) return writeEpoch(slot, source, start, end);
    if (isLocal && time.hasZone) return HAS_ZONE;
    const offset = zone && !isLocal && !time.hasZone ? zone.offsetOf(time.days, time.seconds) : time.offsetSeconds;
    const seconds = time.days * DAY_SECONDS + time.seconds - offset;
    const low = (Math.imul(seconds, SECOND_MICROS) + time.micros) | 0;
    builder.setWords(slot, low, highWord(seconds * SECOND_MICROS + time.micros, low));
    return undefined;
  };
}

const UUID_BYTES = 16;
/** Bit `i` is set when a hyphen comes before byte `i`. */
const UUID_HYPHENS = (1 << 4) | (1 << 6) | (1 << 8) | (1 << 10);

function uuidWriter(builder: BytesBuilder): TextWriter {
  const uuid = viewOf(new Uint8Array(UUID_BYTES));
  return (slot, source, start, end) => {
    const hyphens = end - start === UUID_BYTES * 2 ? 0 : UUID_HYPHENS;
    if (hyphens !== 0 && end - start !== UUID_BYTES * 2 + 4) return NOT_A_UUID;
    for (let index = 0, at = start; index < UUID_BYTES; index++, at += 2) {
      if ((hyphens >> index) & 1 && source.getUint8(at++) !== MINUS) return NOT_A_UUID;
      const byte = (hexDigit(source.getUint8(at)) << 4) | hexDigit(source.getUint8(at + 1));
      if (byte < 0) return NOT_A_UUID;
      uuid.setUint8(index, byte);
    }
    builder.set(slot, uuid, 0, UUID_BYTES);
    return undefined;
  };
}

/** Either alphabet, padded or not. Node's decoder passes over what it does not know, so the text is checked first. */
const BASE64 = /^[\w+/-]*(={0,2})$/;

function base64Writer(type: DataType, builder: BytesBuilder): TextWriter {
  const length = type.kind === 'fixed' ? type.length : undefined;
  const wrongLength: Misfit = { cause: `the value is not ${length} bytes long`, fix: 'declare the field as binary' };
  return (slot, source, start, end) => {
    const text = textOf(source, start, end);
    const padding = BASE64.exec(text)?.[1];
    if (padding === undefined || (padding ? text.length % 4 !== 0 : text.length % 4 === 1)) return NOT_BASE64;
    const bytes = Buffer.from(text, 'base64');
    if (length !== undefined && bytes.length !== length) return wrongLength;
    builder.setBytes(slot, bytes);
    return undefined;
  };
}
