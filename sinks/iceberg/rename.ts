import { VarveError } from '../../core/errors.ts';
import type { Table } from '../../core/table/table.ts';
import { readLearned, writeLearned } from './columns.ts';
import { positionKey, readPosition, summarize, wasRolledBack, writePosition } from './stored-position.ts';
import { summarizeWatermark } from './watermark.ts';

/** Moves all that the table stores under a pipeline's old name. */
export async function renamePipeline(main: Table | undefined, oldName: string, pipelineName: string): Promise<void> {
  const refuse = (cause: string): VarveError =>
    new VarveError('config', cause, { fix: 'see `varve position FILE show`' });
  if (!main) throw refuse('the table does not exist yet');
  await main.commit(async (draft) => {
    const old = await readPosition(main, draft.base.properties, oldName);
    if (!old.setBy) throw refuse(`the table has no position under the name "${oldName}"`);
    if (positionKey(pipelineName) in draft.properties)
      throw refuse(`the pipeline "${pipelineName}" already has a position`);
    if (await wasRolledBack(main, draft.base, oldName, old))
      throw refuse(`the table was rolled back: settle that under the name "${oldName}" first`);
    const pair = await writePosition(draft, main, pipelineName, {
      ...old,
      formerNames: [...old.formerNames, oldName],
    });
    await writeLearned(draft, main, pipelineName, await readLearned(main, draft.base, oldName));
    await writeLearned(draft, main, oldName, []);
    draft.removeProperties([positionKey(oldName)]);
    const summary = {
      ...summarize(pipelineName, [], `renamed from ${oldName}`),
      ...summarizeWatermark(old.watermarkMs),
    };
    draft.addSnapshot({ operation: 'append', header: { ...pair, [positionKey(oldName)]: undefined }, summary });
  });
}
