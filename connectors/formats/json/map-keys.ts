import { EntryBuilder } from '../../../core/columns/entries.ts';
import { viewOf } from '../../../core/columns/batch.ts';
import { grown } from '../../../core/columns/grow.ts';
import { textOf } from '../../../core/columns/parse/ascii.ts';
import { parseScalar } from '../../../core/columns/parse/text-writers.ts';
import { formatScalar } from '../../../core/columns/text.ts';
import type { DataType } from '../../../core/columns/types.ts';
import type { StringContent } from './string-content.ts';

const MAX_REMEMBERED_KEYS = 10_000;

/** Finds the keys that one object repeats. Other engines refuse a map that holds a key twice. */
export class MapKeys {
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
