// Runs a pipeline from a program, with a row function of its own: node examples/from-code.ts
import { defineMap, runPipeline } from 'varve';

const section = defineMap({
  type: 'section',
  columns: { section: 'string' },
  map: (row) => ({ section: row.page.split('/')[1] }),
});

const summary = await runPipeline(
  {
    name: 'sections',
    source: { type: 'file', paths: ['data/clicks.jsonl'] },
    schema: { ts: 'timestamp(ms)', page: 'string not null' },
    new_fields: 'ignore',
    processors: [{ type: 'section' }],
    sink: { table: `${process.env.LAKE ?? 'lake'}/sections`, sort_by: ['section', 'ts'] },
  },
  { components: [section], folder: import.meta.dirname },
);

console.log(`Stored ${summary.rowCount} rows.`);
