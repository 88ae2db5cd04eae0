import { z } from 'zod';
import type { Field } from '../../core/columns/types.ts';
import { compileForIncoming } from '../../core/expression/compile.ts';
import { defineProcessor, type Step } from '../../core/pipeline/processor.ts';
import type { Runtime } from '../../core/runtime.ts';
import { rejectingFailures } from './failures.ts';
import { sameName } from './paths.ts';
import { chain } from './steps.ts';

export const deriveProcessor = defineProcessor({
  type: 'derive',
  description: 'Adds columns worked out by SQL expressions, or replaces those of the same name.',
  options: z.strictObject({
    columns: z
      .record(z.string().min(1), z.string())
      .describe('Names and their expressions, such as `total: price * quantity`. Each can use those above it.'),
  }),
  open: async ({ columns }, { runtime }) => ({
    bind: (fields) =>
      chain(fields, Object.entries(columns), (input, [name, text]) => derive(input, name, text, runtime)),
  }),
});

function derive(input: readonly Field[], name: string, text: string, runtime: Runtime): Step {
  const expression = compileForIncoming(text, input, 'value');
  const replaced = input.findIndex((field) => sameName(field.name, name));
  const index = replaced < 0 ? input.length : replaced;
  const fields = input.toSpliced(index, 1, { name, type: expression.type, required: false });
  return {
    fields,
    process(batch, reject) {
      const column = expression.evaluate(batch, rejectingFailures(batch, reject, runtime));
      return { ...batch, fields, columns: batch.columns.toSpliced(index, 1, column) };
    },
  };
}
