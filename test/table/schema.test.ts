import { describe, expect, test } from 'vitest';
import { formatType, type Field } from '../../core/columns/types.ts';
import { partitionBy, sortBy } from '../../core/config/table-terms.ts';
import { parseFieldType } from '../../core/config/type-text.ts';
import { DEFAULT_FILE_SETTINGS, fileSettingsOf, fileSettingsToProperties } from '../../core/table/file-settings.ts';
import { namedAtMs, newDataFileLocation, parseDataFileName } from '../../core/table/names.ts';
import { allFields, assignFieldIds, highestFieldId, reconcileFields } from '../../core/table/schema.ts';
import { buildSortOrder, buildSpec, termsOf } from '../../core/table/terms.ts';
import { tableWorld } from './world.ts';

const fieldsOf = (text: string) => (parseFieldType(`struct<${text}>`).type as { fields: readonly Field[] }).fields;

function reconcile(has: string, wants: string) {
  const fields = assignFieldIds(fieldsOf(has));
  return { given: fields, ...reconcileFields(fields, fieldsOf(wants), highestFieldId(fields) + 10) };
}

describe('reconciling a schema', () => {
  test('adds optional columns at any depth with fresh ids, widens, and keeps what is left out', () => {
    const { fields, changes } = reconcile(
      'a: int, old: string, l: list<struct<x: float>>, m: map<string, decimal(5, 2)>',
      'new: json not null, m: map<string, decimal(9, 2)>, l: list<struct<y: list<int>, x: double>>, a: long',
    );
    expect(formatType({ kind: 'struct', fields })).toBe(
      'struct<a: long, old: string, l: list<struct<x: double, y: list<int>>>, m: map<string, decimal(9, 2)>, new: string>',
    );
    expect(changes).toEqual([
      'widened a from int to long',
      'widened l.element.x from float to double',
      'added l.element.y (list<int>)',
      'widened m.value from decimal(5, 2) to decimal(9, 2)',
      'added new (string)',
    ]);
    expect(allFields(fields).map(({ field }) => field.id)).toEqual([1, 2, 3, 5, 6, 19, 20, 4, 7, 8, 21]);
  });

  test('changes nothing for narrower, stricter or equally stored types', () => {
    const { given, fields, changes, differences } = reconcile(
      'a: long, b: string, c: timestamp, d: decimal(9, 2)',
      'a: int not null, b: json, c: timestamp(ms), d: decimal(4, 2)',
    );
    expect([changes, differences]).toEqual([[], []]);
    expect(fields).toBe(given);
  });

  test.each([
    ['a: long', 'a: double', 'a is long in the table, but double in the pipeline'],
    ['a: decimal(5, 2)', 'a: decimal(9, 3)', 'a is decimal(5, 2) in the table'],
    ['a: timestamp', 'a: timestamp_ntz', 'a is timestamp in the table'],
    ['a: struct<b: int>', 'a: list<int>', 'a is struct<b: int> in the table'],
    ['a: struct<b: int>', 'a: struct<B: int>', 'a.B differs from a.b only by case'],
    ['a: int not null', 'a: int', 'may be null in the pipeline'],
    ['a: int not null', 'b: int', 'the pipeline does not give it'],
    ['a: map<int, int>', 'a: map<long, int>', 'the keys of a cannot change'],
  ])('refuses to turn %s into %s', (has, wants, difference) => {
    const { given, ...result } = reconcile(has, `extra: int, ${wants}`);
    expect(result).toEqual({ fields: given, changes: [], differences: [expect.stringContaining(difference)] });
  });
});

test("a table's name mapping follows its schema, and gives no name to a second column", async () => {
  const mapping = '[{"field-id":1,"names":["id","key"]},{"field-id":2,"names":["shop"]}]';
  const table = await tableWorld().open({ properties: { 'schema.name-mapping.default': mapping } });
  const wanted = fieldsOf('tags: list<int>, key: int');
  await table.commit((draft) => draft.setSchema(reconcileFields(draft.layout().fields.slice(0, 1), wanted, 2).fields));
  expect(JSON.parse(table.properties['schema.name-mapping.default'])).toEqual([
    { 'field-id': 1, names: ['id', 'key'] },
    { 'field-id': 3, names: ['tags'], fields: [{ 'field-id': expect.any(Number), names: ['element'] }] },
    { 'field-id': 2, names: ['shop'] },
  ]);
});

