import { createHash } from 'node:crypto';
import type { DataType, Field } from '../../core/columns/types.ts';

export type DatasetName = 'clicks' | 'metrics' | 'orders';

export interface Dataset {
  /** The schema as a pipeline file would declare it. */
  fields: readonly Field[];
  /** Depends on the index alone. Timestamps are milliseconds, and longs that a double cannot hold are bigints. */
  record(index: number): Record<string, unknown>;
}

const START_MS = Date.UTC(2026, 0, 1);
const COUNTRIES = ['KR', 'US', 'DE', 'JP', 'BR', 'IN', 'FR', 'GB'];
const EVENTS = ['view', 'click', 'cart', 'buy', 'search'];
const NAMES = ['김민준', 'Zoë "Z" Ng', 'José', 'Ann'];
const GAUGES = Array.from({ length: 30 }, (_, index) => `m${String(index + 1).padStart(2, '0')}`);

const TIMESTAMP: DataType = { kind: 'timestamp', unit: 'ms' };
const STRING: DataType = { kind: 'string' };
const LONG: DataType = { kind: 'long' };
const DOUBLE: DataType = { kind: 'double' };

/** Mostly strings. */
const clicks: Dataset = {
  fields: fieldsOf({
    ts: TIMESTAMP,
    event_id: STRING,
    user_id: LONG,
    event: STRING,
    url: STRING,
    country: STRING,
    agent: STRING,
    status: LONG,
    price: DOUBLE,
  }),
  record: (index) => ({
    ts: START_MS + index * 10 + pick(index, 0, 2000),
    event_id: createHash('md5').update(String(index)).digest('hex'),
    user_id: pick(index, 1, 1_000_000),
    event: EVENTS[skewed(index, 2, EVENTS.length)],
    url: `https://shop.example/p/${skewed(index, 3, 50_000)}?ref=${COUNTRIES[pick(index, 4, COUNTRIES.length)]}`,
    country: COUNTRIES[skewed(index, 5, COUNTRIES.length)],
    agent: `Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 Chrome/${100 + pick(index, 6, 40)}.0`,
    status: pick(index, 7, 20) === 0 ? 404 : 200,
    price: pick(index, 8, 20_000) / 100,
  }),
};

/** Thirty doubles. */
const metrics: Dataset = {
  fields: fieldsOf({ ts: TIMESTAMP, host: STRING, ...Object.fromEntries(GAUGES.map((name) => [name, DOUBLE])) }),
  record: (index) => ({
    ts: START_MS + index * 100,
    host: `host-${pick(index, 0, 50)}`,
    ...Object.fromEntries(GAUGES.map((name, gauge) => [name, reading(index, gauge + 1)])),
  }),
};

const ITEM = structOf({ sku: STRING, quantity: LONG, price: DOUBLE });

/** Nested, with nulls. */
const orders: Dataset = {
  fields: fieldsOf({
    ts: TIMESTAMP,
    order_id: LONG,
    customer: structOf({ id: LONG, name: STRING, country: STRING }),
    items: { kind: 'list', element: { name: 'element', type: ITEM, required: false } },
    coupon: STRING,
    gift: { kind: 'boolean' },
  }),
  record: (index) => ({
    ts: START_MS + index * 20 + pick(index, 0, 5000),
    order_id: 9_007_199_254_740_000n + BigInt(index),
    customer: {
      id: pick(index, 1, 200_000),
      name: NAMES[pick(index, 2, NAMES.length)] + pick(index, 3, 999),
      country: COUNTRIES[skewed(index, 4, COUNTRIES.length)],
    },
    items: Array.from({ length: pick(index, 8, 5) }, (_, item) => ({
      sku: `SKU-${skewed(index + item, 5, 20_000)}`,
      quantity: 1 + pick(index + item, 6, 4),
      price: pick(index + item, 7, 9000) / 100,
    })),
    coupon: pick(index, 9, 5) === 0 ? `SAVE${pick(index, 10, 30)}` : null,
    gift: pick(index, 11, 2) === 0,
  }),
};

export const DATASETS: Record<DatasetName, Dataset> = { clicks, metrics, orders };

function reading(index: number, gauge: number): number {
  const wave = 50 + 40 * Math.sin(index / (9000 + 700 * gauge));
  return Math.round(wave * 10 + pick(index, gauge, 30)) / 10;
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

function fieldsOf(types: Record<string, DataType>): Field[] {
  return Object.entries(types).map(([name, type]) => ({ name, type, required: false }));
}

function structOf(types: Record<string, DataType>): DataType {
  return { kind: 'struct', fields: fieldsOf(types) };
}
