import { z } from 'zod';
import type { Scalar } from '../../core/columns/values.ts';
import type { DataFile } from '../../core/table/layout.ts';
import { numberProperty, type Properties } from '../../core/table/properties.ts';
import type { Draft, Table, TableState } from '../../core/table/table.ts';
import type { Address } from './outputs.ts';
import { readValue, storeValue } from './stored-value.ts';

// The main table's commit decides for every table: with the position, it lists the files that the others are owed.
// Any replica may then add them, and each table notes how far it has been served, so that none gets a file twice.

export const PENDING_KEY = 'varve.pending';
const APPLIED_PREFIX = 'varve.applied.';

export interface Debt {
  /** Of the main table's commit that accepted the files. */
  sequenceNumber: number;
  address: Address;
  tableUuid: string;
  files: DataFile[];
  /** Whose rows the files hold. */
  pipeline?: string;
  /** For a view: a condition. The rows that meet it are to be taken afresh from the main table. */
  rebuild?: string;
  /** For rejects: the locations of files that a rewind takes back. */
  drops?: string[];
  /** For a route: `files` are all that it is to hold. They are those of a snapshot, and what these pipelines added since. */
  reset?: { snapshotId?: string; keptPipelines: string[] };
}

export type NewDebt = Omit<Debt, 'sequenceNumber'>;

export const EVERY_ROW = 'true';

export async function readDebts(main: Pick<Table, 'store'>, { properties }: TableState): Promise<Debt[]> {
  if (!Object.hasOwn(properties, PENDING_KEY)) return [];
  return (await readValue(main.store, PENDING_KEY, properties[PENDING_KEY], shape)).debts;
}

export async function writeDebts(draft: Draft, main: Table, debts: Debt[]): Promise<void> {
  if (debts.length === 0) draft.removeProperties([PENDING_KEY]);
  else draft.setProperties({ [PENDING_KEY]: await storeValue(draft, main.store, 'pending', shape.encode({ debts })) });
}

/** Lists more work in the draft. It adds a snapshot if there is none, since debts are ordered by sequence number. */
export async function addDebts(draft: Draft, main: Table, debts: readonly NewDebt[]): Promise<void> {
  if (debts.length === 0) return;
  if (!draft.snapshotChange) draft.addSnapshot({ operation: 'append' });
  const numbered = debts.map((debt) => ({ ...debt, sequenceNumber: draft.sequenceNumber }));
  await writeDebts(draft, main, [...(await readDebts(main, draft.state)), ...numbered]);
}

/** The last of the main table's commits that has reached a side table. */
export function appliedThrough(properties: Properties, mainUuid: string): number {
  return numberProperty(properties, APPLIED_PREFIX + mainUuid) ?? 0;
}

export function markApplied(draft: Draft, mainUuid: string, { sequenceNumber }: Debt): void {
  draft.setProperties({ [APPLIED_PREFIX + mainUuid]: String(sequenceNumber) });
}

const bytes = z.codec(z.base64(), z.custom<Uint8Array>(), {
  decode: (text) => new Uint8Array(Buffer.from(text, 'base64')),
  encode: (value) => Buffer.from(value).toString('base64'),
});

/** JSON has no bigint, bytes, NaN or -0, so each value goes as text behind its kind. */
const scalar = z.codec(z.string(), z.custom<Scalar>(), {
  encode(value) {
    if (value instanceof Uint8Array) return `bytes:${bytes.encode(value)}`;
    return `${typeof value}:${Object.is(value, -0) ? '-0' : value}`;
  },
  decode(tagged) {
    const [, kind, text] = /^(\w+):(.*)$/s.exec(tagged)!;
    if (kind === 'bytes') return bytes.decode(text);
    if (kind === 'boolean') return text === 'true';
    return kind === 'string' ? text : kind === 'bigint' ? BigInt(text) : Number(text);
  },
});

const count = z.number().optional();
const columnMetrics = z.object({
  sizeBytes: count,
  valueCount: count,
  nullCount: count,
  nanCount: count,
  lower: bytes.optional(),
  upper: bytes.optional(),
});

const dataFile: z.ZodType<DataFile> = z.object({
  content: z.literal('data'),
  location: z.string(),
  format: z.string(),
  specId: z.number(),
  partition: z.array(scalar.nullable()),
  rowCount: z.number(),
  sizeBytes: z.number(),
  metrics: z.codec(z.array(z.tuple([z.number(), columnMetrics])), z.custom<DataFile['metrics']>(), {
    decode: (entries) => new Map(entries),
    encode: (metrics) => [...metrics],
  }),
  splitOffsets: z.array(z.number()).optional(),
  sortOrderId: z.number().optional(),
});

const shape = z.object({
  debts: z.array(
    z.object({
      sequenceNumber: z.number(),
      address: z.string(),
      tableUuid: z.string(),
      files: z.array(dataFile),
      pipeline: z.string().optional(),
      rebuild: z.string().optional(),
      drops: z.array(z.string()).optional(),
      reset: z.object({ snapshotId: z.string().optional(), keptPipelines: z.array(z.string()) }).optional(),
    }),
  ),
});
