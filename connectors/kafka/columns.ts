import { z } from 'zod';
import type { DataType, Field } from '../../core/columns/types.ts';
import { stringList } from '../../core/config/options.ts';
import { keyType } from './binary-key.ts';
import type { TopicOptions } from './options.ts';

const PARTS = ['topic', 'partition', 'offset', 'timestamp', 'key', 'headers'] as const;

/** A part of a record, other than its value, that can become a column. */
export type RecordPart = (typeof PARTS)[number];

const part = z.enum(PARTS);

/** Column names by part. A plain `_` prefix will not do: Iceberg reserves `_partition`. */
export const columnsOption = z
  .union([
    stringList
      .pipe(z.array(part))
      .transform((parts) => Object.fromEntries(parts.map((name) => [name, `kafka_${name}`]))),
    z.partialRecord(part, z.string().min(1)),
  ])
  .optional()
  .describe(
    `Adds columns for any of ${PARTS.map((name) => `\`${name}\``).join(', ')}. A list names them \`kafka_topic\` ` +
      'and so on; a mapping such as `{offset: seq}` names them itself.',
  );

/** A list and not a map, because a record may repeat a header. */
export const HEADERS_TYPE: DataType = {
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
