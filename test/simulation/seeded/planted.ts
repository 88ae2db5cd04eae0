import assert from 'node:assert/strict';
import { registerHooks } from 'node:module';
import { DAY_MS } from '../../../core/units.ts';
import type { Plan } from './plan.ts';

interface Bug {
  /** From the project's root. */
  file: string;
  /** Must occur exactly once in the file. */
  replace: string;
  with: string;
  /** Other seeds are unlikely to meet it, and are passed over. */
  needs(plan: Plan): unknown;
  /** Where the test starts to look. When the engine's requests change, a later seed may be the first to catch it. */
  caughtBy: number;
}

/** Mistakes in the protocol that the simulator must catch. The engine holds no switch for them. */
export const PLANTED_BUGS: Record<string, Bug> = {
  'skip-position-check': {
    file: 'core/pipeline/position.ts',
    replace: 'if (!samePlace(stored, from))',
    with: 'if (false)',
    needs: ({ hasGroup, replicas }) => !hasGroup && replicas > 1,
    caughtBy: 1,
  },
  'delete-on-unknown-outcome': {
    file: 'connectors/compaction/task.ts',
    replace: "if (kindOf(error) === 'fenced') await drop();",
    with: 'await drop();',
    needs: ({ sink, strikes, commands }) =>
      sink === 'rest' && strikes.blackout && !strikes.longFreeze && commands.compact,
    caughtBy: 1124,
  },
  'pay-twice': {
    file: 'sinks/iceberg/payment.ts',
    replace: 'if (!isDue(draft.base)) return;',
    with: '',
    needs: ({ hasRoutes, replicas }) => hasRoutes && replicas > 1,
    caughtBy: 1,
  },
  'forget-unpaid-work': {
    file: 'sinks/iceberg/side-tables.ts',
    replace: 'before.filter((debt) => debt.sequenceNumber > (this.paidThrough.get(debt.tableUuid) ?? 0))',
    with: 'before.filter(() => false)',
    needs: ({ hasRoutes, replicas }) => hasRoutes && replicas > 1,
    caughtBy: 87,
  },
  'ignore-sweep-cutoff': {
    file: 'core/table/commit/checks.ts',
    replace: 'if (!stale) return;',
    with: 'return;',
    needs: ({ strikes }) => strikes.longFreeze,
    caughtBy: 25,
  },
  'sweep-pending-files': {
    file: 'core/table/upkeep/sweep.ts',
    replace: 'for (const location of await this.#alsoLive()) live.add(location);',
    with: '',
    needs: ({ commands, hasRoutes, view, mostSkewMs }) => commands.compact && hasRoutes && view && mostSkewMs > DAY_MS,
    caughtBy: 4223,
  },
  'sweep-without-second-look': {
    file: 'core/table/upkeep/upkeep.ts',
    replace: 'garbage = await finder.find(cutoffMs);',
    with: '',
    needs: ({ commands, mostSkewMs }) => commands.compact && mostSkewMs > DAY_MS,
    caughtBy: 304,
  },
  'sweep-kept-history': {
    file: 'core/table/upkeep/reach.ts',
    replace: 'state.snapshots.map(',
    with: 'state.snapshots.slice(-1).map(',
    needs: ({ strikes, keepHistory }) => strikes.longFreeze && keepHistory === '5d',
    caughtBy: 10,
  },
  'merge-replaced-files': {
    file: 'core/table/commit/snapshot-writer.ts',
    replace: 'if (gone !== undefined) throw',
    with: 'if (false) throw',
    needs: ({ commands, compactsInService }) => commands.compact && compactsInService,
    caughtBy: 5,
  },
  'retry-landed-commit': {
    file: 'core/table/commit/loop.ts',
    replace: 'if (hasLanded(draft, head, catalog.name))',
    with: 'if (false)',
    needs: ({ commands, network }) => commands.update && network.loseReply,
    caughtBy: 5,
  },
  'trust-reused-version': {
    file: 'core/table/catalogs/serverless.ts',
    replace: "if (versions.at(-1)?.number !== version.number) return 'contested';",
    with: '',
    needs: ({ sink, hasRoutes, strikes }) => sink === 'serverless' && hasRoutes && strikes.freeze && strikes.longFreeze,
    caughtBy: 1199,
  },
  'unguarded-rest-commit': {
    file: 'core/table/commit/loop.ts',
    replace: "if (updates.some(({ action }) => action !== 'remove-snapshots')) return true;",
    with: '',
    needs: ({ sink, strikes, replicas }) => sink === 'rest' && strikes.longFreeze && replicas === 1,
    caughtBy: 316,
  },
  'ignore-generation': {
    file: 'sinks/iceberg/committer.ts',
    replace: 'for (const { generation } of parts) checkGeneration(draft.base, generation);',
    with: '',
    needs: ({ view, replicas, hasGroup }) => view?.fromStep && replicas > 1 && !hasGroup,
    caughtBy: 577,
  },
  'skip-view-rebuild': {
    file: 'sinks/iceberg/changes/rows.ts',
    replace: 'await oweRebuilds(draft, table, [...removed, ...added]);',
    with: '',
    needs: ({ view, commands }) => view && commands.delete,
    caughtBy: 23,
  },
  'release-clone-early': {
    file: 'sinks/iceberg/changes/clone-tags.ts',
    replace: 'if (!isNeeded) await',
    with: 'await',
    needs: ({ commands, strikes }) => commands.clone && strikes.longFreeze,
    caughtBy: 87,
  },
  'undo-past-expired-history': {
    file: 'sinks/iceberg/changes/undo.ts',
    replace: 'if (hasLostHistory)',
    with: 'if (false)',
    needs: ({ commands, hasRoutes, keepHistory }) =>
      hasRoutes && commands.rollback && commands.compact && keepHistory.endsWith('s'),
    caughtBy: 2409,
  },
  'keep-staged-file': {
    file: 'sinks/parquet/publisher.ts',
    replace: 'if (show.length > 0) await store.delete(show.map(staged));',
    with: '',
    needs: ({ sink, commands, replicas }) => sink === 'folder' && commands.compact && replicas > 1,
    caughtBy: 35,
  },
};

/** Changes the file's source as it is loaded. Returns a check, for once the engine has been loaded, that it was. */
export function plant(name: string): () => void {
  const bug = PLANTED_BUGS[name];
  const fileUrl = new URL(`../../../${bug.file}`, import.meta.url).href;
  let isPlanted = false;
  registerHooks({
    load(url, context, nextLoad) {
      const loaded = nextLoad(url, context);
      if (url !== fileUrl) return loaded;
      const parts = String(loaded.source).split(bug.replace);
      assert.equal(parts.length, 2, `cannot plant ${name}: ${bug.file} must hold "${bug.replace}" exactly once`);
      isPlanted = true;
      return { ...loaded, source: parts.join(bug.with) };
    },
  });
  return () => assert.ok(isPlanted, `cannot plant ${name}: ${bug.file} was not loaded, or was loaded before`);
}
