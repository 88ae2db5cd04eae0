// Shorthands for testing a format's decoder, with types spelled and rows shown as users see them.
import { toPlain } from '../../core/columns/text.ts';
import { formatFieldType, type Field } from '../../core/columns/types.ts';
import { rowsOf } from '../../core/columns/values.ts';
import { parseFieldType } from '../../core/config/type-text.ts';
import type { Decoded, Format } from '../../core/pipeline/format.ts';
import { extendFields, withRestIfNeeded } from '../../core/pipeline/learn.ts';
import type { RawBatch } from '../../core/pipeline/source.ts';

export function fieldsOf(types: Record<string, string>): Field[] {
  return Object.entries(types).map(([name, type]) => ({ name, ...parseFieldType(type) }));
}

export function typesOf(fields: readonly Field[]) {
  return Object.fromEntries(fields.map((field) => [field.name, formatFieldType(field)]));
}

export function plainRows({ batch }: Decoded): any[] {
  return rowsOf(batch).map((row) => toPlain(row, { kind: 'struct', fields: batch.fields }));
}

/** Decodes as a lane does: again and again, until the fields stop growing. */
export function decodeLearning(format: Pick<Format, 'decoder'>, raw: RawBatch, known: readonly Field[] = []): Decoded {
  const decoded = format.decoder(known, 'add').decode(raw);
  const fields = withRestIfNeeded(extendFields(known, decoded.discovered), decoded.discovered);
  return fields === known ? decoded : decodeLearning(format, raw, fields);
}
