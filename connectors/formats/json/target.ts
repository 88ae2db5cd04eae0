import type { ColumnBuilder, ListBuilder, StructBuilder } from '../../../core/columns/builders.ts';
import { textOf } from '../../../core/columns/parse/ascii.ts';
import { wrongKind, type Misfit } from '../../../core/columns/parse/misfit.ts';
import { numberWriter, type NumberWriter } from '../../../core/columns/parse/number-writers.ts';
import type { NumberScanner } from '../../../core/columns/parse/number.ts';
import { textWriter, type TextWriter } from '../../../core/columns/parse/text-writers.ts';
import type { TimeZone } from '../../../core/columns/parse/zone.ts';
import { childrenOf, REST_FIELD, type DataType, type Field } from '../../../core/columns/types.ts';
import { KeySpelling, Members } from './members.ts';
import { plainIntegerOf, type PlainInteger } from './plain-numbers.ts';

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

/** The types that JSON spells without quotes. */
const UNQUOTED_KINDS: ReadonlySet<DataType['kind']> = new Set(['boolean', 'int', 'long', 'float', 'double', 'decimal']);

/** The kinds that the scanner asks about. Taken from here, they compare by address, which those of a parsed schema may not. */
const SCANNED_KINDS = ['boolean', 'double', 'string', 'json', 'struct', 'list', 'map'] as const;

const MAX_STRANGERS = 500;
const MAX_STRANGER_BYTES = 200;

/** Where the values of one field go. One class serves every type, so that the scanner's loops see a single shape. */
export class Target {
  readonly field: Field;
  readonly kind: (typeof SCANNED_KINDS)[number] | 'other';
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
  readonly plainInteger: PlainInteger | undefined;
  /** In the order of `childrenOf`. */
  readonly children: readonly Target[];
  readonly requiredChildren: readonly Target[];
  /** The member that came first in the last object, and the one that followed this member. */
  first: Target | undefined;
  next: Target | undefined;
  /** It stands for a key that the schema lacks, only so that the key can be foreseen. It stores nothing. */
  isStranger = false;
  readonly key: KeySpelling;
  /** A struct's children that a key can name. A record's own `_rest` is not the column of that name. */
  readonly members: Members<Target> | undefined;
  private readonly settings: TargetSettings;
  private readonly wrongKinds: Partial<Record<JsonKind, Misfit>> = {};

  constructor(field: Field, builder: ColumnBuilder, settings: TargetSettings, parent?: Target) {
    const { type } = field;
    this.field = field;
    this.kind = SCANNED_KINDS.find((kind) => kind === type.kind) ?? 'other';
    this.builder = builder;
    this.settings = settings;
    this.path = pathOf(field, parent);
    this.depth = parent ? parent.depth + 1 : 0;
    this.isGuess = field.inferred === true && settings.keepsRest;
    const isMapKey = parent?.field.type.kind === 'map' && field === parent.field.type.key;
    const takesText = !this.isGuess || isMapKey || !UNQUOTED_KINDS.has(type.kind);
    this.writeText = takesText ? textWriter(type, builder, settings.zone) : undefined;
    this.writeNumber = numberWriter(type, builder, settings.number, this.isGuess);

    this.plainInteger = plainIntegerOf(type);
    this.key = new KeySpelling(field.name);

    const builders = childBuilders(type, builder);
    this.children = childrenOf(type).map((child, index) => new Target(child, builders[index], settings, this));
    this.requiredChildren = this.children.filter((child) => child.field.required);
    const named = this.children.filter((child) => parent || !settings.keepsRest || child.path !== REST_FIELD.name);
    this.members = type.kind === 'struct' ? new Members(named) : undefined;
    this.first = this.next = undefined;
  }

  /** Undefined once this struct has met too many: its keys are then data, which no order foretells. */
  addStranger(source: DataView, start: number, end: number): Target | undefined {
    const members = this.members!;
    if (members.count >= this.children.length + MAX_STRANGERS || end - start > MAX_STRANGER_BYTES) return undefined;
    const field: Field = { name: textOf(source, start, end), type: { kind: 'json' }, required: false };
    const stranger = new Target(field, this.builder, this.settings, this);
    stranger.isStranger = true;
    members.add(stranger);
    return stranger;
  }

  wrongKind(found: JsonKind): Misfit {
    return (this.wrongKinds[found] ??= wrongKind(found, this.field.type, HOLDERS[found]));
  }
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
