import { SECOND_MS } from '../../core/units.ts';

const START_MS = Date.UTC(2026, 0, 1);
const HOSTS = 20;
const RECORDS_PER_CHUNK = 5000;
/** One row in this many is held back, which is 2%. */
const LATE_ONE_IN = 50;

export const BACKFILLS = 3;

/** Made-up host metrics, one a second, as JSON. Delivery 0 is the rows on time; each later one spans the whole period. */
export function* metricChunks(rows: number, delivery: number): Generator<string[]> {
  let chunk: string[] = [];
  for (let row = 0; row < rows; row++) {
    if (deliveryOf(row) !== delivery) continue;
    chunk.push(metricAt(row));
    if (chunk.length < RECORDS_PER_CHUNK) continue;
    yield chunk;
    chunk = [];
  }
  if (chunk.length > 0) yield chunk;
}

function deliveryOf(row: number): number {
  return row % LATE_ONE_IN === 0 ? 1 + ((row / LATE_ONE_IN) % BACKFILLS) : 0;
}

function metricAt(row: number): string {
  const noise = (salt: number): number => Math.abs(Math.sin(row * 12.9898 + salt) * 43_758.5453) % 1;
  const gauge = (salt: number, most: number): number => Math.round(noise(salt) * most * 10) / 10;
  return JSON.stringify({
    ts: START_MS + row * SECOND_MS,
    host: `web-${1 + Math.floor(noise(0) * HOSTS)}`,
    cpu: gauge(1, 100),
    memory: gauge(2, 64),
    requests: Math.floor(noise(3) * 5000),
  });
}
