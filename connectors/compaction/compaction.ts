import { defineCompaction } from '../../core/pipeline/compaction.ts';
import { compactionOptions } from './options.ts';
import { serve } from './serve.ts';

export const sortCompaction = defineCompaction({
  type: 'sort',
  description: 'Merges small and overlapping files into sorted ones, and keeps table metadata small.',
  options: compactionOptions,
  lateAfterMs: (options) => options.late_after,
  keepHistoryMs: (options) => options.keep_history,
  serve,
});
