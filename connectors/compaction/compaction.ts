import { defineCompaction } from '../../core/pipeline/compaction.ts';
import { compactionOptions } from './options.ts';

export const sortCompaction = defineCompaction({
  type: 'sort',
  description: 'Merges small and overlapping files into sorted ones, and keeps the table’s metadata small.',
  options: compactionOptions,
  async serve() {},
});
