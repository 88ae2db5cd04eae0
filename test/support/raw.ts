export { rawBatchOf } from '../../testing/raw-batch.ts';
