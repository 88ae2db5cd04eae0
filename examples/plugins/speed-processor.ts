import { defineMap, z } from 'varve';

/** The easy way in: a function of one row. `defineProcessor` works on whole columns, and is faster. */
export const speedProcessor = defineMap({
  type: 'speed',
  description: 'Labels each request as fast or slow, and drops health checks.',
  options: z.strictObject({ slow_ms: z.number().default(500).describe('From here on a request is slow.') }),
  columns: { speed: 'string' },
  map: ({ page, ms }, { slow_ms }) => (page === '/health' ? null : { speed: ms >= slow_ms ? 'slow' : 'fast' }),
});
