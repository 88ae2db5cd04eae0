import type {
  BytesBuilder,
  Int64Builder,
  ListBuilder,
  NumberBuilder,
  StructBuilder,
} from '../../../core/columns/builders.ts';
import { MISSING, type Misfit } from '../../../core/columns/parse/misfit.ts';
import type { NewFieldPolicy } from '../../../core/pipeline/format.ts';
import { MapReader } from './map-reader.ts';
import { readPlainDouble, readPlainInteger } from './plain-numbers.ts';
import { RestText } from './rest.ts';
import { HALF_CHARACTER, StringContent } from './string-content.ts';
import type { JsonSyntax } from './syntax.ts';
import type { JsonKind, Target } from './target.ts';

const SPACE = 0x20;
const QUOTE = 0x22;
const COMMA = 0x2c;
const MINUS = 0x2d;
const ZERO = 0x30;
const OPEN_BRACKET = 0x5b;
const CLOSE_BRACKET = 0x5d;
const LOWER_N = 0x6e;
const LOWER_T = 0x74;
const OPEN_BRACE = 0x7b;
const CLOSE_BRACE = 0x7d;

/** The record is bad. `refusal` says why, or else the syntax does. */
const FAILED = -1;
/** The value does not fit a guessed type. The member that holds it goes to `_rest`. */
const SET_ASIDE = -2;

export interface Refusal {
  target: Target;
  /** Undefined when the range is a key that the target lacks. */
  misfit: Misfit | undefined;
  start: number;
  end: number;
}

/** Reads the open text into targets. As in `JsonSyntax`, methods return the offset after what they read, or a negative one. */
export class RecordScanner {
  readonly rest = new RestText();
  refusal: Refusal | undefined = undefined;
  private readonly syntax: JsonSyntax;
  private readonly newFields: NewFieldPolicy;
  private readonly text = new StringContent();
  private readonly mapReaders = new Map<Target, MapReader>();
  private valueStart = 0;

  constructor(syntax: JsonSyntax, newFields: NewFieldPolicy) {
    this.syntax = syntax;
    this.newFields = newFields;
  }

  readStruct(struct: Target, slot: number, at: number): number {
    const { syntax } = this;
    const { view } = syntax;
    const builder = struct.builder as StructBuilder;
    if (builder.validity[slot] === 1) builder.erase(slot, slot + 1);
    builder.validity[slot] = 1;

    let previous: Target | undefined;
    at = syntax.skipSpace(at + 1);
    while (view.getUint8(at) !== CLOSE_BRACE) {
      const keyStart = at;
      // Records mostly keep their order, so the key that came here last time is tried first.
      let member = previous === undefined ? struct.first : previous.next;
      at = member === undefined ? FAILED : member.key.skip(view, keyStart);
      if (at < 0) {
        member = this.findMember(struct, keyStart);
        at = this.valueStart;
        if (at < 0) return FAILED;
        if (member !== undefined && previous === undefined) struct.first = member;
        else if (member !== undefined) previous!.next = member;
      }
      if (view.getUint8(at) <= SPACE) at = syntax.skipSpace(at);
      previous = member ?? previous;
      if (member === undefined || member.isStranger) {
        at = this.readStranger(struct, keyStart, at);
      } else {
        const plainEnd = this.readPlain(member, slot, at);
        at = plainEnd >= 0 ? plainEnd : this.readMember(member, slot, keyStart, at);
      }
      if (at < 0) return FAILED;
      const after = view.getUint8(at);
      if (after === CLOSE_BRACE) break;
      at = after === COMMA && view.getUint8(at + 1) === QUOTE ? at + 1 : syntax.skipComma(at, CLOSE_BRACE);
      if (at < 0) return FAILED;
    }
    return struct.requiredChildren.length === 0 ? at + 1 : this.checkRequired(struct, slot, at + 1);
  }

  private checkRequired(struct: Target, slot: number, end: number): number {
    for (const child of struct.requiredChildren) {
      if (child.builder.validity[slot] === 0) return this.refuse(child, MISSING, end, end);
    }
    return end;
  }

