import type { Field } from '../../core/columns/types.ts';
import { batchOf } from '../../core/columns/values.ts';
import { ParquetWriter } from '../../core/parquet/write/file-writer.ts';
import { rowsUpTo } from '../../core/columns/sort.ts';
import { fileSettingsOf } from '../../core/table/file-settings.ts';

/** A file with no field ids, unless the fields have some. Columns are given by kind: `{ id: 'int' }`. */
export function parquetOf(kinds: Record<string, string>, rows: object[], ids: Record<string, number> = {}) {
  const fields = Object.entries(kinds).map(
    ([name, kind]) => ({ name, type: { kind }, required: false, id: ids[name] }) as Field,
  );
  const writer = new ParquetWriter(fields, fileSettingsOf({}, {}));
  const batch = batchOf(fields, rows as any);
  for (let done = 0; done < rows.length;) done += writer.step(batch, rowsUpTo(rows.length).subarray(done));
  writer.finish({});
  return Buffer.concat(writer.takeOutput());
}
