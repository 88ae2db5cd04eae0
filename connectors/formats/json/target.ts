import { viewOf } from '../../../core/columns/batch.ts';
import type { ColumnBuilder, ListBuilder, StructBuilder } from '../../../core/columns/builders.ts';
import { EntryBuilder } from '../../../core/columns/entries.ts';
import { wrongKind, type Misfit } from '../../../core/columns/parse/misfit.ts';
import { numberWriter, type NumberWriter } from '../../../core/columns/parse/number-writers.ts';
import type { NumberScanner } from '../../../core/columns/parse/number.ts';
import { textWriter, type TextWriter } from '../../../core/columns/parse/text-writers.ts';
import type { TimeZone } from '../../../core/columns/parse/zone.ts';
import { childrenOf, REST_FIELD, type DataType, type Field } from '../../../core/columns/types.ts';

export interface TargetSettings {
  number: NumberScanner;
  zone: TimeZone | undefined;
  /** Whether `_rest` takes what fits no field. */
  keepsRest: boolean;
}

export type JsonKind = 'text' | 'a number' | 'a boolean' | 'an object' | 'a list';

const HOLDERS: Record<JsonKind, string> = {
  text: 'string',
  'a number': 'double or string',
  'a boolean': 'boolean',
  'an object': 'a struct, a map or json',
  'a list': 'a list or json',
};

/** The types that text is inferred as. */
const TEXTUAL_KINDS: ReadonlySet<DataType['kind']> = new Set(['string', 'date', 'timestamp']);

const WORD_BYTES = 4;

/** Where the values of one field go. One class serves every type, so that the scanner's loops see a single shape. */
export class Target {
  readonly field: Field;
  readonly kind: DataType['kind'];
  readonly builder: ColumnBuilder;
  /** Dotted, for messages. */
  readonly path: string;
  /** How many objects and lists surround a value. */
  readonly depth: number;
  /** Its type is a guess, so a value is never converted to fit, and one that does not fit goes to `_rest`. */
  readonly isGuess: boolean;
  /** Undefined where the type takes no such value. */
  readonly writeText: TextWriter | undefined;
  readonly writeNumber: NumberWriter | undefined;
  /** In the order of `childrenOf`. */
  readonly children: readonly Target[];
  readonly requiredChildren: readonly Target[];
  /** The member that came first in the last object, and the one that followed this member. */
  first: Target | undefined;
  next: Target | undefined;
  /** `"name":`, as whole words and then as the last four bytes. */
  private readonly keyWords: Int32Array;
  private readonly keyLength: number;
  private readonly names: EntryBuilder | undefined;
  /** The children that a key can name. A record's own `_rest` is not the column of that name. */
  private readonly members: readonly Target[];
  private readonly wrongKinds: Partial<Record<JsonKind, Misfit>> = {};

  constructor(field: Field, builder: ColumnBuilder, settings: TargetSettings, parent?: Target) {
    const { type } = field;
    this.field = field;
    this.kind = type.kind;
    this.builder = builder;
    this.path = pathOf(field, parent);
    this.depth = parent ? parent.depth + 1 : 0;
    this.isGuess = field.inferred === true && settings.keepsRest;
    const takesText = !this.isGuess || TEXTUAL_KINDS.has(type.kind);
    this.writeText = takesText ? textWriter(type, builder, settings.zone) : undefined;
    this.writeNumber = numberWriter(type, builder, settings.number, this.isGuess);

    // Padding makes an empty name fill a word. It then matches only where a space follows.
    const key = Buffer.from(`${JSON.stringify(field.name)}:`.padEnd(WORD_BYTES));
    this.keyLength = key.length;
    this.keyWords = wordsToCompare(key);

    const builders = childBuilders(type, builder);
    this.children = childrenOf(type).map((child, index) => new Target(child, builders[index], settings, this));
    this.requiredChildren = this.children.filter((child) => child.field.required);
    this.members = this.children.filter((child) => parent || !settings.keepsRest || child.path !== REST_FIELD.name);
    this.names = type.kind === 'struct' ? namesOf(this.members) : undefined;
    this.first = this.next = undefined;
  }

  memberNamed(source: DataView, start: number, end: number): Target | undefined {
    const code = this.names!.find(source, start, end);
    return code < 0 ? undefined : this.members[code];
  }

  /** The offset past `"name":` if that is what stands at `at`, or else -1. */
  skipOwnKey(view: DataView, at: number): number {
    const { keyWords } = this;
    const last = keyWords.length - 1;
    for (let index = 0; index < last; index++) {
      if (view.getInt32(at + index * WORD_BYTES, true) !== keyWords[index]) return -1;
    }
    const end = at + this.keyLength;
    return view.getInt32(end - WORD_BYTES, true) === keyWords[last] ? end : -1;
  }

  wrongKind(found: JsonKind): Misfit {
    return (this.wrongKinds[found] ??= wrongKind(found, this.field.type, HOLDERS[found]));
  }
}

function namesOf(members: readonly Target[]): EntryBuilder {
  const names = new EntryBuilder();
  for (const { field } of members) {
    const name = Buffer.from(field.name);
    names.intern(viewOf(name), 0, name.length);
  }
  return names;
}

function wordsToCompare(key: Buffer): Int32Array {
  return Int32Array.from({ length: Math.ceil(key.length / WORD_BYTES) }, (_, index) =>
    key.readInt32LE(Math.min(index * WORD_BYTES, key.length - WORD_BYTES)),
  );
}

function pathOf(field: Field, parent: Target | undefined): string {
  if (parent?.kind !== 'struct') return parent?.path ?? '';
  return parent.depth === 0 ? field.name : `${parent.path}.${field.name}`;
}

function childBuilders(type: DataType, builder: ColumnBuilder): readonly ColumnBuilder[] {
  if (type.kind === 'struct') return (builder as StructBuilder).children;
  if (type.kind === 'list') return [(builder as ListBuilder).elements];
  return type.kind === 'map' ? ((builder as ListBuilder).elements as StructBuilder).children : [];
}
