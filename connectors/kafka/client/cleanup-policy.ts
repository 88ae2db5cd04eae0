import type { Cluster } from './cluster.ts';

const TOPIC_RESOURCE = 2 as const;

/** Those of the topics that are compacted, or whose settings this user may not see. */
export async function perhapsCompacted(cluster: Cluster, topics: readonly string[]): Promise<Set<string>> {
  const resources = topics.map((resourceName) => ({
    resourceType: TOPIC_RESOURCE,
    resourceName,
    configurationKeys: ['cleanup.policy'],
  }));
  const { results } = await cluster.askAny('describeConfigs', resources, false, false);
  const whole = results.filter(({ configs }) => configs[0]?.value === 'delete');
  return new Set(topics).difference(new Set(whole.map(({ resourceName }) => resourceName)));
}