  /** The commonest values, by the shortest way. Negative for any other, which `readValue` then takes. */
  private readPlain({ kind, plainInteger, builder }: Target, slot: number, at: number): number {
    const { view } = this.syntax;
    if (kind === 'double') return readPlainDouble(view, at, builder as NumberBuilder<'float64'>, slot);
    if (plainInteger !== undefined) return readPlainInteger(view, at, plainInteger, builder as Int64Builder, slot);
    if (kind !== 'string' || view.getUint8(at) !== QUOTE) return FAILED;
    const { syntax, text } = this;
    const end = syntax.skipString(at);
    if (end < 0) return FAILED;
    if (!syntax.hasEscapes) (builder as BytesBuilder).set(slot, view, at + 1, end - 1);
    else if (text.read(syntax, at, end)) (builder as BytesBuilder).set(slot, text.view, text.start, text.end);
    else return FAILED;
    return end;
  }

  /** Sets `valueStart`, which is negative if the key or its colon is malformed. */
  private findMember(struct: Target, keyStart: number): Target | undefined {
    const { syntax, text } = this;
    const members = struct.members!;
    let member = syntax.view.getUint8(keyStart) === QUOTE ? members.spelledAt(syntax.view, keyStart) : undefined;
    if (member !== undefined) {
      this.valueStart = members.keyEnd;
      return member;
    }
    const keyEnd = syntax.skipKey(keyStart);
    this.valueStart = keyEnd < 0 ? FAILED : syntax.skipColon(keyEnd);
    if (this.valueStart < 0 || !text.read(syntax, keyStart, keyEnd)) return undefined;
    member = members.named(text.view, text.start, text.end) ?? struct.addStranger(text.view, text.start, text.end);
    member?.key.respell(syntax.view, keyStart, syntax.skipSpace(keyEnd) + 1);
    return member;
  }

  private readMember(member: Target, slot: number, keyStart: number, start: number): number {
    const { rest } = this;
    const mark = rest.length;
    const end = this.readValue(member, slot, start);
    if (end === FAILED || (end !== SET_ASIDE && rest.length === mark)) return end;
    return this.keepRest(member, slot, keyStart, start, end, mark);
  }

  /** Of a struct, `_rest` keeps the members that did not fit. Anything else goes whole. */
  private keepRest(member: Target, slot: number, keyStart: number, start: number, end: number, mark: number): number {
    const { rest, syntax } = this;
    if (end === SET_ASIDE) {
      member.builder.erase(slot, slot + 1);
      end = syntax.skipValue(start, member.depth);
      if (end < 0) return FAILED;
    } else if (member.kind === 'struct') {
      rest.nest(mark, syntax.view, keyStart, start);
      return end;
    }
    rest.length = mark;
    rest.add(syntax.view, keyStart, end);
    return end;
  }

  /** Reads the value of a key that the struct lacks. */
  private readStranger(struct: Target, keyStart: number, start: number): number {
    const { syntax } = this;
    const end = syntax.skipValue(start, struct.depth + 1);
    if (end < 0 || this.newFields === 'ignore') return end;
    if (this.newFields === 'reject') return this.refuse(struct, undefined, keyStart, syntax.skipString(keyStart));
    if (syntax.view.getUint8(start) !== LOWER_N) this.rest.add(syntax.view, keyStart, end);
    return end;
  }

  private readValue(target: Target, slot: number, at: number): number {
    const byte = this.syntax.view.getUint8(at);
    if (target.kind === 'json' && byte !== LOWER_N) return this.readVerbatim(target, slot, at);
    if (byte === QUOTE) return this.readString(target, slot, at);
    if ((byte - ZERO) >>> 0 <= 9 || byte === MINUS) return this.readNumber(target, slot, at);
    if (byte === OPEN_BRACE) {
      if (target.kind === 'struct') return this.readStruct(target, slot, at);
      return target.kind === 'map' ? this.readMap(target, slot, at) : this.wrongKind(target, 'an object', at);
    }
    if (byte !== OPEN_BRACKET) return this.readLiteral(target, slot, at);
    return target.kind === 'list' ? this.readList(target, slot, at) : this.wrongKind(target, 'a list', at);
  }

