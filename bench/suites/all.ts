import type { Suite } from '../harness/suite.ts';
import { backfill } from './backfill.ts';
import { compaction } from './compaction.ts';
import { features } from './features.ts';
import { formats } from './formats.ts';
import { ingest, threads } from './ingest.ts';
import { latency } from './latency.ts';
import { layout } from './layout.ts';
import { pipeline } from './pipeline.ts';
import { planner } from './planner.ts';
import { replicas } from './replicas.ts';
import { requests } from './requests.ts';
import { shapes } from './shapes.ts';
import { startup } from './startup.ts';
import { telemetry } from './telemetry.ts';

export const SUITES: Record<string, Suite> = {
  ingest,
  shapes,
  threads,
  latency,
  requests,
  compaction,
  features,
  backfill,
  planner,
  formats,
  pipeline,
  replicas,
  telemetry,
  startup,
  layout,
};
