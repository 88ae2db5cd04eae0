import assert from 'node:assert/strict';
import type { ColumnBatch } from '../core/columns/batch.ts';
import { takeBatch } from '../core/columns/take.ts';
import type { Field } from '../core/columns/types.ts';
import { batchOf, rowsOf, type Row } from '../core/columns/values.ts';
import { nodeRuntime } from '../core/node-runtime.ts';
import type { ProcessorDefinition, Step } from '../core/pipeline/processor.ts';

export interface ProcessorFixture {
  definition: ProcessorDefinition;
  /** As a pipeline file would give them. */
  options: unknown;
  fields: readonly Field[];
  /** At least two. */
  rows: readonly Row[];
  /** What the processor makes of `rows`. */
  expected: readonly Row[];
}

/** What the engine relies on in every processor. `test` is that of any test runner. */
export function processorContract(
  test: (name: string, run: () => Promise<void>) => void,
  fixture: ProcessorFixture,
): void {
  const { definition, fields, rows, expected } = fixture;
  const input = (): ColumnBatch => ({
    ...batchOf(fields, rows),
    origins: Int32Array.from(rows, (_, index) => index * 2),
  });

  async function bind(): Promise<Step> {
    const context = { pipelineName: 'contract', folder: process.cwd(), runtime: nodeRuntime(), emit: () => {} };
    const processor = await definition.open(definition.options.parse(fixture.options), context);
    await processor.prepare?.();
    return processor.bind(fields);
  }

  function run(step: Step, batch: ColumnBatch): { rows: Row[]; origins: number[] } {
    const rejected = new Set<number>();
    const result = step.process(batch, ({ record }) => rejected.add(record));
    assert.deepEqual(result.fields, step.fields);
    assert.equal(result.origins?.length, result.length, 'each row must say which record it comes from');
    const origins = [...result.origins!];
    const isKept = (_: unknown, row: number): boolean => !rejected.has(origins[row]);
    return { rows: rowsOf(result).filter(isKept), origins: origins.filter(isKept) };
  }

  test('gives the expected rows', async () => assert.deepEqual(run(await bind(), input()).rows, expected));

  test('gives the same columns in every lane', async () =>
    assert.deepEqual((await bind()).fields, (await bind()).fields));

  test('gives the same rows and origins however the records are batched', async () => {
    const step = await bind();
    const whole = run(step, input());
    const singly = rows.map((_, row) => run(step, takeBatch(input(), Int32Array.of(row))));
    assert.deepEqual(
      singly.flatMap((result) => result.rows),
      whole.rows,
    );
    assert.deepEqual(
      singly.flatMap((result, row) => result.rows.map(() => row * 2)),
      whole.origins,
    );
  });

  test('takes a batch with no rows', async () => {
    assert.deepEqual(run(await bind(), takeBatch(input(), new Int32Array(0))).rows, []);
  });

  test('leaves its input as it was', async () => {
    const batch = input();
    run(await bind(), batch);
    assert.deepEqual(batch, input());
  });
}
