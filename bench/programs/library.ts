// library.ts JOB TARGET: what a program that embeds varve does. It prints the number of rows.
import { defineMap, rowsOf, runPipeline, scanTable, type ColumnBatch } from '../../index.ts';

/** Its result is the column's own value, so the table can be checked like any other. */
const upperCase = defineMap({
  type: 'upper_case',
  columns: { country: 'string' },
  map: (row) => ({ country: (row.country as string).toUpperCase() }),
});

const JOBS: Record<string, (target: string) => Promise<number>> = {
  run: async (file) => (await runPipeline(file, { components: [upperCase] })).rowCount,
  batches: (table) => scan(table, (batch) => batch.length),
  rows: (table) => scan(table, (batch) => rowsOf(batch).length),
};

const [job, target] = process.argv.slice(2);
console.log(JSON.stringify({ rowCount: await JOBS[job](target) }));

async function scan(table: string, count: (batch: ColumnBatch) => number): Promise<number> {
  let rowCount = 0;
  for await (const batch of (await scanTable(table)).batches()) rowCount += count(batch);
  return rowCount;
}
