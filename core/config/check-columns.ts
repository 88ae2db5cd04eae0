import type { Field } from '../columns/types.ts';
import { VarveError } from '../errors.ts';
import type { Context, OptionProblem } from '../pipeline/component.ts';
import type { ProcessorDefinition } from '../pipeline/processor.ts';
import type { SinkDefinition } from '../pipeline/sink.ts';
import type { Runtime } from '../runtime.ts';
import { allFields } from '../table/schema.ts';
import type { Block } from './component-block.ts';
import type { ConfigProblem } from './problems.ts';
import { suggest } from './suggest.ts';
import { nearestNode, formatPath } from './tree.ts';
import { problemAt } from './variables.ts';

export interface ColumnFlow {
  /** The declared fields, and the source's own. */
  fields: readonly Field[];
  /** Whether no other field can turn up in the records. */
  isClosed: boolean;
  /** The file is refused anyway, so a column that is only doubtful is worth naming with the rest. */
  hasOtherProblems: boolean;
  processors: readonly Block<ProcessorDefinition>[];
  sink: Block<SinkDefinition> | undefined;
}

/** Follows the columns through the processors to the sink, for as far as that needs no service. */
export async function checkColumns(flow: ColumnFlow, pipelineName: string, folder: string): Promise<ConfigProblem[]> {
  const context: Context = { pipelineName, folder, runtime: OFFLINE, emit() {} };
  let fields = flow.fields;
  for (const { configured, node, path } of flow.processors) {
    try {
      fields = (await configured.definition.open(configured.options, context)).bind(fields).fields;
    } catch (error) {
      // The processor may use a field that is yet to be inferred. The run checks again, with all fields.
      if (!flow.isClosed || !(error instanceof VarveError) || error.kind !== 'config') return [];
      return [problemAt(node, `${formatPath(path)}: ${error.message}`, error.fix ?? 'correct it')];
    }
  }
  if (!flow.sink) return [];
  const { configured, node } = flow.sink;
  const found = configured.definition.check?.(configured.options, fields) ?? [];
  const certain = flow.isClosed ? found : withoutInferable(found, [...flow.fields, ...fields], flow.hasOtherProblems);
  return certain.map(({ path, cause, fix }) => problemAt(nearestNode(node, path), cause, fix));
}

/** A column that is not declared may yet be inferred, unless its name looks like a slip for one that is. */
function withoutInferable(
  problems: readonly OptionProblem[],
  fields: readonly Field[],
  keepsDoubts: boolean,
): OptionProblem[] {
  const known = allFields(fields).map(({ path }) => path);
  return problems.flatMap((problem) => {
    const { missingColumn, fix } = problem;
    if (missingColumn === undefined || known.includes(missingColumn)) return [problem];
    if (!keepsDoubts && suggest(missingColumn, known) === undefined) return [];
    return [{ ...problem, fix: `${fix} If it is another field, declare it under schema` }];
  });
}

function refuse(): never {
  throw new VarveError('unavailable', 'no service is used while a pipeline is loaded');
}

const OFFLINE: Runtime = {
  now: () => 0,
  breathe: async () => {},
  sleep: refuse,
  random: refuse,
  uuid: refuse,
  store: refuse,
  exchange: refuse,
  load: refuse,
};
