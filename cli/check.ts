import type { Command } from 'commander';
import { toPlain } from '../core/columns/text.ts';
import { formatFieldType } from '../core/columns/types.ts';
import { VarveError } from '../core/errors.ts';
import { misfitError } from '../core/pipeline/misfit.ts';
import { sourceOf, type Pipeline } from '../core/pipeline/pipeline.ts';
import { sampleRows, type Sample, type SampledBad } from '../core/pipeline/sample.ts';
import { formatCount } from '../core/units.ts';
import { trySink } from './check/sink.ts';
import { implausibleTimes } from './check/times.ts';
import { shorten } from './inspect/page.ts';
import { alignColumns, indent, shellWord } from './output/text.ts';
import { action, type Session } from './session.ts';

const ROWS_SHOWN = 3;
const BAD_KINDS_SHOWN = 5;
const BAD_EXAMPLES_SHOWN = 2;
const LONGEST_CELL = 32;
const LONGEST_TYPE = 40;

export function define(command: Command): void {
  command
    .argument('<FILE>', 'the pipeline file')
    .option('--offline', 'only validate the file, and connect to nothing')
    .action(action(check));
}

async function check(session: Session, file: string, { offline }: { offline?: boolean }): Promise<void> {
  const { output } = session;
  const pipeline = await session.load(file);
  if (offline) return output.result({ ok: true }, [`${file} is valid.`]);
  if (!pipeline.source) {
    await trySink(session, pipeline, []);
    return output.result({ ok: true }, [`${file} is valid and its sink answers. It has no source to run.`]);
  }
  const sample = await sampleRows(pipeline, session);
  const { changes, failure: misfit } = await trySink(session, pipeline, sample.columns);
  const failure = misfit ?? sourceFailure(pipeline, sample);
  const warnings = implausibleTimes(sample);
  const rows = sample.rows
    .slice(0, ROWS_SHOWN)
    .map((row) => toPlain(row, { kind: 'struct', fields: sample.columns }) as Record<string, unknown>);
  // By their fix, so that a common fault does not hide a rare one.
  const badKinds = [...Map.groupBy(sample.bad, ({ fix }) => fix).values()].slice(0, BAD_KINDS_SHOWN);
  const result = {
    ok: !failure,
    error: failure && { kind: failure.kind, message: failure.message, fix: failure.fix },
    splitCount: sample.splits.length,
    rowCount: sample.rows.length,
    badCount: sample.bad.length,
    columns: sample.columns.map((field) => ({ name: field.name, type: formatFieldType(field) })),
    rows,
    bad: badKinds.flatMap((kind) => kind.slice(0, BAD_EXAMPLES_SHOWN)),
    tableChanges: changes,
    warnings,
  };
  const verdict = warnings.length + sample.bad.length > 0 ? 'It can run, but see above' : 'It is ready';
  output.result(result, [
    `The ${sourceOf(pipeline).definition.type} source has ${formatCount(sample.splits.length, 'split')}. ` +
      `A sample gave ${formatCount(result.rowCount, 'row')} and ${formatCount(result.badCount, 'bad record')}.`,
    ...section('Columns, with rows as they would be stored:', drawRows(result.columns, rows)),
    ...section('Bad records:', badKinds.flatMap(describeBad)),
    ...section('A run would change the table:', changes),
    ...section(
      'Warnings:',
      warnings.flatMap(({ cause, fix }) => withFix([cause], fix)),
    ),
    '',
    ...(failure ? [] : [`Nothing was written. ${verdict}: varve run ${shellWord(file)}`]),
  ]);
  if (failure) throw failure;
}

function sourceFailure({ records }: Pipeline, { misfits, wrongUnit, rows, bad }: Sample): VarveError | undefined {
  if (misfits.length > 0) return misfitError(misfits);
  if (wrongUnit) return wrongUnit;
  if (bad.length === 0 || (rows.length > 0 && records.badRecords !== 'stop')) return undefined;
  const cause = rows.length > 0 ? 'a bad record would stop this pipeline' : 'no sampled record can be stored';
  return new VarveError('badRecord', cause, { fix: bad[0].fix });
}

/** One line for each column, so that wide rows stay readable. */
function drawRows(columns: readonly { name: string; type: string }[], rows: Record<string, unknown>[]): string[] {
  return alignColumns(
    columns.map(({ name, type }) => [
      name,
      shorten(type, LONGEST_TYPE),
      ...rows.map((row) => shorten(JSON.stringify(row[name]), LONGEST_CELL)),
    ]),
  );
}

function section(title: string, lines: readonly string[]): string[] {
  return lines.length > 0 ? ['', title, ...indent(lines)] : [];
}

function describeBad(records: readonly SampledBad[]): string[] {
  const lines = records.slice(0, BAD_EXAMPLES_SHOWN).map(({ problem }) => problem);
  if (records.length > lines.length) lines.push(`and ${formatCount(records.length - lines.length, 'other')}`);
  return withFix(lines, records[0].fix);
}

function withFix(lines: string[], fix: string | undefined): string[] {
  return fix ? [...lines, `  fix: ${fix}`] : lines;
}
