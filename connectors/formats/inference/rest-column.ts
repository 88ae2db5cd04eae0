import { formatFieldType, REST_FIELD, type Field } from '../../../core/columns/types.ts';
import { VarveError } from '../../../core/errors.ts';

/** Where `_rest` is among the fields, or -1. */
export function restIndexOf(fields: readonly Field[]): number {
  const index = fields.findIndex(({ name }) => name === REST_FIELD.name);
  const field = fields[index] ?? REST_FIELD;
  if (!field.required && (field.type.kind === 'json' || field.type.kind === 'string')) return index;
  const spelled = formatFieldType(field);
  throw new VarveError('config', `${REST_FIELD.name} holds the values that fit no column, so it cannot be ${spelled}`, {
    fix: 'declare it as json, or set new_fields to ignore or reject',
  });
}
