import { liveCount, manifestKind, type Manifest } from '../manifests/manifest-list.ts';
import { targetManifestBytes } from '../manifests/manifest-store.ts';
import { booleanProperty, numberProperty } from '../properties.ts';
import type { TableState } from '../state.ts';

const DEFAULT_MIN_COUNT = 100;

/** The groups of manifests that should each become one. Empty until enough small ones have gathered. */
export function planManifestMerges(state: TableState, manifests: readonly Manifest[]): Manifest[][] {
  if (booleanProperty(state.properties, 'commit.manifest-merge.enabled') === false) return [];
  const minCount = numberProperty(state.properties, 'commit.manifest.min-count-to-merge') ?? DEFAULT_MIN_COUNT;
  const targetBytes = targetManifestBytes(state);
  const small = manifests.filter((manifest) => liveCount(manifest) > 0 && manifest.sizeBytes < targetBytes / 2);
  if (small.length < minCount) return [];
  return [...Map.groupBy(small, manifestKind).values()]
    .flatMap((kind) => packBySize(smallestTier(kind), targetBytes))
    .filter((group) => group.length > 1);
}

/**
 * The smaller half, and then each next one that is no larger than all before it together. So an entry is rewritten a
 * few times in its life, and not once in every hundred commits.
 */
function smallestTier(manifests: readonly Manifest[]): Manifest[] {
  const tier = new Set<Manifest>();
  let entryCount = 0;
  for (const manifest of manifests.toSorted((a, b) => liveCount(a) - liveCount(b))) {
    if (tier.size > manifests.length / 2 && liveCount(manifest) > entryCount) break;
    tier.add(manifest);
    entryCount += liveCount(manifest);
  }
  // Files of one age stay together, which keeps the partition summaries narrow.
  return manifests.filter((manifest) => tier.has(manifest));
}

function packBySize(manifests: readonly Manifest[], targetBytes: number): Manifest[][] {
  const groups: Manifest[][] = [];
  let groupBytes = Infinity;
  for (const manifest of manifests) {
    if (groupBytes + manifest.sizeBytes > targetBytes) {
      groups.push([]);
      groupBytes = 0;
    }
    groups.at(-1)!.push(manifest);
    groupBytes += manifest.sizeBytes;
  }
  return groups;
}
