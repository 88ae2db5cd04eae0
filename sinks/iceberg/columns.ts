import { z } from 'zod';
import type { Field } from '../../core/columns/types.ts';
import { formatTerms, type PartitionTerm, type SortTerm } from '../../core/config/table-terms.ts';
import { VarveError } from '../../core/errors.ts';
import type { StoredColumns } from '../../core/pipeline/sink.ts';
import { fieldsFromJson } from '../../core/table/layout-json.ts';
import { allFields, assignFieldIds, reconcileFields } from '../../core/table/schema.ts';
import type { Draft, Table, TableState } from '../../core/table/table.ts';
import { buildSortOrder, buildSpec, termsOf } from '../../core/table/terms.ts';
import { readValue, storeValue } from './stored-value.ts';

const LEARNED_PREFIX = 'varve.fields.';
const learnedShape = z.object({ fields: z.array(z.custom<Field>((field) => typeof field === 'object')) });

/** What is left out comes from the table. */
export interface Terms {
  partitionBy: readonly PartitionTerm[] | undefined;
  sortBy: readonly SortTerm[] | undefined;
}

export async function storedColumns(table: Table, state: TableState, pipelineName: string): Promise<StoredColumns> {
  return {
    learned: await readLearned(table, state, pipelineName),
    columns: state.layout().fields,
    // A REST catalog refuses a column that is named as a partition field is.
    retired: [...retiredPaths(state), ...derivedPartitionNames(state)],
  };
}

/** The pipelines that have stored their input's fields here. */
export function learnersOf({ properties }: TableState): string[] {
  return Object.keys(properties).flatMap((key) =>
    key.startsWith(LEARNED_PREFIX) ? key.slice(LEARNED_PREFIX.length) : [],
  );
}

export async function readLearned(
  table: Table,
  { properties }: TableState,
  pipelineName: string,
): Promise<readonly Field[]> {
  const key = LEARNED_PREFIX + pipelineName;
  return Object.hasOwn(properties, key)
    ? (await readValue(table.store, key, properties[key], learnedShape)).fields
    : [];
}

export async function writeLearned(
  draft: Draft,
  table: Table,
  pipelineName: string,
  fields: readonly Field[],
): Promise<void> {
  const key = LEARNED_PREFIX + pipelineName;
  if (fields.length === 0) draft.removeProperties([key]);
  else draft.setProperties({ [key]: await storeValue(draft, table.store, 'fields', { fields }) });
}

/**
 * Adds and widens columns so that the table takes `wanted`, and returns the changes in words. Any other difference is
 * refused, so that a stale pipeline file cannot undo what someone chose.
 */
export function fitTable(draft: Draft, tableName: string, wanted: readonly Field[], terms: Terms): readonly string[] {
  if (wanted.length === 0) return [];
  if (draft.layout().fields.length === 0 && draft.state.lastColumnId === 0)
    return giveFirstColumns(draft, wanted, terms);
  const refuse = (differences: readonly string[], fix: string): VarveError =>
    new VarveError('config', `the pipeline does not fit ${tableName}: ${differences.join('; ')}`, { fix });

  const { fields, changes, differences } = reconcileFields(draft.layout().fields, wanted, draft.state.lastColumnId);
  if (differences.length > 0) {
    throw refuse(differences, "change the pipeline file, or the table with `varve alter FILE --retype 'NAME TYPE'`");
  }
  const retired = new Set(changes.length > 0 ? retiredPaths(draft.state) : []);
  const revived = allFields(fields).filter(({ path }) => retired.has(path));
  if (revived.length > 0) {
    const dropped = revived.map(({ path }) => `${path} was dropped or renamed in the table`);
    throw refuse(dropped, "take it out of the pipeline, or bring it back with `varve alter FILE --add 'NAME TYPE'`");
  }
  const has = termsOf(draft.layout());
  const { partitionBy, sortBy } = terms;
  const misfit = (
    verb: string,
    own: readonly PartitionTerm[],
    given: readonly PartitionTerm[],
    flag: string,
  ): VarveError =>
    refuse(
      [`the table is ${verb} by [${formatTerms(own)}], and the pipeline by [${formatTerms(given)}]`],
      `change the pipeline file, or the table with \`varve alter FILE --${flag} '${formatTerms(given)}'\``,
    );
  if (partitionBy && !buildSpec(fields, partitionBy, draft.state).isCurrent) {
    throw misfit('partitioned', has.partitionBy, partitionBy, 'partition-by');
  }
  if (sortBy && !buildSortOrder(fields, sortBy, draft.state).isCurrent)
    throw misfit('sorted', has.sortBy, sortBy, 'sort-by');
  draft.setSchema(fields);
  return changes;
}

/** For a table that was made before there was a record to infer from. */
function giveFirstColumns(draft: Draft, wanted: readonly Field[], { partitionBy = [], sortBy = [] }: Terms): string[] {
  const fields = assignFieldIds(wanted);
  draft.setSchema(fields);
  draft.setSpec(buildSpec(fields, partitionBy, draft.state).spec);
  draft.setSortOrder(buildSortOrder(fields, sortBy, draft.state).order);
  return fields.map((field) => `added ${field.name}`);
}

function retiredPaths(state: TableState): string[] {
  const pathsOf = (fields: readonly Field[]): string[] => allFields(fields).map(({ path }) => path);
  const current = new Set(pathsOf(state.layout().fields));
  const ever = new Set(state.metadata.schemas.flatMap((schema) => pathsOf(fieldsFromJson(schema))));
  return [...ever].filter((path) => !current.has(path));
}

function derivedPartitionNames({ specs }: TableState): string[] {
  return specs
    .flatMap((spec) => spec.fields)
    .flatMap(({ name, transform }) => (transform.kind === 'identity' ? [] : name));
}
