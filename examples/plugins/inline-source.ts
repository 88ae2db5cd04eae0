import { hash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { defineSource, rawBatchOf, VarveError, z, type RawBatch } from 'varve';

const RECORDS_PER_BATCH = 1000;
const IDLE_MS = 100;

/** Records written out in the pipeline file. A source needs splits that it can read again from any offset. */
export const inlineSource = defineSource({
  type: 'inline',
  description: 'Reads records that are listed in its options.',
  options: z.strictObject({ splits: z.record(z.string(), z.array(z.string())).describe('The records, by split.') }),
  bounded: true,

  async openEnumerator({ splits }) {
    return {
      replacedCause: 'its first record has changed',
      discover: async () =>
        Object.entries(splits).map(([id, records]) => ({
          id,
          label: `the list ${id}`,
          identity: hash('sha256', records[0] ?? ''),
          earliest: 0,
          end: records.length,
          details: undefined,
        })),
      async close() {},
    };
  },

  async openReader({ splits }, assignments) {
    function* batches(): Generator<RawBatch, undefined> {
      for (const { split, from: first, until } of assignments) {
        const { id: splitId, label } = split;
        if (first > split.end) throw new VarveError('position', `${label} has no offset ${first}`);
        const end = Math.min(until, split.end);
        for (let from = first; from < end; from += RECORDS_PER_BATCH) {
          const to = Math.min(from + RECORDS_PER_BATCH, end);
          yield {
            ...rawBatchOf(splits[splitId].slice(from, to)),
            spans: [{ splitId, from, to, recordCount: to - from }],
            describe: (record) => ({ splitId, offset: from + record, place: `${label}, item ${from + record + 1}` }),
          };
        }
      }
    }
    const pending = batches();
    return {
      read: async () => pending.next().value ?? sleep(IDLE_MS, undefined),
      close: async () => void pending.return(undefined),
    };
  },
});
