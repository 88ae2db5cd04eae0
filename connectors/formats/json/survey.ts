import { EntryBuilder } from '../../../core/columns/entries.ts';
import {
  CLOSE_BRACE,
  CLOSE_BRACKET,
  OPEN_BRACE,
  OPEN_BRACKET,
  QUOTE,
  textOf,
} from '../../../core/columns/parse/ascii.ts';
import { REST_FIELD, type DataType, type Field } from '../../../core/columns/types.ts';
import { MAX_TYPE_DEPTH } from '../../../core/config/type-text.ts';
import { NumberGuess, TextGuess } from '../inference/guesses.ts';
import { StringContent } from './string-content.ts';
import { JsonSyntax } from './syntax.ts';

/** Records whose keys are data, such as ids, never run out of new ones. Keys past this many are not looked at. */
const MAX_KEYS = 4096;
const LOWER_F = 0x66;
const LOWER_N = 0x6e;
const LOWER_T = 0x74;

type SeenKind = 'struct' | 'list' | 'numbers' | 'texts' | 'booleans';

/** What was seen at one path. */
class Sighting {
  /** The field at this path, if the schema has one. */
  readonly known: Field | undefined;
  readonly numbers = new NumberGuess();
  readonly texts = new TextGuess();
  booleanCount = 0;
  objectCount = 0;
  listCount = 0;
  /** A list's elements, or a map's values. */
  items: Sighting | undefined;
  keys: EntryBuilder | undefined;
  /** By their code in `keys`. */
  readonly members: { name: string; sighting: Sighting }[] = [];

  constructor(known: Field | undefined) {
    this.known = known;
  }
}

/** Finds new fields in the `_rest` objects of one batch. Records that fit their schema never come here. */
export class Survey {
  private readonly fields: readonly Field[];
  private readonly root: Sighting;
  private readonly syntax = new JsonSyntax();
  private readonly text = new StringContent();
  private keyCount = 0;
  /** Some value would stay in `_rest` even if every new field were taken. */
  private hasLeftovers = false;

  constructor(fields: readonly Field[]) {
    this.fields = fields;
    this.root = new Sighting({ name: '', type: { kind: 'struct', fields }, required: true });
  }

  /** Takes an object that is known to be valid. */
  add(json: Uint8Array, length: number): void {
    this.syntax.open(json, 0, length);
    this.addValue(this.root, 0);
    this.syntax.close();
  }

  discovered(): Field[] {
    const found = this.newMembers(this.root, 0);
    const lacksRest = !this.fields.some(({ name }) => name === REST_FIELD.name);
    return lacksRest && (this.hasLeftovers || found.length === 0) ? [...found, REST_FIELD] : found;
  }

  private addValue(sighting: Sighting, at: number): number {
    const { syntax, text } = this;
    const byte = syntax.view.getUint8(at);
    if (byte === OPEN_BRACE) return this.addObject(sighting, at);
    if (byte === OPEN_BRACKET) return this.addList(sighting, at);
    const end = syntax.skipValue(at, 0);
    if (byte === LOWER_T || byte === LOWER_F) sighting.booleanCount++;
    else if (byte !== QUOTE && byte !== LOWER_N) sighting.numbers.add(syntax.number, syntax.view);
    else if (byte === QUOTE && text.read(syntax, at, end)) sighting.texts.add(text.view, text.start, text.end);
    return end;
  }

  private addObject(sighting: Sighting, at: number): number {
    const { syntax } = this;
    at = syntax.skipSpace(at + 1);
    if (syntax.view.getUint8(at) !== CLOSE_BRACE) sighting.objectCount++;
    while (syntax.view.getUint8(at) !== CLOSE_BRACE) {
      const keyEnd = syntax.skipString(at);
      const member = this.memberAt(sighting, at, keyEnd);
      at = syntax.skipColon(keyEnd);
      at = syntax.skipComma(member ? this.addValue(member, at) : syntax.skipValue(at, 0), CLOSE_BRACE);
    }
    return at + 1;
  }

