import { batchOf, defineFormat, parseScalar, TOMBSTONE, z } from 'varve';
import type { BadRecord, Decoded, Field, NewFieldPolicy, RawBatch, Row } from 'varve';

/** Records such as `page=/home&ms=12`. It makes an object of each row, which is simple but not fast. */
export const queryFormat = defineFormat({
  type: 'query',
  description: 'A URL query string in each record. Keys that the schema lacks become text columns.',
  options: z.strictObject({}),
  open: async () => ({ decoder: (fields, newFields) => ({ decode: (raw) => decode(raw, fields, newFields) }) }),
});

function decode(raw: RawBatch, fields: readonly Field[], newFields: NewFieldPolicy): Decoded {
  const rows: Row[] = [];
  const origins: number[] = [];
  const bad: BadRecord[] = [];
  const discovered = new Map<string, Field>();
  for (let record = 0; record < raw.length; record++) {
    if (raw.lengths[record] === TOMBSTONE) continue;
    const bytes = raw.bytes.subarray(raw.starts[record], raw.starts[record] + raw.lengths[record]);
    const pairs = new URLSearchParams(new TextDecoder().decode(bytes));
    const unknown = [...pairs.keys()].filter((key) => !fields.some(({ name }) => name === key));
    const result =
      newFields === 'reject' && unknown.length > 0
        ? { field: unknown[0], cause: 'is not in the schema' }
        : readRow(pairs, fields, newFields === 'add' ? unknown : []);
    if ('cause' in result) {
      bad.push({ record, ...result });
      continue;
    }
    rows.push(result.row);
    origins.push(record);
    // The engine has the table add these, and then decodes the batch again. What it does not add goes to `_rest`.
    for (const name of newFields === 'add' && unknown.length > 0 ? [...unknown, '_rest'] : []) {
      const isKnown = fields.some((field) => field.name === name);
      if (!isKnown) discovered.set(name, { name, type: { kind: 'string' }, required: false, inferred: true });
    }
  }
  const batch = { ...batchOf(fields, rows), origins: Int32Array.from(origins) };
  return { batch, bad, discovered: [...discovered.values()] };
}

function readRow(
  pairs: URLSearchParams,
  fields: readonly Field[],
  leftOver: readonly string[],
): { row: Row } | Omit<BadRecord, 'record'> {
  const row: Row = Object.create(null);
  for (const { name, type, required } of fields) {
    const text = pairs.get(name);
    if (text === null && required) return { field: name, cause: 'is missing' };
    const parsed = text === null ? { value: null } : parseScalar(text, type);
    if ('misfit' in parsed) return { field: name, cause: parsed.misfit.cause };
    row[name] = parsed.value;
  }
  if (leftOver.length > 0) row._rest = JSON.stringify(Object.fromEntries(leftOver.map((key) => [key, pairs.get(key)])));
  return { row };
}