  private readString(target: Target, slot: number, start: number): number {
    const { syntax, text } = this;
    const { writeText } = target;
    if (writeText === undefined) return this.wrongKind(target, 'text', start);
    const end = syntax.skipString(start);
    if (end < 0) return FAILED;
    const misfit = text.read(syntax, start, end) ? writeText(slot, text.view, text.start, text.end) : HALF_CHARACTER;
    return misfit === undefined ? end : this.reject(target, misfit, start, end);
  }

  private readNumber(target: Target, slot: number, start: number): number {
    const { syntax } = this;
    const { writeNumber } = target;
    if (writeNumber === undefined) return this.readAsText(target, slot, start, 'a number');
    const end = syntax.scanNumber(start);
    if (end < 0) return FAILED;
    const misfit = writeNumber(slot, syntax.view);
    return misfit === undefined ? end : this.reject(target, misfit, start, end);
  }

  private readLiteral(target: Target, slot: number, start: number): number {
    const end = this.syntax.skipLiteral(start);
    if (end < 0) return FAILED;
    const byte = this.syntax.view.getUint8(start);
    if (byte === LOWER_N) {
      if (target.builder.validity[slot] === 1) target.builder.erase(slot, slot + 1);
      return end;
    }
    if (target.kind !== 'boolean') return this.readAsText(target, slot, start, 'a boolean');
    const builder = target.builder as NumberBuilder<'boolean'>;
    builder.values[slot] = byte === LOWER_T ? 1 : 0;
    builder.validity[slot] = 1;
    return end;
  }

  /** A field that was declared as string takes numbers and booleans as they are spelled. */
  private readAsText(target: Target, slot: number, start: number, found: JsonKind): number {
    const takesIt = target.kind === 'string' && !target.isGuess;
    return takesIt ? this.readVerbatim(target, slot, start) : this.wrongKind(target, found, start);
  }

  private readVerbatim(target: Target, slot: number, start: number): number {
    const end = this.syntax.skipValue(start, target.depth);
    if (end >= 0) (target.builder as BytesBuilder).set(slot, this.syntax.view, start, end);
    return end;
  }

  private readList(list: Target, slot: number, at: number): number {
    const { syntax } = this;
    const builder = list.builder as ListBuilder;
    builder.restart(slot);
    const element = list.children[0];
    at = syntax.skipSpace(at + 1);
    while (syntax.view.getUint8(at) !== CLOSE_BRACKET) {
      at = this.readElement(element, builder.addElement(), at);
      if (at >= 0) at = syntax.skipComma(at, CLOSE_BRACKET);
      if (at < 0) return at;
    }
    return at + 1;
  }

  readElement(element: Target, slot: number, start: number): number {
    const plainEnd = this.readPlain(element, slot, start);
    const end = plainEnd >= 0 ? plainEnd : this.readValue(element, slot, start);
    const isMissing = end >= 0 && element.field.required && element.builder.validity[slot] === 0;
    return isMissing ? this.refuse(element, MISSING, start, end) : end;
  }

  private readMap(map: Target, slot: number, at: number): number {
    let reader = this.mapReaders.get(map);
    if (!reader) this.mapReaders.set(map, (reader = new MapReader(map, this.syntax, this)));
    return reader.read(slot, at);
  }

  private wrongKind(target: Target, found: JsonKind, start: number): number {
    if (target.isGuess) return SET_ASIDE;
    const end = this.syntax.skipValue(start, target.depth);
    return end < 0 ? FAILED : this.refuse(target, target.wrongKind(found), start, end);
  }

  reject(target: Target, misfit: Misfit, start: number, end: number): number {
    return target.isGuess ? SET_ASIDE : this.refuse(target, misfit, start, end);
  }

  private refuse(target: Target, misfit: Misfit | undefined, start: number, end: number): number {
    this.refusal = { target, misfit, start, end };
    return FAILED;
  }
}
