import { oneOf, range, START_MS, type Dataset } from './dataset.ts';

const COUNTRIES = ['KR', 'US', 'DE', 'JP', 'BR', 'IN', 'FR', 'GB'];
const GAUGE_COUNT = 30;

/** Mostly strings. */
export const clicks: Dataset = {
  name: 'clicks',
  columns: {
    ts: ['timestamp(ms)', `${START_MS} + i * 10 + pick(i, 0, 2000)`],
    event_id: ['string', 'md5(i::VARCHAR)'],
    user_id: ['long', 'pick(i, 1, 1000000)'],
    event: ['string', oneOf(['view', 'click', 'cart', 'buy', 'search'], 'skewed(i, 2, 5)')],
    url: [
      'string',
      `'https://shop.example/p/' || skewed(i, 3, 50000) || '?ref=' || ${oneOf(COUNTRIES, 'pick(i, 4, 8)')}`,
    ],
    country: ['string', oneOf(COUNTRIES, 'skewed(i, 5, 8)')],
    agent: ['string', `'Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 Chrome/' || (100 + pick(i, 6, 40)) || '.0'`],
    status: ['long', 'if(pick(i, 7, 20) = 0, 404, 200)::BIGINT'],
    price: ['double', 'pick(i, 8, 20000) / 100'],
  },
};

export const metrics: Dataset = {
  name: 'metrics',
  columns: {
    ts: ['timestamp(ms)', `${START_MS} + i * 100`],
    host: ['string', `'host-' || pick(i, 0, 50)`],
    ...Object.fromEntries(range(GAUGE_COUNT).map((index) => gauge(index + 1))),
  },
};

/** Nested, with nulls, and with ids that a double cannot hold. */
export const orders: Dataset = {
  name: 'orders',
  columns: {
    ts: ['timestamp(ms)', `${START_MS} + i * 20 + pick(i, 0, 5000)`],
    order_id: ['long', '9007199254740000 + i'],
    customer: [
      'struct<id: long, name: string, country: string>',
      `{id: pick(i, 1, 200000), name: ${oneOf(['김민준', 'Zoë "Z" Ng', 'José', 'Ann'], 'pick(i, 2, 4)')} || pick(i, 3, 999),
        country: ${oneOf(COUNTRIES, 'skewed(i, 4, 8)')}}`,
    ],
    items: [
      'list<struct<sku: string, quantity: long, price: double>>',
      `[{sku: 'SKU-' || skewed(i + k, 5, 20000), quantity: 1 + pick(i + k, 6, 4), price: pick(i + k, 7, 9000) / 100}
        FOR k IN range(pick(i, 8, 5))]`,
    ],
    coupon: ['string', `if(pick(i, 9, 5) = 0, 'SAVE' || pick(i, 10, 30), NULL)`],
    gift: ['boolean', 'pick(i, 11, 2) = 0'],
  },
};

export const HEADLINE: Record<string, Dataset> = { clicks, metrics, orders };

/** A slow wave with noise, to one decimal. */
function gauge(number: number): [string, [string, string]] {
  const sql = `round(50 + 40 * sin(i / ${9000 + 700 * number}) + pick(i, ${number}, 30) / 10, 1)::DOUBLE`;
  return [`m${String(number).padStart(2, '0')}`, ['double', sql]];
}
