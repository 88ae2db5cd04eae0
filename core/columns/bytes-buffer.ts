import { viewOf, type ByteEntries, type BytesColumn, type SharedEntries } from './batch.ts';
import { ColumnBuffer, copyShifted } from './buffer-base.ts';
import { copyBytes } from './copy.ts';
import { grown } from './grow.ts';
import { takeNumbers } from './take.ts';

const MAX_RECENT_BITS = 14;
/** A few unused entries, as bad records leave, are cheaper to copy along than to pick out. */
const MAX_ENTRIES_PER_ROW = 1.125;
/** A dictionary that has come twice in a row is worth copying whole, unless it is far larger than the rows. */
const MAX_DICTIONARY_ENTRIES_PER_ROW = 3;

export class BytesBuffer extends ColumnBuffer {
  private codes: Int32Array = new Int32Array(0);
  private offsets: Int32Array = new Int32Array(1);
  private bytes: Uint8Array = new Uint8Array(0);
  private entryCount = 0;
  private lastSource: WeakRef<ByteEntries> | undefined;
  /** Where the last source's entries start here, if all of them were copied. */
  private lastFirstCode: number | undefined;
  /** While all rows point into these, the buffer holds their codes and no entries. */
  private shared: SharedEntries | undefined;

  override reserveTimes(factor: number): void {
    super.reserveTimes(factor);
    const more = (amount: number): number => Math.ceil(amount * (factor - 1));
    this.reserveEntries(more(this.entryCount), more(this.offsets[this.entryCount]));
  }

  reserve(length: number): void {
    if (length > this.codes.length) this.codes = grown(this.codes, length);
  }

  protected appendValues(column: BytesColumn, start: number, end: number): void {
    const { shared } = column.entries;
    if (this.length === 0) this.shared = shared;
    if (shared && shared === this.shared) return this.codes.set(column.codes.subarray(start, end), this.length);
    if (this.shared) this.stopSharing();
    this.appendWithEntries(column, start, end);
  }

  private stopSharing(): void {
    const rows = this.view() as BytesColumn;
    this.shared = undefined;
    this.appendUsedEntries({ ...rows, codes: rows.codes.slice() }, 0, this.length, 0);
  }

  private appendWithEntries(column: BytesColumn, start: number, end: number): void {
    const { codes, entries } = column;
    const isRepeat = entries === this.lastSource?.deref();
    if (!isRepeat) {
      this.lastSource = entries.isDictionary ? new WeakRef(entries) : undefined;
      this.lastFirstCode = undefined;
    }
    // With far more entries than rows, many are sure to be unused, as after a filter or in a slice.
    const mostEntries = (end - start) * (isRepeat ? MAX_DICTIONARY_ENTRIES_PER_ROW : MAX_ENTRIES_PER_ROW);
    if (entries.offsets.length - 1 <= mostEntries) this.lastFirstCode ??= this.appendAllEntries(entries);
    if (this.lastFirstCode === undefined) this.appendUsedEntries(column, start, end, this.length);
    else copyShifted(codes, start, end, this.codes, this.length, this.lastFirstCode);
  }

  /** Returns the code of the first. */
  private appendAllEntries(entries: ByteEntries): number {
    const { entryCount } = this;
    const added = entries.offsets.length - 1;
    const bytes = entries.bytes.subarray(entries.offsets[0], entries.offsets[added]);
    const firstByte = this.reserveEntries(added, bytes.length);
    this.bytes.set(bytes, firstByte);
    copyShifted(entries.offsets, 1, added + 1, this.offsets, entryCount + 1, firstByte - entries.offsets[0]);
    this.entryCount += added;
    return entryCount;
  }

  private appendUsedEntries(
    { codes, entries, validity }: BytesColumn,
    start: number,
    end: number,
    firstRow: number,
  ): void {
    const { offsets } = entries;
    const source = viewOf(entries.bytes);
    let target = viewOf(this.bytes);
    // Remembers recent entries by their low bits, so that most repeats are still held once.
    const mask = (1 << Math.min(32 - Math.clz32(end - start), MAX_RECENT_BITS)) - 1;
    const recentRows = new Int32Array(mask + 1).fill(-1);
    const shift = firstRow - start;
    for (let row = start; row < end; row++) {
      if (validity && !validity[row]) continue;
      const code = codes[row];
      const recentRow = recentRows[code & mask];
      if (recentRow >= 0 && codes[recentRow] === code) {
        this.codes[row + shift] = this.codes[recentRow + shift];
        continue;
      }
      recentRows[code & mask] = row;
      const before = this.bytes;
      const at = this.reserveEntries(1, offsets[code + 1] - offsets[code]);
      if (this.bytes !== before) target = viewOf(this.bytes);
      this.codes[row + shift] = this.entryCount++;
      this.offsets[this.entryCount] = copyBytes(source, offsets[code], offsets[code + 1], target, at);
    }
  }

  /** Entries that are still used move down, in their order. */
  protected keepValues(rows: Int32Array, validity: Uint8Array | undefined): void {
    const { codes, offsets } = this;
    this.lastFirstCode = undefined;
    if (this.shared) return takeNumbers(codes, rows, codes);
    const newCodes = new Int32Array(rows.length > 0 ? this.entryCount : 0);
    for (let index = 0; index < rows.length; index++) {
      if (!validity || validity[rows[index]]) newCodes[codes[rows[index]]] = 1;
    }
    this.entryCount = moveEntriesDown(offsets, this.bytes, newCodes);
    takeNumbers(codes, rows, codes);
    takeNumbers(newCodes, codes.subarray(0, rows.length), codes);
  }

  /** Returns where the new bytes go. */
  private reserveEntries(count: number, byteCount: number): number {
    const at = this.offsets[this.entryCount];
    if (this.entryCount + count >= this.offsets.length) this.offsets = grown(this.offsets, this.entryCount + count + 1);
    if (at + byteCount > this.bytes.length) this.bytes = grown(this.bytes, at + byteCount);
    return at;
  }

  protected viewValues(validity: Uint8Array | undefined): BytesColumn {
    const offsets = this.offsets.subarray(0, this.entryCount + 1);
    const entries = this.shared?.latest ?? { offsets, bytes: this.bytes.subarray(0, offsets[this.entryCount]) };
    return { layout: 'bytes', validity, codes: this.codes.subarray(0, this.length), entries };
  }

  protected valueBytes(): number {
    return (this.length + this.entryCount) * Int32Array.BYTES_PER_ELEMENT + this.offsets[this.entryCount];
  }
}

/** Keeps the entries that are marked, puts each one's new code in place of its mark, and returns their count. */
function moveEntriesDown(offsets: Int32Array, bytes: Uint8Array, marks: Int32Array): number {
  let count = 0;
  for (let code = marks.indexOf(1); code >= 0; code = marks.indexOf(1, code)) {
    const [from, to] = [offsets[code], offsets[count]];
    let end = from;
    for (; code < marks.length && marks[code] === 1; code++) {
      end = offsets[code + 1];
      marks[code] = count;
      offsets[++count] = end - from + to;
    }
    bytes.copyWithin(to, from, end);
  }
  return count;
}
