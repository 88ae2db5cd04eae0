import { z } from 'zod';
import type { BytesBuilder } from '../../../core/columns/builders.ts';
import { defineFormat } from '../../../core/pipeline/format.ts';
import type { Cursor } from '../schemas/cursor.ts';
import { columnsOf, SchemaDecoder } from '../schemas/decoder.ts';
import { scalarShape, type Shape } from '../schemas/shape.ts';
import type { Target } from '../schemas/target.ts';

const TEXT = 0;
const BYTES = 1;

export const rawFormat = defineFormat({
  type: 'raw',
  description: 'Stores each record as it is, in one column.',
  options: z.strictObject({
    as: z
      .enum(['binary', 'string'])
      .default('binary')
      .describe("The column's type. With `string`, a record that is not valid UTF-8 is bad."),
    column: z.string().min(1).default('value').describe("The column's name."),
  }),
  async open({ as, column }) {
    const value = scalarShape(as === 'string' ? TEXT : BYTES, { kind: as });
    const row: Shape = { wire: BYTES, holds: { kind: 'struct' }, members: [{ name: column, shape: value }] };
    return {
      fields: columnsOf(row),
      decoder: (fields, newFields) => new SchemaDecoder(() => row, readWhole, fields, newFields),
    };
  },
});

function readWhole(cursor: Cursor, { builder, children: [value] }: Target, slot: number): void {
  builder.validity[slot] = 1;
  if (value.wire === TEXT) cursor.storeText(value.builder as BytesBuilder, slot, cursor.end - cursor.at);
  else cursor.storeBytes(value.builder as BytesBuilder, slot, cursor.end - cursor.at);
}
