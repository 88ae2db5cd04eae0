import { z } from 'zod';
import { takeBatch } from '../../core/columns/take.ts';
import { compileForIncoming, matchingRows } from '../../core/expression/compile.ts';
import { defineProcessor } from '../../core/pipeline/processor.ts';
import { rejectingFailures } from './failures.ts';

export const filterProcessor = defineProcessor({
  type: 'filter',
  description: 'Keeps the rows for which a condition is true. The others are counted and dropped.',
  options: z.strictObject({
    where: z.string().describe('A SQL condition, such as `user_id is not null`. Null counts as false.'),
  }),
  open: async ({ where }, { runtime }) => ({
    bind(fields) {
      const condition = compileForIncoming(where, fields, 'condition');
      return {
        fields,
        process(batch, reject) {
          const rows = matchingRows(condition, batch, rejectingFailures(batch, reject, runtime));
          return rows.length === batch.length ? batch : takeBatch(batch, rows);
        },
      };
    },
  }),
});