describe('partitioning and sort order', () => {
  const fields = fieldsOf('ts: timestamp, user: long, geo: struct<country: string>, tags: list<string>');

  test('reuse the ids that the table has, and say whether they are current', async () => {
    const table = await tableWorld().open({
      fields,
      partitionBy: partitionBy.parse('day(ts)'),
      sortBy: sortBy.parse('ts'),
    });
    const change = async (parts: string[], keys: string[]) => {
      const { result } = await table.commit((draft) => {
        const spec = buildSpec(draft.layout().fields, partitionBy.parse(parts), draft.state);
        const order = buildSortOrder(draft.layout().fields, sortBy.parse(keys), draft.state);
        draft.setSpec(spec.spec);
        draft.setSortOrder(order.order);
        return [spec.isCurrent, order.isCurrent];
      });
      const { spec, order } = table.layout();
      expect(termsOf(table.layout())).toEqual({ partitionBy: partitionBy.parse(parts), sortBy: sortBy.parse(keys) });
      return [...result, spec.id, spec.fields.map(({ id, name }) => `${id} ${name}`).join(), order.id];
    };
    expect(await change(['day(ts)'], ['ts'])).toEqual([true, true, 0, '1000 ts_day', 1]);
    expect(await change(['geo.country', 'day(ts)'], ['ts desc'])).toEqual([
      false,
      false,
      1,
      '1001 geo.country,1000 ts_day',
      2,
    ]);
    expect(await change(['bucket(4, user)'], [])).toEqual([false, false, 2, '1002 user_bucket', 0]);
    expect(await change(['bucket(8, user)'], [])).toEqual([false, true, 3, '1003 user_bucket_2', 0]);
    expect(await change(['day(ts)'], ['ts'])).toEqual([false, false, 0, '1000 ts_day', 1]);
  });

  test.each([
    ['day(tss)', 'there is no column tss'],
    ['day(user)', 'user is long'],
    ['geo', 'geo is struct<country: string>'],
    ['tags.element', 'inside a list or a map'],
    ['day(ts), hour(ts)', 'both day(ts) and hour(ts)'],
  ])('refuse %s', (terms, cause) => {
    expect(() => buildSpec(assignFieldIds(fields), partitionBy.parse(terms))).toThrow(cause);
  });
});

test('file settings come from the pipeline, then from the table, then from the defaults', () => {
  const stored = {
    fileBytes: 1000,
    pageBytes: 10,
    compression: 'none',
    encodings: 'modern',
    metadata: { team: 'a' },
  } as const;
  const properties = fileSettingsToProperties(stored);
  expect(properties).toMatchObject({
    'write.target-file-size-bytes': '1000',
    'write.parquet.compression-codec': 'uncompressed',
  });
  expect(fileSettingsOf(properties, { pageBytes: 20, fileBytes: undefined })).toEqual({
    ...DEFAULT_FILE_SETTINGS,
    ...stored,
    pageBytes: 20,
  });
  expect(fileSettingsOf({ 'write.parquet.compression-codec': 'GZIP' }).compression).toBe('gzip');
  expect(() => fileSettingsOf({ 'write.target-file-size-bytes': '1GB' })).toThrow(
    'write.target-file-size-bytes is "1GB"',
  );
});

test("a file's name tells its table, its time and its run", async () => {
  const { open, runtime } = tableWorld();
  const layout = (await open()).layout();
  const location = newDataFileLocation(layout, 'shop=1', runtime, '00c0ffee');
  expect(location).toMatch(/^s3:\/\/lake\/events\/data\/shop=1\/[\w-]+\.parquet$/);
  expect(parseDataFileName(location)).toEqual({ createdMs: runtime.now(), run: '00c0ffee' });
  expect([namedAtMs(location, layout.tableUuid), namedAtMs(location, runtime.uuid())]).toEqual([
    runtime.now(),
    undefined,
  ]);
  expect(parseDataFileName(`s3://lake/events/data/00000-0-${runtime.uuid()}.parquet`)).toBeUndefined();
});
