import { viewOf } from '../../../core/columns/batch.ts';
import { copyBytes } from '../../../core/columns/copy.ts';
import { grown } from '../../../core/columns/grow.ts';
import { CLOSE_BRACE, COMMA, OPEN_BRACE } from '../../../core/columns/parse/ascii.ts';

/** For a brace or a comma, and for what `JsonSyntax` reads past the end. */
const SPARE_BYTES = 8;

/** One record's `_rest` while it is written: "{", and then members as the record spelled them, each with a comma. */
export class RestText {
  bytes: Uint8Array = new Uint8Array(1024).fill(OPEN_BRACE, 0, 1);
  view = viewOf(this.bytes);
  /** Lowering it drops the members added since. */
  length = 1;

  get isEmpty(): boolean {
    return this.length === 1;
  }

  clear(): void {
    this.length = 1;
  }

  /** Adds `"key": value`. */
  add(source: DataView, start: number, end: number): void {
    this.reserve(end - start);
    this.length = copyBytes(source, start, end, this.view, this.length);
    this.bytes[this.length++] = COMMA;
  }

  /** Makes the members added since the length was `mark` into one object, under `"key":`. */
  nest(mark: number, source: DataView, keyStart: number, valueStart: number): void {
    const shift = valueStart - keyStart + 1;
    this.reserve(shift);
    this.bytes.copyWithin(mark + shift, mark, this.length);
    this.bytes[copyBytes(source, keyStart, valueStart, this.view, mark)] = OPEN_BRACE;
    this.length += shift;
    this.closeObject();
    this.bytes[this.length++] = COMMA;
  }

  /** Turns the last comma into a closing brace. */
  closeObject(): void {
    this.bytes[this.length - 1] = CLOSE_BRACE;
  }

  private reserve(more: number): void {
    if (this.length + more + SPARE_BYTES <= this.bytes.length) return;
    this.bytes = grown(this.bytes, this.length + more + SPARE_BYTES);
    this.view = viewOf(this.bytes);
  }
}
