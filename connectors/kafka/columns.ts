import { z } from 'zod';
import type { DataType, Field } from '../../core/columns/types.ts';
import { parsing, stringList } from '../../core/config/options.ts';
import { chooseFrom } from '../../core/config/suggest.ts';
import { VarveError } from '../../core/errors.ts';
import { keyType } from './key-format.ts';
import type { TopicOptions } from './options.ts';

const PARTS = ['topic', 'partition', 'offset', 'timestamp', 'key', 'headers'] as const;

/** A part of a record, other than its value, that can become a column. */
export type RecordPart = (typeof PARTS)[number];

export const columnsOption = z
  .union([stringList, z.record(z.string(), z.string().min(1))])
  .transform(parsing(nameColumns))
  .optional()
  .describe(
    `Adds columns for any of ${PARTS.map((name) => `\`${name}\``).join(', ')}. A list names them \`kafka_topic\` ` +
      'and so on; a mapping such as `{offset: seq}` names them itself.',
  );

/** A list and not a map, because a record may repeat a header. */
const HEADERS_TYPE: DataType = {
  kind: 'list',
  element: {
    name: 'element',
    required: false,
    type: {
      kind: 'struct',
      fields: [
        { name: 'key', type: { kind: 'string' }, required: false },
        { name: 'value', type: { kind: 'binary' }, required: false },
      ],
    },
  },
};

export function columnParts({ columns }: TopicOptions): RecordPart[] {
  return Object.keys(columns ?? {}) as RecordPart[];
}

export function columnFields(options: TopicOptions): Field[] {
  const types: Record<RecordPart, DataType> = {
    topic: { kind: 'string' },
    partition: { kind: 'int' },
    offset: { kind: 'long' },
    timestamp: { kind: 'timestamp' },
    key: keyType(options.key_format),
    headers: HEADERS_TYPE,
  };
  return columnParts(options).map((name) => ({ name: options.columns![name]!, type: types[name], required: false }));
}

function nameColumns(given: string[] | Record<string, string>): Partial<Record<RecordPart, string>> {
  // A plain `_` prefix will not do: Iceberg reserves `_partition`.
  const names = Array.isArray(given) ? Object.fromEntries(given.map((part) => [part, `kafka_${part}`])) : given;
  const unknown = Object.keys(names).find((part) => !PARTS.includes(part as RecordPart));
  if (unknown !== undefined) {
    throw new VarveError('config', `"${unknown}" is not a part of a record`, { fix: chooseFrom(unknown, PARTS) });
  }
  const repeated = Object.values(names).find((name, index, all) => all.indexOf(name) < index);
  if (repeated) throw new VarveError('config', `gives two columns the name ${repeated}`, { fix: 'rename one of them' });
  return names;
}
