import type { Field } from '../../../core/columns/types.ts';
import { messageOf } from '../../../core/errors.ts';
import type { BadRecord, Decoded, Decoder, Format, NewFieldPolicy } from '../../../core/pipeline/format.ts';
import { TOMBSTONE, type RawBatch } from '../../../core/pipeline/source.ts';
import { Assembler } from '../schemas/assemble.ts';
import type { Fault } from '../schemas/cursor.ts';
import { writtenOf, type WriterField } from '../schemas/writer-field.ts';
import { connectField, parentOf } from './envelope-schema.ts';
import { EnvelopeScanner } from './envelope-scanner.ts';

const MAX_CACHED_SCHEMAS = 64;

/** Decodes the payloads of one schema. */
interface Reading {
  /** Undefined for `"schema": null`, whose payloads are ordinary JSON. */
  root: WriterField | undefined;
  /** A payload that is no struct is read with its envelope, as the column `value`. */
  readsEnvelope: boolean;
  decoder: Decoder;
}

type Ranges = Pick<RawBatch, 'starts' | 'lengths'>;

/** Decodes Kafka Connect's JSON envelopes. Each payload is read by its own schema, as Avro records are. */
export class EnvelopeDecoder implements Decoder {
  private readonly plain: Format;
  private readonly assembler: Assembler;
  private readonly schemaless: Reading;
  private readonly scanner = new EnvelopeScanner();
  private readonly readings = new Map<string, Reading | Fault>();

  constructor(plain: Format, fields: readonly Field[], newFields: NewFieldPolicy) {
    this.plain = plain;
    this.assembler = new Assembler(fields, newFields);
    this.schemaless = { root: undefined, readsEnvelope: false, decoder: plain.decoder(fields, newFields) };
  }

  decode(raw: RawBatch): Decoded {
    const { scanner } = this;
    const bad: BadRecord[] = [];
    const groups = new Map<Reading, Ranges>();
    if (this.readings.size > MAX_CACHED_SCHEMAS) this.readings.clear();
    for (let record = 0; record < raw.length; record++) {
      if (raw.lengths[record] === TOMBSTONE) continue;
      const fault = scanner.scan(raw.bytes, raw.starts[record], raw.starts[record] + raw.lengths[record]);
      // Connect wraps a tombstone too.
      if (!fault && scanner.isPayloadNull) continue;
      const reading = fault ?? this.readingFor(scanner.schemaText);
      if ('cause' in reading) {
        bad.push({ record, ...reading });
        continue;
      }
      let ranges = groups.get(reading);
      if (ranges === undefined) {
        ranges = { starts: new Int32Array(raw.length), lengths: new Int32Array(raw.length).fill(TOMBSTONE) };
        groups.set(reading, ranges);
      }
      ranges.starts[record] = reading.readsEnvelope ? raw.starts[record] : scanner.payloadStart;
      ranges.lengths[record] = reading.readsEnvelope ? raw.lengths[record] : scanner.payloadLength;
    }
    const parts = Array.from(groups, ([reading, ranges]) => this.decodeGroup(reading, { ...raw, ...ranges }));
    return this.assembler.join(parts, bad, raw.length);
  }

  private decodeGroup({ root, decoder }: Reading, raw: RawBatch): Decoded {
    const stored = decoder.decode(raw);
    if (root === undefined) return stored;
    const { columns, length, origins } = stored.batch;

    const written = writtenOf(root, { layout: 'struct', validity: undefined, children: columns }, length);
    const fitted = this.assembler.fit({ written, origins: origins as Int32Array });
    const fix = 'mend the producer: the payload must match the schema that comes with it';
    return { ...fitted, bad: [...stored.bad.map((record) => ({ ...record, fix })), ...fitted.bad] };
  }

  private readingFor(schemaText: string): Reading | Fault {
    let reading = this.readings.get(schemaText);
    if (reading === undefined) {
      reading = schemaText === 'null' ? this.schemaless : this.compile(schemaText);
      this.readings.set(schemaText, reading);
    }
    return reading;
  }

  private compile(schemaText: string): Reading | Fault {
    try {
      const value = connectField('value', JSON.parse(schemaText));
      if (value.type.kind === 'struct' && !value.meaning) {
        return { root: value, readsEnvelope: false, decoder: this.plain.decoder(value.type.fields, 'reject') };
      }
      const decoder = this.plain.decoder([{ name: 'payload', type: value.type, required: false }], 'ignore');
      return { root: parentOf('', 'struct', [value]), readsEnvelope: true, decoder };
    } catch (error) {
      return { cause: `the envelope's schema is not one of Kafka Connect: ${messageOf(error)}` };
    }
  }
}
