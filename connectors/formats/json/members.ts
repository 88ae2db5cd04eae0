import { viewOf } from '../../../core/columns/batch.ts';
import { EntryBuilder } from '../../../core/columns/entries.ts';

const WORD_BYTES = 4;
const EACH_BYTE = 0x01010101;
const TOP_BITS = 0x80808080 | 0;
const QUOTES = 0x22222222;
const HASH_MULTIPLIER = 0x9e3779b1 | 0;
const SLOTS_FOR_EACH_MEMBER = 4;
/** Where producers spell a key in different ways, following each change would cost more than it saves. */
const MAX_RESPELLINGS = 4;

/** `"name":` as the records spell it, to be compared a word at a time. */
export class KeySpelling {
  private firstWord = 0;
  private middleWords: number[] = [];
  /** The last four bytes, which may overlap the word before. */
  private lastWord = 0;
  private length = 0;
  private respellings = 0;

  constructor(name: string) {
    // Padding makes an empty name fill a word. It then matches only where a space follows.
    const key = Buffer.from(`${JSON.stringify(name)}:`.padEnd(WORD_BYTES));
    this.spell(viewOf(key), 0, key.length);
  }

  /** The offset past the key if it stands at `at`, or else -1. */
  skip(view: DataView, at: number): number {
    if (view.getInt32(at, true) !== this.firstWord) return -1;
    const last = at + this.length - WORD_BYTES;
    for (let index = 0; (at += WORD_BYTES) < last; index++) {
      if (view.getInt32(at, true) !== this.middleWords[index]) return -1;
    }
    return view.getInt32(last, true) === this.lastWord ? last + WORD_BYTES : -1;
  }

  /** Takes up another spelling, such as one with escapes or with a space before the colon. */
  respell(view: DataView, start: number, end: number): void {
    if (this.respellings === MAX_RESPELLINGS || end - start < WORD_BYTES) return;
    this.respellings++;
    this.spell(view, start, end);
  }

  private spell(view: DataView, start: number, end: number): void {
    this.length = end - start;
    this.firstWord = view.getInt32(start, true);
    this.lastWord = view.getInt32(end - WORD_BYTES, true);
    this.middleWords = [];
    for (let at = start + WORD_BYTES; at < end - WORD_BYTES; at += WORD_BYTES)
      this.middleWords.push(view.getInt32(at, true));
  }
}

/** The members of a struct, by key. */
export class Members<Member extends { field: { name: string }; key: KeySpelling }> {
  /** Where the key that `spelledAt` found ends. */
  keyEnd = 0;
  private readonly members: Member[] = [];
  private readonly names = new EntryBuilder();
  /** Open addressing, by the top bits of `hashKey`. A run of slots may pass the last hash, but never wraps. */
  private slots: (Member | undefined)[] = [undefined, undefined];
  private shift = 31;

  constructor(members: readonly Member[]) {
    for (const member of members) this.add(member);
  }

  get count(): number {
    return this.members.length;
  }

  add(member: Member): void {
    const name = Buffer.from(member.field.name);
    this.names.intern(viewOf(name), 0, name.length);
    this.members.push(member);
    const shift = Math.clz32(this.members.length * SLOTS_FOR_EACH_MEMBER);
    if (shift === this.shift) return this.place(member);
    this.shift = shift;
    this.slots = Array.from({ length: 2 * 2 ** (32 - shift) }, () => undefined);
    for (const each of this.members) this.place(each);
  }

  /** The quick way, which finds only a key in its usual spelling. */
  spelledAt(view: DataView, at: number): Member | undefined {
    const { slots } = this;
    for (let slot = hashKey(view, at) >>> this.shift; ; slot++) {
      const member = slots[slot];
      if (member === undefined) return undefined;
      this.keyEnd = member.key.skip(view, at);
      if (this.keyEnd >= 0) return member;
    }
  }

  named(source: DataView, start: number, end: number): Member | undefined {
    const code = this.names.find(source, start, end);
    return code < 0 ? undefined : this.members[code];
  }

  private place(member: Member): void {
    const key = Buffer.from(JSON.stringify(member.field.name) + ' '.repeat(WORD_BYTES));
    let slot = hashKey(viewOf(key), 0) >>> this.shift;
    while (this.slots[slot] !== undefined) slot++;
    this.slots[slot] = member;
  }
}

/** Of the bytes after the quote at `at`, up to the next quote or zero byte. */
function hashKey(view: DataView, at: number): number {
  let hash = 0;
  for (at++; ; at += WORD_BYTES) {
    const word = view.getInt32(at, true);
    const unquoted = word ^ QUOTES;
    const stops = (((unquoted - EACH_BYTE) & ~unquoted) | ((word - EACH_BYTE) & ~word)) & TOP_BITS;
    // With no stop, this keeps the whole word.
    const kept = word & (((stops & (0 - stops)) - 1) | 0);
    hash = Math.imul(hash ^ (hash >>> 15) ^ kept, HASH_MULTIPLIER);
    if (stops !== 0) return hash;
  }
}
