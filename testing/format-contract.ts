import assert from 'node:assert/strict';
import { isUtf8 } from 'node:buffer';
import { entryAt, isNullAt, layoutOf, type Column } from '../core/columns/batch.ts';
import { childrenOf, elementTypeOf, REST_FIELD, type DataType, type Field } from '../core/columns/types.ts';
import { rowsOf, type Row } from '../core/columns/values.ts';
import { nodeRuntime } from '../core/node-runtime.ts';
import type { Decoded, FormatDefinition, NewFieldPolicy } from '../core/pipeline/format.ts';
import { TOMBSTONE, type RawBatch } from '../core/pipeline/source.ts';
import { rawBatchOf } from '../core/pipeline/raw-batch.ts';

type Bytes = Uint8Array | string;

export interface FormatFixture {
  definition: FormatDefinition;
  /** As a pipeline file would give them. */
  options: unknown;
  /** Where relative paths in the options start. */
  folder?: string;
  /** For a format that needs `RawBatch.fileHeader`. */
  fileHeader?: unknown;
  /** All that the records hold. The last has a value in every record, and gets left out to play a new field. */
  fields: readonly Field[];
  /** At least two. */
  records: readonly Bytes[];
  /** What `records` hold, in the form that `rowsOf` gives. */
  rows: readonly Row[];
  /** Records that the format must call bad. */
  badRecords: readonly Bytes[];
}

type Decode = (raw: RawBatch) => Promise<Decoded>;

const DAMAGE_BYTES = [0x00, 0x01, 0x22, 0x7f, 0x80, 0xff];

/** What the engine relies on in every format. `test` is that of any test runner. */
export function formatContract(test: (name: string, run: () => Promise<void>) => void, fixture: FormatFixture): void {
  const { definition, fields, records, rows, badRecords } = fixture;

  async function open(known = fields, newFields: NewFieldPolicy = 'add'): Promise<Decode> {
    const folder = fixture.folder ?? process.cwd();
    const context = { pipelineName: 'contract', folder, runtime: nodeRuntime(), emit: () => {} };
    const format = await definition.open(definition.options.parse(fixture.options), context);
    const decoder = format.decoder(known, newFields);
    return async (bare) => {
      const raw = { ...bare, fileHeader: fixture.fileHeader };
      await format.prepare?.(raw);
      const decoded = decoder.decode(raw);
      checkDecoded(decoded, raw, known);
      return decoded;
    };
  }

  test('gives the expected rows, and discovers nothing in them', async () => {
    const { batch, bad, discovered } = await (await open())(rawBatchOf(records));
    assert.deepEqual({ rows: rowsOf(batch), bad, discovered }, { rows, bad: [], discovered: [] });
  });

  test('gives the same rows however the records are batched, and never changes a batch that it gave', async () => {
    const decode = await open();
    const results: Decoded[] = [];
    for (const some of [[], ...records.map((record) => [record]), records])
      results.push(await decode(rawBatchOf(some)));
    assert.deepEqual(
      results.flatMap(({ batch }) => rowsOf(batch)),
      [...rows, ...rows],
    );
  });

  test('passes over tombstones', async () => {
    const decode = await open();
    const { batch, bad } = await decode(rawBatchOf([null, records[0], null, records[1], null]));
    assert.deepEqual([rowsOf(batch), [...batch.origins!], bad], [rows.slice(0, 2), [1, 3], []]);
    assert.equal((await decode(rawBatchOf([null, null]))).batch.length, 0);
  });

  test('leaves nothing of a bad record in the rows around it', async () => {
    const decode = await open();
    for (const badRecord of badRecords) {
      const { batch, bad } = await decode(rawBatchOf(records.flatMap((record) => [badRecord, record])));
      assert.deepEqual(rowsOf(batch), rows);
      assert.deepEqual(
        bad.map(({ record }) => record),
        records.map((_, index) => index * 2),
      );
    }
  });

  test("reads only each record's own bytes, leaves them as they were, and keeps none", async () => {
    const all = rawBatchOf(records.flatMap((record) => [record, '1"}\u00ff']));
    const even = (values: Int32Array): Int32Array => Int32Array.of(...values.filter((_, index) => index % 2 === 0), 7);
    const bytes = Uint8Array.of(0, ...all.bytes).subarray(1);
    const raw = { ...all, bytes, length: records.length, starts: even(all.starts), lengths: even(all.lengths) };
    const { batch } = await (await open())(raw);
    assert.deepEqual(bytes, all.bytes);
    bytes.fill(0xee);
    assert.deepEqual(rowsOf(batch), rows);
  });

  test('survives every cut and changed byte, and decodes the next record as usual', async () => {
    const decode = await open();
    for (const record of records) {
      const damaged = damage(Buffer.from(record));
      const { batch } = await decode(rawBatchOf(damaged.flatMap((bytes) => [bytes, records[0]])));
      const intact = rowsOf(batch).filter((_, row) => batch.origins![row] % 2 === 1);
      assert.deepEqual(
        intact,
        damaged.map(() => rows[0]),
      );
    }
  });

  test('gives null for a field that the records lack', async () => {
    const extra: Field = { name: 'not_in_any_record', type: { kind: 'string' }, required: false };
    const { batch } = await (await open([...fields, extra]))(rawBatchOf(records));
    assert.deepEqual(
      rowsOf(batch),
      rows.map((row) => ({ ...row, [extra.name]: null })),
    );
  });

  test('discovers, keeps, ignores or rejects a new field, as told', async () => {
    const fewer = fields.slice(0, -1);
    const { name } = fields[fewer.length];
    const raw = rawBatchOf(records);
    const added = await (await open([...fewer, REST_FIELD], 'add'))(raw);
    assert.deepEqual(
      added.discovered.map((field) => field.name),
      [name],
    );
    const keptNames = rowsOf(added.batch).map((row) => Object.keys(JSON.parse(row[REST_FIELD.name] as string)));
    assert.deepEqual(
      keptNames,
      rows.map(() => [name]),
    );
    const ignored = await (await open(fewer, 'ignore'))(raw);
    assert.deepEqual([ignored.batch.length, ignored.discovered], [rows.length, []]);
    const rejected = await (await open(fewer, 'reject'))(raw);
    assert.deepEqual(
      rejected.bad.map((record) => record.field),
      rows.map(() => name),
    );
  });
}

