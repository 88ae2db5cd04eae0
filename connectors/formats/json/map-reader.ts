import { viewOf } from '../../../core/columns/batch.ts';
import type { ListBuilder, StructBuilder } from '../../../core/columns/builders.ts';
import { EntryBuilder } from '../../../core/columns/entries.ts';
import { grown } from '../../../core/columns/grow.ts';
import { CLOSE_BRACE, textOf } from '../../../core/columns/parse/ascii.ts';
import type { Misfit } from '../../../core/columns/parse/misfit.ts';
import { parseScalar } from '../../../core/columns/parse/text-writers.ts';
import { formatScalar } from '../../../core/columns/text.ts';
import type { DataType } from '../../../core/columns/types.ts';
import { HALF_CHARACTER, StringContent } from './string-content.ts';
import type { JsonSyntax } from './syntax.ts';
import type { Target } from './target.ts';

const MAX_REMEMBERED_KEYS = 10_000;

/** What the scanner does for a map's values. */
interface Values {
  readElement(element: Target, slot: number, start: number): number;
  reject(target: Target, misfit: Misfit, start: number, end: number): number;
}

/** Reads objects into one map column. Offsets are as in `RecordScanner`. */
export class MapReader {
  private readonly map: Target;
  private readonly syntax: JsonSyntax;
  private readonly values: Values;
  private readonly text = new StringContent();
  private readonly keys: MapKeys;

  constructor(map: Target, syntax: JsonSyntax, values: Values) {
    this.map = map;
    this.syntax = syntax;
    this.values = values;
    this.keys = new MapKeys(map.children[0].field.type);
  }

  /** An object that repeats a key is read a second time, passing over the entries at the `outdated` offsets. */
  read(slot: number, start: number, outdated?: ReadonlySet<number>): number {
    const { syntax, text, keys, values } = this;
    const builder = this.map.builder as ListBuilder;
    const key = this.map.children[0];
    const value = this.map.children[1];
    let repeated: Set<number> | undefined;
    builder.restart(slot);
    keys.startObject();
    let at = syntax.skipSpace(start + 1);
    while (syntax.view.getUint8(at) !== CLOSE_BRACE) {
      const keyStart = at;
      const keyEnd = syntax.skipKey(keyStart);
      at = keyEnd < 0 ? keyEnd : syntax.skipColon(keyEnd);
      if (at < 0) return at;
      if (outdated?.has(keyStart)) {
        at = syntax.skipValue(at, value.depth);
      } else {
        const entry = builder.addElement();
        (builder.elements as StructBuilder).set(entry);
        const isWhole = text.read(syntax, keyStart, keyEnd);
        const misfit = isWhole ? key.writeText!(entry, text.view, text.start, text.end) : HALF_CHARACTER;
        if (misfit !== undefined) return values.reject(key, misfit, keyStart, keyEnd);
        const earlier = keys.note(text, keyStart);
        if (earlier >= 0) (repeated ??= new Set()).add(earlier);
        at = values.readElement(value, entry, at);
      }
      if (at >= 0) at = syntax.skipComma(at, CLOSE_BRACE);
      if (at < 0) return at;
    }
    return repeated ? this.read(slot, start, repeated) : at + 1;
  }
}

/** Finds the keys that one object repeats. Other engines refuse a map that holds a key twice. */
class MapKeys {
  private readonly type: DataType;
  private readonly keys = new EntryBuilder();
  /** For each key, the code of its plainest spelling: "1" and "1.0" are the same int. */
  private sameAs: Int32Array = new Int32Array(0);
  private lastObject: Float64Array = new Float64Array(0);
  private lastOffset: Int32Array = new Int32Array(0);
  private object = 0;

  constructor(type: DataType) {
    this.type = type;
  }

  startObject(): void {
    this.object++;
    if (this.keys.count > MAX_REMEMBERED_KEYS) this.keys.clear();
  }

  /** Notes a key of the right type at `offset`. Returns the offset at which this object last had it, or -1. */
  note(key: StringContent, offset: number): number {
    const code = this.codeOf(key.view, key.start, key.end);
    const earlier = this.lastObject[code] === this.object ? this.lastOffset[code] : -1;
    this.lastObject[code] = this.object;
    this.lastOffset[code] = offset;
    return earlier;
  }

  private codeOf(source: DataView, start: number, end: number): number {
    const known = this.keys.count;
    const code = this.keys.intern(source, start, end);
    if (code < known) return this.sameAs[code];
    if (code >= this.sameAs.length) {
      this.sameAs = grown(this.sameAs, code + 1);
      this.lastObject = grown(this.lastObject, code + 1);
      this.lastOffset = grown(this.lastOffset, code + 1);
    }
    this.sameAs[code] = code;
    const parsed = this.type.kind === 'string' ? undefined : parseScalar(textOf(source, start, end), this.type);
    if (parsed && 'value' in parsed) {
      const plainest = Buffer.from(formatScalar(parsed.value, this.type));
      const plainestCode = this.codeOf(viewOf(plainest), 0, plainest.length);
      this.sameAs[code] = plainestCode;
    }
    return this.sameAs[code];
  }
}
