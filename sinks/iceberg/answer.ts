import { fitTable, type Terms } from './columns.ts';
import { newProperties, type Family } from './family.ts';
import { generationOf } from './generation.ts';
import type { LayoutAnswer, LayoutQuestion } from './outputs.ts';
import { layoutOfView, readViews } from './views/list.ts';

/** Makes an output's table take a writer's columns, and says how to write its files. */
export async function answerWriter(
  family: Family,
  { output, fields }: LayoutQuestion,
  mainTerms: Terms,
): Promise<LayoutAnswer> {
  const { main, sides, options, context } = family;
  const answer = {
    generation: generationOf(main.state),
    settings: family.settingsOf(main),
    lateAfterMs: context.lateAfterMs,
  };
  if (output.role === 'main') {
    const { state } = await main.commit((draft) => fitTable(draft, main.name, fields, mainTerms));
    const views = await Promise.all(
      readViews(state).map(async (view) => {
        const table = await sides.openView(view);
        return { layout: layoutOfView(view, table, state), s3: table.s3, where: view.where };
      }),
    );
    return { ...answer, generation: generationOf(state), layout: state.layout(), s3: main.s3, views };
  }
  if (output.role === 'route' && !(await sides.admit(output.suffix))) {
    const message = `there are ${options.route!.max_tables} routes, which is max_tables: rows for others go to ${main.name}`;
    context.emit({ type: 'noted', level: 'warn', message });
    return { ...answer, layout: undefined, onlyRoutes: await sides.routes(main.state) };
  }
  const terms = output.role === 'route' ? mainTerms : { partitionBy: undefined, sortBy: undefined };
  const table = await sides.fit(output, fields, terms, newProperties(options, context));
  return { ...answer, layout: table.layout(), s3: table.s3 };
}
