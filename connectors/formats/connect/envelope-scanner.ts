import { CLOSE_BRACE, OPEN_BRACE } from '../../../core/columns/parse/ascii.ts';
import { malformed, notAnObject, overlong } from '../json/bad-records.ts';
import { JsonSyntax } from '../json/syntax.ts';
import type { Fault } from '../schemas/cursor.ts';

const NOT_AN_ENVELOPE: Fault = {
  cause: 'the record is not an envelope: it must have "schema" and "payload", and nothing else',
  fix: 'remove format.envelope if the converter has schemas.enable=false',
};

const SCHEMA_KEY = Buffer.from('"schema"');
const PAYLOAD_KEY = Buffer.from('"payload"');
const RECENT_SCHEMAS = 8;
const NULL = Buffer.from('null');

/** Finds the two parts of one envelope after another. */
export class EnvelopeScanner {
  /** The same string for as long as records repeat the schema. */
  schemaText = 'null';
  payloadStart = 0;
  payloadLength = 0;
  isPayloadNull = false;
  private readonly syntax = new JsonSyntax();
  private readonly recentSchemas: { bytes: Buffer; text: string }[] = [];

  scan(bytes: Uint8Array, start: number, end: number): Fault | undefined {
    this.syntax.open(bytes, start, end);
    const fault = this.scanMembers();
    // The syntax may have worked on a copy.
    this.payloadStart += start - this.syntax.start;
    this.syntax.close();
    return fault;
  }

  private scanMembers(): Fault | undefined {
    const { syntax } = this;
    let at = syntax.skipSpace(syntax.start);
    if (syntax.view.getUint8(at) !== OPEN_BRACE) return notAnObject(syntax, at);
    let hasSchema = false;
    let hasPayload = false;
    for (at = syntax.skipSpace(at + 1); syntax.view.getUint8(at) !== CLOSE_BRACE;) {
      const isSchema = this.startsWith(at, SCHEMA_KEY);
      const isPayload = !isSchema && this.startsWith(at, PAYLOAD_KEY);
      at = syntax.skipKey(at);
      if (at >= 0 && !isSchema && !isPayload) return NOT_AN_ENVELOPE;
      if (at >= 0) at = syntax.skipColon(at);
      if (at >= 0) at = isSchema ? this.scanSchema(at) : this.scanPayload(at);
      if (at >= 0) at = syntax.skipComma(at, CLOSE_BRACE);
      if (at < 0) return malformed(syntax);
      hasSchema ||= isSchema;
      hasPayload ||= isPayload;
    }
    at = syntax.skipSpace(at + 1);
    if (at !== syntax.end) return overlong(syntax, at);
    return hasSchema && hasPayload ? undefined : NOT_AN_ENVELOPE;
  }

  /** A schema is often ten times as long as its payload, and comparing it is far cheaper than scanning it. */
  private scanSchema(at: number): number {
    const { syntax } = this;
    let schema = this.recentSchemas.find(({ bytes }) => this.startsWith(at, bytes));
    if (schema === undefined) {
      const end = syntax.skipValue(at, 1);
      if (end < 0) return end;
      const bytes = Buffer.from(new Uint8Array(syntax.view.buffer, syntax.view.byteOffset + at, end - at));
      schema = { bytes, text: bytes.toString() };
      if (this.recentSchemas.unshift(schema) > RECENT_SCHEMAS) this.recentSchemas.pop();
    }
    this.schemaText = schema.text;
    return at + schema.bytes.length;
  }

  private scanPayload(at: number): number {
    const end = this.syntax.skipValue(at, 1);
    this.payloadStart = at;
    this.payloadLength = end - at;
    this.isPayloadNull = this.startsWith(at, NULL);
    return end;
  }

  private startsWith(at: number, expected: Buffer): boolean {
    const { view, end } = this.syntax;
    const { length } = expected;
    if (at + length > end) return false;
    if (length > PAYLOAD_KEY.length) return expected.equals(new Uint8Array(view.buffer, view.byteOffset + at, length));
    for (let index = 0; index < length; index++) if (view.getUint8(at + index) !== expected[index]) return false;
    return true;
  }
}
