import { createHash } from 'node:crypto';

const START_MS = Date.UTC(2026, 0, 1);
const COUNTRIES = ['KR', 'US', 'DE', 'JP', 'BR', 'IN', 'FR', 'GB'];
const EVENTS = ['view', 'click', 'cart', 'buy', 'search'];

/** Mostly strings. It depends on the index alone. */
export function click(index: number): Record<string, unknown> {
  return {
    ts: START_MS + index * 10 + pick(index, 0, 2000),
    event_id: createHash('md5').update(String(index)).digest('hex'),
    user_id: pick(index, 1, 1_000_000),
    event: EVENTS[skewed(index, 2, EVENTS.length)],
    url: `https://shop.example/p/${skewed(index, 3, 50_000)}?ref=${COUNTRIES[pick(index, 4, COUNTRIES.length)]}`,
    country: COUNTRIES[skewed(index, 5, COUNTRIES.length)],
    agent: `Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 Chrome/${100 + pick(index, 6, 40)}.0`,
    status: pick(index, 7, 20) === 0 ? 404 : 200,
    price: pick(index, 8, 20_000) / 100,
  };
}

/** A whole number below `limit`, by MurmurHash3's final mix. */
function pick(index: number, salt: number, limit: number): number {
  let hash = Math.imul(index, 64) + salt + 1;
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
  hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35);
  return ((hash ^ (hash >>> 16)) >>> 0) % limit;
}

/** Like `pick`, but favours small numbers. */
function skewed(index: number, salt: number, limit: number): number {
  return Math.floor((pick(index, salt, limit) * pick(index, salt + 32, limit)) / limit);
}
