import { VarveError } from '../../errors.ts';
import type { ObjectStore } from '../../storage/store.ts';

const RACERS = 3;

/**
 * Throws if the store lets a conditional create overwrite, as some do always and some only in a race. On such a store,
 * two commits could both succeed and one be lost. A pass is evidence, not proof.
 */
export async function probeConditionalCreate(store: ObjectStore, location: string, tableName: string): Promise<void> {
  const create = (): Promise<'created' | 'exists'> => store.create(location, Buffer.from('probe'));
  const racers = Array.from({ length: RACERS }, create);
  await Promise.allSettled(racers);
  try {
    // A create whose reply was lost meets its own object, so none may say 'created'.
    const winners = (await Promise.all(racers)).filter((outcome) => outcome === 'created');
    if (winners.length <= 1 && (await create()) === 'exists') return;
  } finally {
    await store.delete([location]).catch(() => {});
  }
  throw new VarveError('config', `the store of ${tableName} ignores conditional writes, so commits could be lost`, {
    fix: 'use a REST catalog (sink.catalog), or a store that honours If-None-Match, such as AWS S3 or MinIO from May 2024 on',
  });
}
