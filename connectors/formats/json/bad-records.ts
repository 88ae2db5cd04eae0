import { OPEN_BRACKET, textOf } from '../../../core/columns/parse/ascii.ts';
import type { BadRecord } from '../../../core/pipeline/format.ts';
import type { Refusal } from './scanner.ts';
import { MAX_DEPTH, type JsonSyntax, type SyntaxFault } from './syntax.ts';

type Reason = Omit<BadRecord, 'record'>;

const EXCERPT_BYTES = 60;
const MEND = 'mend the record, or the producer that wrote it';

export const NO_SUCH_FIELD: Reason = {
  cause: 'the schema has no such field',
  fix: 'add the field to the schema, or set new_fields to add or ignore',
};

const FAULTS: Record<SyntaxFault, string> = {
  value: 'expected a value',
  key: 'expected a key in double quotes',
  colon: 'expected a colon',
  comma: 'expected a comma or a closing bracket',
  lastComma: 'a comma follows the last item',
  number: 'a number is malformed',
  control: 'text holds a line break or another control character that is not escaped',
  escape: 'text holds an unknown escape',
  utf8: 'text is not UTF-8',
  depth: `objects and lists are nested more than ${MAX_DEPTH} deep`,
};

export function excerptOf(view: DataView, start: number, end: number): string | undefined {
  return start < end ? textOf(view, start, Math.min(end, start + EXCERPT_BYTES)) : undefined;
}

export function refused({ view }: JsonSyntax, { target, misfit, start, end }: Refusal): Reason {
  if (misfit) return { field: target.path, cause: misfit.cause, fix: misfit.fix, excerpt: excerptOf(view, start, end) };
  const name = excerptOf(view, start + 1, end - 1) ?? '';
  return { field: target.depth === 0 ? name : `${target.path}.${name}`, ...NO_SUCH_FIELD };
}

export function malformed({ view, start, end, fault, faultAt }: JsonSyntax): Reason {
  if (faultAt >= end) return { cause: 'the JSON is cut off', fix: MEND };
  const excerpt = excerptOf(view, faultAt, end);
  const where = `invalid JSON at byte ${faultAt - start + 1}`;
  if ((fault === 'value' || fault === 'number') && /^(NaN|-?Infinity)/.test(excerpt!)) {
    return {
      cause: `${where}: JSON has no word for a number that is not finite`,
      fix: 'write it in quotes, or as null',
      excerpt,
    };
  }
  return { cause: `${where}: ${FAULTS[fault]}`, fix: fault === 'utf8' ? 'write the records as UTF-8' : MEND, excerpt };
}

export function overlong({ view, start, end }: JsonSyntax, at: number): Reason {
  return {
    cause: `more follows the JSON object, at byte ${at - start + 1}`,
    fix: 'put one object in each record',
    excerpt: excerptOf(view, at, end),
  };
}

const CONFLUENT_HEADER_BYTES = 5;

export function notAnObject(syntax: JsonSyntax, at: number): Reason {
  const { view, start, end } = syntax;
  if (at === end) return { cause: 'the record is empty', fix: 'send an object, or a tombstone with no value at all' };
  if (view.getUint8(start) === 0 && end - start > CONFLUENT_HEADER_BYTES) {
    return {
      cause: 'the record starts with a zero byte, as those framed for a schema registry do',
      fix: 'give the format a registry, and the type that the producer uses: avro, protobuf or json',
    };
  }
  const excerpt = excerptOf(view, at, end);
  if (view.getUint8(at) === OPEN_BRACKET) {
    return { cause: 'the record is a list, not a JSON object', fix: 'put one object in each record', excerpt };
  }
  return {
    cause: 'the record is not a JSON object',
    fix: 'send objects, or choose the format that the producer uses; `raw` stores any record',
    excerpt,
  };
}