  private addList(sighting: Sighting, at: number): number {
    const { syntax } = this;
    const type = sighting.known?.type;
    const items = (sighting.items ??= new Sighting(type?.kind === 'list' ? type.element : undefined));
    at = syntax.skipSpace(at + 1);
    if (syntax.view.getUint8(at) !== CLOSE_BRACKET) sighting.listCount++;
    while (syntax.view.getUint8(at) !== CLOSE_BRACKET) at = syntax.skipComma(this.addValue(items, at), CLOSE_BRACKET);
    return at + 1;
  }

  private memberAt(parent: Sighting, keyStart: number, keyEnd: number): Sighting | undefined {
    const { text } = this;
    const type = parent.known?.type;
    if (type?.kind === 'map') return (parent.items ??= new Sighting(type.value));
    if (!text.read(this.syntax, keyStart, keyEnd)) return undefined;
    const keys = (parent.keys ??= new EntryBuilder());
    const code = keys.find(text.view, text.start, text.end);
    if (code >= 0) return parent.members[code].sighting;
    this.hasLeftovers ||= this.keyCount === MAX_KEYS;
    if (this.keyCount === MAX_KEYS) return undefined;
    this.keyCount++;
    keys.intern(text.view, text.start, text.end);
    const name = textOf(text.view, text.start, text.end);
    const sighting = new Sighting(
      type?.kind === 'struct' ? type.fields.find((field) => field.name === name) : undefined,
    );
    parent.members.push({ name, sighting });
    return sighting;
  }

  private newMembers(parent: Sighting, depth: number): Field[] {
    return parent.members.flatMap(({ name, sighting }) => {
      const isReserved = parent === this.root && name.toLowerCase() === REST_FIELD.name;
      const field = isReserved ? undefined : this.newField(name, sighting, depth);
      this.hasLeftovers ||= field === undefined && parent === this.root;
      return field ?? [];
    });
  }

  /** The field with only what is new in it. Undefined when nothing is. */
  private newField(name: string, sighting: Sighting | undefined, depth: number): Field | undefined {
    const type = sighting && this.newType(sighting, depth);
    return type && (sighting.known ? { ...sighting.known, type } : { name, type, required: false, inferred: true });
  }

  private newType(sighting: Sighting, depth: number): DataType | undefined {
    const known = sighting.known?.type;
    const kind = known?.kind ?? this.commonestKind(sighting);
    if (!known && depth >= MAX_TYPE_DEPTH && (kind === 'struct' || kind === 'list')) return { kind: 'json' };
    switch (kind) {
      case 'struct': {
        const fields = this.newMembers(sighting, depth + 1);
        return fields.length > 0 ? { kind: 'struct', fields } : undefined;
      }
      case 'list':
      case 'map': {
        const item = this.newField('element', sighting.items, depth + 1);
        return item && (known?.kind === 'map' ? { ...known, value: item } : { kind: 'list', element: item });
      }
      case 'numbers':
        return sighting.numbers.type;
      case 'texts':
        return sighting.texts.type;
      case 'booleans':
        return { kind: 'boolean' };
      default:
        return undefined;
    }
  }

  /** So that a few stray values do not decide a column's type. */
  private commonestKind({ numbers, texts, booleanCount, objectCount, listCount }: Sighting): SeenKind | undefined {
    const counts: [SeenKind, number][] = [
      ['struct', objectCount],
      ['list', listCount],
      ['numbers', numbers.count],
      ['texts', texts.count],
      ['booleans', booleanCount],
    ];
    const seen = counts.filter(([, count]) => count > 0).sort(([, a], [, b]) => b - a);
    this.hasLeftovers ||= seen.length > 1 || !numbers.holdsAll;
    return seen[0]?.[0];
  }
}
