import { errorFromData } from '../../core/errors.ts';
import { runPipeline } from '../../core/pipeline/run.ts';
import { formatBytes, formatCount } from '../../core/units.ts';
import { compactTables } from '../compact.ts';
import { reportOnTable } from '../inspect/table-report.ts';
import { drawZoneMap } from '../inspect/terminal.ts';
import type { ZoneMap } from '../inspect/zone-map.ts';
import { withTables } from '../open-table.ts';
import { describeRun, withProgress } from '../output/run-report.ts';
import { formatDuration, indent, shellWord } from '../output/text.ts';
import type { Session } from '../session.ts';
import { BACKFILLS, metricChunks } from './metrics.ts';

export interface Stage {
  /** The pipeline file. */
  file: string;
  rows: number;
  /** Puts the records where the pipeline's source finds them. */
  deliver(name: string, chunks: Iterable<readonly string[]>): Promise<void>;
}

export interface TableFacts {
  rowCount: number;
  fileCount: number;
  depth: number;
  zoneMap: ZoneMap;
}

/** Ingests, backfills and compacts, and draws the table's zone map before and after. */
export async function tour(session: Session, stage: Stage): Promise<{ before: TableFacts; after: TableFacts }> {
  const { output, runtime } = session;
  const file = shellWord(stage.file);
  const pipeline = await session.load(stage.file);
  const ingest = async (name: string, delivery: number): Promise<void> => {
    await stage.deliver(name, generate(session, stage.rows, delivery));
    const summary = await withProgress(session, 'ingesting', (emit) =>
      runPipeline(pipeline, { runtime, emit, untilEnd: true }),
    );
    output.say(indent(describeRun(summary, stage.file)));
  };

  output.say([`1. Host metrics arrive in order of time.  (varve run ${file})`]);
  await ingest('live', 0);
  output.say([
    '',
    '2. A backfill brings the missing 2%, scattered over the whole period. Each run reads only what is new.',
  ]);
  for (let delivery = 1; delivery <= BACKFILLS; delivery++) await ingest(`backfill-${delivery}`, delivery);

  output.say([
    '',
    `3. Each bar is a file's range of time. Every query must read the wide ones.  (varve inspect ${file})`,
  ]);
  const before = await draw(session, stage.file);

  output.say(['', `4. Compaction merges them back into order.  (varve compact ${file} --full)`]);
  const rounds = await withTables(session, stage.file, (opened) => compactTables(session, opened, { full: true }));
  const [failure] = rounds.flatMap((round) => round.compaction?.failures ?? []);
  if (failure) throw errorFromData(failure);
  output.say([`  It took ${formatDuration(rounds[0].durationMs)}.`]);
  return { before, after: await draw(session, stage.file) };
}

function* generate({ output }: Session, rows: number, delivery: number): Generator<string[]> {
  const progress = output.progress('generating');
  let done = 0;
  for (const chunk of metricChunks(rows, delivery)) {
    if (delivery === 0) progress.update((done += chunk.length), rows);
    yield chunk;
  }
  progress.end();
}

async function draw(session: Session, file: string): Promise<TableFacts> {
  const report = await withTables(session, file, ({ tables }) => reportOnTable(tables[0], {}));
  const { rowCount, fileCount, sizeBytes } = report;
  const { depth } = report.overlap!;
  const zoneMap = report.zoneMap!;
  const facts = `${formatCount(rowCount, 'row')} in ${formatCount(fileCount, 'file')}, ${formatBytes(sizeBytes)}`;
  const cost = `A query for one moment reads at most ${formatCount(depth, 'file')}.`;
  session.output.sayStyled(indent([...drawZoneMap(zoneMap), `${facts}. ${cost}`]));
  return { rowCount, fileCount, depth, zoneMap };
}
