import type { AbortedTransaction } from './fetch.ts';
import type { RecordBatch } from './record-batch.ts';

/**
 * The batches of one partition's reply that hold committed records. `aborted` is the broker's list of the aborted
 * transactions that reach into the reply, also those that began before it.
 */
export function committedBatches(
  batches: readonly RecordBatch[],
  aborted: readonly AbortedTransaction[],
): RecordBatch[] {
  const upcoming = aborted.toSorted((a, b) => b.firstOffset - a.firstOffset);
  const abortingProducers = new Set<bigint>();
  return batches.filter((batch) => {
    while (upcoming.length > 0 && upcoming.at(-1)!.firstOffset < batch.nextOffset) {
      abortingProducers.add(upcoming.pop()!.producerId);
    }
    if (batch.isControl) {
      // A producer has one transaction open at a time, so its next marker ends it.
      abortingProducers.delete(batch.producerId);
      return false;
    }
    return batch.recordCount !== 0 && !(batch.isTransactional && abortingProducers.has(batch.producerId));
  });
}
