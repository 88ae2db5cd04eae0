import type { Suite } from '../harness/suite.ts';
import { ingest } from './ingest.ts';
import { shapes } from './shapes.ts';

export const SUITES: Record<string, Suite> = { ingest, shapes };
