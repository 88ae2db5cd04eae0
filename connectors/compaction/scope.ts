import { createHash } from 'node:crypto';
import type { Field } from '../../core/columns/types.ts';
import { VarveError } from '../../core/errors.ts';
import type { BoundsOf } from '../../core/expression/judge.ts';
import type { DataFile } from '../../core/table/layout.ts';
import { partitionKeyOf } from '../../core/table/manifests/partition.ts';
import { findSource } from '../../core/table/sort-keys.ts';
import type { TableState } from '../../core/table/table.ts';
import type { SurveyedFile } from './plan/partitions.ts';
import type { Survey } from './survey.ts';

/** The partitions that a round works on. */
export interface Scope {
  /** A condition on partition fields, or on the columns that they are made from. */
  where?: string;
  shard?: Shard;
}

/** `index` counts from 0. */
export interface Shard {
  index: number;
  count: number;
}

/** The files of whole partitions. */
export async function filesInScope({ state, files }: Survey, { where, shard }: Scope): Promise<SurveyedFile[]> {
  if (where === undefined && !shard) return files;
  const mayMatch = where === undefined ? () => true : await matcherOf(where, state);
  return [...Map.groupBy(files, ({ file }) => partitionKeyOf(file))]
    .filter(([key]) => !shard || shardOf(state.uuid + key, shard.count) === shard.index)
    .flatMap(([, members]) => (members.some(({ file }) => mayMatch(file)) ? members : []));
}

/** It depends on nothing that compaction or ingest changes, so shards agree whenever each of them starts. */
function shardOf(partition: string, count: number): number {
  return createHash('sha256').update(partition).digest().readUInt32BE() % count;
}

async function matcherOf(where: string, state: TableState): Promise<(file: DataFile) => boolean> {
  // The parser is slow to load, and most rounds have no use for it.
  const { compileCondition } = await import('../../core/expression/compile.ts');
  const { judge } = await import('../../core/expression/judge.ts');
  const { TableBounds } = await import('../../core/table/scan/table-bounds.ts');
  const { fields, spec } = state.layout();
  const types = state.partitionTypes(spec.id);
  const derived = spec.fields
    .map(({ name }, index): Field => ({ name, type: types[index], required: false }))
    .filter(({ name }) => !fields.some((field) => field.name === name));
  const condition = compileCondition(where, [...fields, ...derived]);

  const parts = spec.fields.filter(({ transform }) => transform.kind !== 'void');
  const sources = parts.map(({ sourceId }) => fields[findSource(fields, sourceId).indexes[0]]);
  const usable = new Set([...sources, ...derived].map((field) => field.name));
  const misfit = [...condition.columnNames].find((name) => !usable.has(name));
  if (misfit !== undefined) {
    throw new VarveError('config', `--where chooses partitions, and the table is not partitioned by ${misfit}`, {
      fix: usable.size > 0 ? `use only ${[...usable].join(', ')}` : 'leave out --where',
    });
  }

  const bounds = new TableBounds(state);
  return (file) => {
    const ofFile = bounds.ofFile(file);
    const boundsOf: BoundsOf = (path) => {
      const index = state.spec(file.specId).fields.findIndex((field) => field.name === path.join('.'));
      if (index === -1) return ofFile(path);
      const value = file.partition[index] ?? undefined;
      return { lower: value, upper: value, mayBeNull: value === undefined, mayHaveValue: value !== undefined };
    };
    return judge(condition, boundsOf) !== 'none';
  };
}
