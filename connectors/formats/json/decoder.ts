import type { StructColumn } from '../../../core/columns/batch.ts';
import { builderFor, type BytesBuilder } from '../../../core/columns/builders.ts';
import type { TimeZone } from '../../../core/columns/parse/zone.ts';
import type { DataType, Field } from '../../../core/columns/types.ts';
import type { BadRecord, Decoded, Decoder, NewFieldPolicy } from '../../../core/pipeline/format.ts';
import { TOMBSTONE, type RawBatch } from '../../../core/pipeline/source.ts';
import { restIndexOf } from '../inference/rest-column.ts';
import { malformed, notAnObject, overlong, refused } from './bad-records.ts';
import { RecordScanner } from './scanner.ts';
import { Survey } from './survey.ts';
import { JsonSyntax } from './syntax.ts';
import { Target } from './target.ts';

const OPEN_BRACE = 0x7b;
const BYTE_ORDER_MARK = 0xbfbbef;
const BYTE_ORDER_MARK_BYTES = 3;

/** Decodes one JSON object from each record's byte range. */
export class JsonDecoder implements Decoder {
  private readonly fields: readonly Field[];
  private readonly syntax = new JsonSyntax();
  private readonly scanner: RecordScanner;
  private readonly root: Target;
  private readonly restBuilder: BytesBuilder | undefined;

  constructor(fields: readonly Field[], newFields: NewFieldPolicy, zone?: TimeZone) {
    const type: DataType = { kind: 'struct', fields };
    const keepsRest = newFields === 'add';
    const settings = { number: this.syntax.number, zone, keepsRest };
    this.fields = fields;
    this.scanner = new RecordScanner(this.syntax, newFields);
    this.root = new Target({ name: '', type, required: true }, builderFor(type), settings);
    this.restBuilder = keepsRest ? (this.root.children[restIndexOf(fields)]?.builder as BytesBuilder) : undefined;
  }

  decode({ bytes, starts, lengths, length }: RawBatch): Decoded {
    const { syntax, root } = this;
    const { rest } = this.scanner;
    const origins = new Int32Array(length);
    const bad: BadRecord[] = [];
    let survey: Survey | undefined;
    let rowCount = 0;
    root.builder.reserve(length);
    for (let record = 0; record < length; record++) {
      if (lengths[record] === TOMBSTONE) continue;
      syntax.open(bytes, starts[record], starts[record] + lengths[record]);
      const reason = this.readRecord(rowCount);
      syntax.close();
      if (reason) {
        bad.push({ record, ...reason });
        root.builder.erase(rowCount, rowCount + 1);
        continue;
      }
      if (!rest.isEmpty) {
        rest.closeObject();
        this.restBuilder?.set(rowCount, rest.view, 0, rest.length);
        (survey ??= new Survey(this.fields)).add(rest.bytes, rest.length);
      }
      origins[rowCount++] = record;
    }
    const { children } = root.builder.finish(rowCount) as StructColumn;
    return {
      batch: { fields: this.fields, columns: children, length: rowCount, origins: origins.subarray(0, rowCount) },
      bad,
      discovered: survey?.discovered() ?? [],
    };
  }

  /** Returns why the open record is bad, if it is. */
  private readRecord(slot: number): Omit<BadRecord, 'record'> | undefined {
    const { syntax, scanner } = this;
    const { view, start } = syntax;
    const isMarked = (view.getInt32(start, true) & 0xffffff) === BYTE_ORDER_MARK;
    const first = syntax.skipSpace(isMarked ? start + BYTE_ORDER_MARK_BYTES : start);
    if (view.getUint8(first) !== OPEN_BRACE) return notAnObject(syntax, first);
    scanner.rest.clear();
    scanner.refusal = undefined;
    const end = scanner.readStruct(this.root, slot, first);
    if (end < 0) return scanner.refusal ? refused(syntax, scanner.refusal) : malformed(syntax);
    const last = syntax.skipSpace(end);
    return last === syntax.end ? undefined : overlong(syntax, last);
  }
}
