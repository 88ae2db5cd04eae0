import type { IncomingMessage } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { SECOND_MS } from '../../core/units.ts';
import type { Bench } from '../harness/bench.ts';
import { uniqueName } from '../harness/lake.ts';
import { withService } from '../harness/service.ts';
import { casesOf, type Row, type Suite } from '../harness/suite.ts';

const BURST = { rate: 1000, seconds: 2 };
const MOST_BURSTS = 60;
const COMMITS = 8;
/** These also create the table and probe the store. */
const FIRST_COMMITS = 2;
const SETTLE_SECONDS = 3;
const IDLE_SECONDS = 5;

const KINDS = [
  'Put data',
  'Put manifest',
  'Put manifest list',
  'Put metadata',
  'Put other',
  'Copy',
  'Get',
  'Head',
  'List',
  'Delete',
] as const;
type Kind = (typeof KINDS)[number];

interface Target {
  title: string;
  sinkAt(location: string, restUri: string): object;
}

const TARGETS: Record<string, Target> = {
  serverless: { title: 'A table with no catalog', sinkAt: (table) => ({ table }) },
  rest: {
    title: 'A table in a REST catalog',
    sinkAt: (location, uri) => ({ table: `bench.${uniqueName('live')}`, location, catalog: { type: 'rest', uri } }),
  },
  folders: { title: 'The `parquet` sink', sinkAt: (path) => ({ type: 'parquet', path }) },
};

export const requests: Suite = {
  description: 'Store requests for each commit of two lanes, and for each `commit_every` in which no record comes.',
  cases: casesOf(TARGETS, async (bench, target) => () => countRequests(bench, target)),
};

async function countRequests(bench: Bench, { title, sinkAt }: Target): Promise<Row[]> {
  const lake = await bench.lake();
  const seen: Kind[] = [];
  const spec = {
    sinkAt: (location: string) => sinkAt(location, lake.services.restUri),
    proxy: { onRequest: (request: IncomingMessage) => void seen.push(kindOf(request)) },
  };
  return withService(bench, spec, async ({ stream }) => {
    // A commit writes one manifest list, so the requests from one to the next are a whole cycle.
    let marks: number[] = [];
    for (let burst = 0; marks.length <= COMMITS; burst++) {
      if (burst === MOST_BURSTS) throw new Error('there were too few commits to count');
      await lake.call('live.stream', { ...stream, ...BURST });
      marks = seen.flatMap((kind, index) => (kind === 'Put manifest list' ? index : [])).slice(FIRST_COMMITS);
    }
    const busy = seen.slice(marks[0], marks.at(-1));
    await sleep(SETTLE_SECONDS * SECOND_MS);
    seen.length = 0;
    await sleep(IDLE_SECONDS * SECOND_MS);
    return [rowOf(title, busy, marks.length - 1), rowOf('The same, idle', seen, IDLE_SECONDS)];
  });
}

function kindOf({ method, url = '', headers }: IncomingMessage): Kind {
  const { pathname, searchParams } = new URL(url, 'http://store');
  if (method === 'HEAD') return 'Head';
  if (method === 'GET') return searchParams.has('list-type') || searchParams.has('uploads') ? 'List' : 'Get';
  if (method === 'DELETE' || searchParams.has('delete')) return 'Delete';
  if (headers['x-amz-copy-source']) return 'Copy';
  if (pathname.includes('/data/')) return 'Put data';
  if (pathname.includes('/snap-')) return 'Put manifest list';
  if (pathname.endsWith('.avro')) return 'Put manifest';
  return pathname.endsWith('.metadata.json') ? 'Put metadata' : 'Put other';
}

function rowOf(title: string, kinds: readonly Kind[], cycleCount: number): Row {
  const mean = ({ length }: readonly Kind[]): number => Number((length / cycleCount).toFixed(1));
  const counts = KINDS.map((kind) => [kind, mean(kinds.filter((each) => each === kind))]);
  return { Sink: title, ...Object.fromEntries(counts), All: mean(kinds) };
}
