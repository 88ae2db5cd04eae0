import { join } from 'node:path';
import { PYTHON } from '../../scripts/services/install.ts';
import { inOrder, interleaved, relationOf, type Dataset } from '../data/dataset.ts';
import { HEADLINE } from '../data/headline.ts';
import type { Bench } from '../harness/bench.ts';
import { fingerprintOf } from '../harness/files.ts';
import { uniqueName, type Lake } from '../harness/lake.ts';
import { formatCell, times } from '../harness/markdown.ts';
import { casesOf, type Row, type Suite } from '../harness/suite.ts';
import { timed, timedVarve, writePipeline, type Place, type Timing } from '../harness/timed.ts';

const ROWS = 10e6;
const PEERS_FOLDER = join(import.meta.dirname, '../peers');
const IS_LATE = 'pick(i, 63, 50) = 0';

interface Layout {
  title: string;
  /** SQL for the rows of each file. */
  files(dataset: Dataset, rowCount: number): string[];
}

const LAYOUTS: Record<string, Layout> = {
  scattered: {
    title: '10 files, and 2% of rows scattered over all',
    files: (dataset, rowCount) => [
      ...inOrder(rowCount, 10).map((numbers) => `(FROM ${relationOf(dataset, numbers)} WHERE NOT ${IS_LATE})`),
      `(FROM ${relationOf(dataset, rowCount)} WHERE ${IS_LATE})`,
    ],
  },
  small: {
    title: '200 small files in order',
    files: (dataset, rowCount) => inOrder(rowCount, 200).map((numbers) => relationOf(dataset, numbers)),
  },
  interleaved: {
    title: '16 files that interleave row by row',
    files: (dataset, rowCount) => interleaved(rowCount, 16).map((numbers) => relationOf(dataset, numbers)),
  },
};

/** A table that PyIceberg wrote. Each contender gets it under a new name, and what it adds is deleted afterwards. */
interface Input {
  location: string;
  metadata: string;
  objects: string[];
}

interface Turn extends Place {
  lake: Lake;
  table: string;
  location: string;
}

/** One that commits nothing names its file. */
type Compactor = (turn: Turn) => Promise<Timing & { file?: string }>;

const varve: Compactor = (turn) => {
  const sink = { table: turn.table, catalog: { type: 'rest', uri: turn.lake.services.restUri } };
  const file = writePipeline(turn.folder, { name: 'bench', sink, limits: { threads: 2 } });
  return timedVarve(['compact', file, '--full'], turn);
};

const spark: Compactor = (turn) => timed([PYTHON, join(PEERS_FOLDER, 'spark_sort.py'), turn.table], turn);

const duckdb: Compactor = async (turn) => {
  const file = `${turn.location}/sorted.parquet`;
  const command = [PYTHON, join(PEERS_FOLDER, 'duckdb_sort.py'), `${turn.location}/data/*.parquet`, file];
  return { ...(await timed(command, turn)), file };
};

const PEERS = [
  { peer: 'spark', title: 'Spark', compactor: spark },
  { peer: 'duckdb', title: 'DuckDB', compactor: duckdb },
] as const;

const CASES = Object.entries(LAYOUTS).flatMap(([name, layout]) =>
  Object.values(HEADLINE).map((dataset) => [`${name}/${dataset.name}`, { layout, dataset }] as const),
);

export const compaction: Suite = {
  description: 'A full sort of a table on MinIO, against Spark and DuckDB. Cells are seconds and peak MiB.',
  cases: casesOf(Object.fromEntries(CASES), async (bench, { layout, dataset }) => {
    const lake = await bench.lake();
    const rowCount = bench.rows(ROWS);
    const expected = await fingerprintOf(lake, relationOf(dataset, rowCount));
    const recipe = { empty: relationOf(dataset, 0), files: layout.files(dataset, rowCount) };
    const input = await lake.keep(`table-${dataset.name}-${rowCount}`, recipe, () =>
      lake.call<Input>('tables.build', { name: newTableName(), location: lake.newLocation(), ...recipe }),
    );
    return async () => {
      const own = await compactWith(bench, varve, input, expected);
      const costs: Row = { varve: cellOf(own) };
      const ratios: Row = {};
      for (const { title, compactor } of PEERS.filter(({ peer }) => bench.races(peer))) {
        const timing = await compactWith(bench, compactor, input, expected);
        costs[title] = cellOf(timing);
        ratios[`As fast as ${title}`] = times(timing.seconds / own.seconds);
      }
      return [{ Layout: layout.title, 'Data set': `\`${dataset.name}\``, ...costs, ...ratios }];
    };
  }),
};

async function compactWith(bench: Bench, compactor: Compactor, input: Input, expected: string): Promise<Timing> {
  const lake = await bench.lake();
  const { location, objects } = input;
  const table = newTableName();
  await lake.call('tables.register', { name: table, ...input });
  try {
    const result = await bench.inFolder((folder) => compactor({ lake, table, location, folder, env: lake.env }));
    if (result.file) await lake.call('rows.check', { paths: [result.file], expected, sort_by: ['ts'] });
    else await lake.call('tables.check_compacted', { table, expected });
    return result;
  } finally {
    await lake.call('tables.restore', { location, objects });
  }
}

function newTableName(): string {
  return `bench.${uniqueName('compaction')}`;
}

function cellOf({ seconds, peakMiB }: Timing): string {
  return `${seconds.toFixed(1)}, ${formatCell(peakMiB)}`;
}