function damage(record: Uint8Array): Uint8Array[] {
  const bytes = Uint8Array.from(record);
  return [...bytes.keys()].flatMap((at) => [
    bytes.subarray(0, at),
    ...DAMAGE_BYTES.map((byte) => bytes.with(at, byte)),
  ]);
}

function checkDecoded({ batch, bad }: Decoded, raw: RawBatch, fields: readonly Field[]): void {
  assert.deepEqual(batch.fields, fields);
  const origins = [...(batch.origins ?? [])];
  assert.equal(origins.length, batch.length, 'each row must say which record it comes from');
  assert.deepEqual(
    origins,
    origins.toSorted((a, b) => a - b),
    'rows must be in record order',
  );
  const used = [...origins, ...bad.map(({ record }) => record)];
  assert.equal(new Set(used).size, used.length, 'a record is one row or one bad record, never more');
  assert.ok(used.every((record) => record < raw.length && raw.lengths[record] !== TOMBSTONE));
  assert.ok(bad.every(({ cause }) => cause.length > 0));
  fields.forEach((field, index) => checkColumn(batch.columns[index], field.type, batch.length, undefined));
}

function checkColumn(column: Column, type: DataType, length: number, parent: Column | undefined): void {
  assert.equal(column.layout, layoutOf(type));
  assert.equal(column.validity?.length ?? length, length);
  for (let row = 0; row < length; row++) {
    const isNull = isNullAt(column, row);
    assert.ok(isNull || !parent || !isNullAt(parent, row), 'a field must be null where its struct is');
    if (column.layout === 'list' && isNull) assert.equal(column.offsets[row], column.offsets[row + 1]);
    if (column.layout === 'bytes' && !isNull && (type.kind === 'string' || type.kind === 'json')) {
      assert.ok(isUtf8(entryAt(column.entries, column.codes[row])), 'text must be valid UTF-8');
    }
  }
  if (column.layout === 'struct') {
    childrenOf(type).forEach((child, index) => checkColumn(column.children[index], child.type, length, column));
  } else if (column.layout === 'list' && (type.kind === 'list' || type.kind === 'map')) {
    checkColumn(column.elements, elementTypeOf(type), column.offsets[length], undefined);
  }
}
