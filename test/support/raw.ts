export { rawBatchOf } from '../../core/pipeline/raw-batch.ts';
