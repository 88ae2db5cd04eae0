import { z } from 'zod';
import type { Field } from '../../core/columns/types.ts';
import { stringList } from '../../core/config/options.ts';
import { VarveError } from '../../core/errors.ts';
import { defineProcessor, type Step } from '../../core/pipeline/processor.ts';
import { findPath, isRest, startsWith, type Path } from './paths.ts';
import { editRest, mayBe } from './rest.ts';
import { chain, reshape, unchanged } from './steps.ts';

const options = z
  .strictObject({
    columns: stringList.optional().describe('The columns to keep. A nested one is written as `geo.lat`.'),
    except: stringList.optional().describe('The columns to drop. All others are kept, later ones too.'),
  })
  .refine(({ columns, except }) => (columns === undefined) !== (except === undefined), {
    message: 'needs either columns or except',
    params: { fix: 'give one of the two' },
  });

export const selectProcessor = defineProcessor({
  type: 'select',
  description: 'Keeps some columns and drops the others, from `_rest` too. Rejects then hold no part of a record.',
  options,
  hidesValues: true,
  open: async ({ columns, except }) => ({
    bind: (fields) => select(fields, (columns ?? except)!, columns !== undefined),
  }),
});

function select(input: readonly Field[], names: readonly string[], keepsNamed: boolean): Step {
  // `_rest` comes only when it is first needed, so it may be named before it exists.
  const named = names.map((name) => (isRest([name]) ? [name] : findPath(input, name, 'select').path));
  const decide = (path: Path): boolean | 'descend' => {
    if (named.some((start) => startsWith(path, start))) return keepsNamed;
    return named.some((inner) => startsWith(inner, path)) ? 'descend' : !keepsNamed;
  };
  const namesRest = named.some(isRest);
  const pruneRest = (fields: readonly Field[]): Step =>
    editRest(fields, (path, value) => {
      const decision = (namesRest && keepsNamed) || (!mayBe(path, named) && decide(path));
      return decision === 'descend' ? decision : decision ? [[path.at(-1)!, value]] : [];
    });
  const pruneColumns = (fields: readonly Field[]): Step =>
    reshape(fields, (field, path) => {
      const decision = (isRest(path) && !namesRest) || decide(path);
      return decision === 'descend' ? decision : decision ? [unchanged(field)] : [];
    });
  const step = chain(input, [pruneRest, pruneColumns], (fields, bind) => bind(fields));
  if (step.fields.length > 0) return step;
  throw new VarveError('config', 'select: no column is left', { fix: 'keep at least one' });
}
