import { execFile } from 'node:child_process';
import { mkdtemp, rm, stat, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { serialize } from 'node:v8';
import { expect, onTestFinished, test } from 'vitest';
import { nodeRuntime } from '../../../core/node-runtime.ts';
import { ParquetReader } from '../../../core/parquet/read/file-reader.ts';
import { GiB, MiB } from '../../../core/units.ts';
import { python } from '../../support/python.ts';
import { SETTINGS } from '../../writer/support.ts';
import { layoutOf, sortKey } from './lake.ts';

const memoryBytes = 44 * MiB;
/** What a lane's thread is allowed beside its task: objects and garbage, and code and the allocator's reserve. */
const heapBytes = 40 * MiB;
const unseenBytes = 40 * MiB;
const YOUNG_HEAP_OF_A_LANE = '--max-semi-space-size=4';

test("unsorted, wide and nested rows of ten times a task's memory are sorted within the thread's", async () => {
  const folder = await mkdtemp(join(tmpdir(), 'varve-memory-'));
  onTestFinished(() => rm(folder, { recursive: true }));
  const location = join(folder, 'input.parquet');
  const made = await python(
    `
    import numpy as np, pyarrow as pa, pyarrow.parquet as pq
    from pyiceberg.io.pyarrow import _pyarrow_to_schema_without_ids, schema_to_pyarrow
    from pyiceberg.schema import assign_fresh_schema_ids
    rows, parts, rng = 20_000, 9, np.random.default_rng(1)
    words = pa.array([rng.bytes(8).hex().ljust(200) for _ in range(50_000)])
    items = pa.StructArray.from_arrays([words.take(rng.integers(len(words), size=rows * 12)), rng.random(rows * 12)], ["text", "price"])
    part = pa.table({"key": np.arange(rows), "items": pa.ListArray.from_arrays(np.arange(rows + 1) * 12, items),
                     **{f"m{k}": rng.integers(1000, size=rows) / 10 for k in range(30)}})
    part = part.cast(schema_to_pyarrow(assign_fresh_schema_ids(_pyarrow_to_schema_without_ids(part.schema))))
    table = pa.concat_tables([part] * parts).set_column(0, part.field(0), pa.array(rng.permutation(rows * parts)))
    pq.write_table(table, input, row_group_size=len(table), compression="zstd")
    result = {"rowCount": len(table), "bytes": table.nbytes}`,
    location,
  );

  const { fields } = await ParquetReader.open(nodeRuntime().store(), location);
  const file = {
    location,
    format: 'PARQUET',
    specId: 0,
    partition: [],
    rowCount: made.rowCount,
    sizeBytes: (await stat(location)).size,
  };
  const input = {
    layout: { ...layoutOf(fields, [sortKey(1)]), dataLocation: join(folder, 'out') },
    settings: SETTINGS,
    specs: [],
    files: [{ file, deletes: [] }],
    spill: { folder, maxBytes: 4 * GiB },
  };
  expect(made.bytes).toBeGreaterThan(10 * memoryBytes);
  await writeFile(join(folder, 'task'), serialize({ input, memoryBytes, heapBytes }));
  const { stdout } = await promisify(execFile)(process.execPath, [
    YOUNG_HEAP_OF_A_LANE,
    join(import.meta.dirname, 'measure.ts'),
    join(folder, 'task'),
  ]);
  const { locations, bytesSpilled, grownBytes } = JSON.parse(stdout);

  expect(bytesSpilled).toBeGreaterThan(memoryBytes);
  expect(grownBytes).toBeLessThan(memoryBytes + heapBytes + unseenBytes);
  const found = await python(
    `
    import numpy as np, pyarrow.parquet as pq
    db = readers.duckdb()
    before, after = (db.execute("SELECT sum(hash(key, m0, m29, items[12].price)) FROM read_parquet(?)", [paths]).fetchone() for paths in input)
    keys = np.concatenate([pq.read_table(path, columns=["key"])["key"] for path in input[1]])
    result = {"isSame": before == after, "inPlace": int((keys == np.arange(len(keys))).sum())}`,
    [[location], locations],
  );
  expect(found).toEqual({ isSame: true, inPlace: made.rowCount });
});
