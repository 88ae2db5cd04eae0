import { z } from 'zod';
import { SECOND_MS } from '../units.ts';
import { duration } from './options.ts';

export const HIGHEST_PORT = 65_535;
/** Lag is measured every five seconds, so anything less could fail between two looks. */
const LEAST_STALL_MS = 10 * SECOND_MS;

export const httpOptions = z.strictObject({
  port: z
    .int()
    .min(0)
    .max(HIGHEST_PORT)
    .optional()
    .describe('Serves /metrics, /healthz and /readyz. Without it there is no server. `VARVE_HTTP_PORT` overrides it.'),
  host: z
    .string()
    .min(1)
    .optional()
    .describe('Defaults to 127.0.0.1; a container needs 0.0.0.0. `VARVE_HTTP_HOST` overrides it.'),
  stall_after: duration
    .refine((ms) => ms >= LEAST_STALL_MS, {
      message: 'must be at least 10s',
      params: { fix: 'give a duration such as 5m' },
    })
    .meta({ title: 'duration' })
    .prefault('5m')
    .describe('/healthz fails once records have waited this long with no progress.'),
});
