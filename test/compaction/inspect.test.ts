import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { renderHtml } from '../../cli/inspect/html.ts';
import { reportOnParquet } from '../../cli/inspect/parquet-report.ts';
import { pageOfParquet, pageOfTable } from '../../cli/inspect/sections.ts';
import { reportOnTable } from '../../cli/inspect/table-report.ts';
import { drawPage, drawZoneMap } from '../../cli/inspect/terminal.ts';
import { nodeRuntime } from '../../core/node-runtime.ts';
import { folderWith } from '../support/files.ts';
import { python } from '../support/python.ts';
import { openLake, range, rowsWith, varve } from './lake.ts';

const inspect = async (lake, view = {}) => reportOnTable((await lake.contextWith().sink.tables())[0], view);

async function backfilledLake() {
  const lake = await openLake();
  const isLate = (id) => id % 50 === 0;
  for (const file of range(4)) await lake.append(rowsWith(range(2000, file * 2000).filter((id) => !isLate(id))));
  const [late] = await lake.append(rowsWith(range(8000).filter(isLate)));
  return { ...lake, late };
}

describe('a table', () => {
  test('shows a backfill in its figures, zone map and advice, and none of it after compaction', async () => {
    const lake = await backfilledLake();
    const report = await inspect(lake);
    expect(report).toMatchObject({ rowCount: 8000, fileCount: 5, advice: [expect.stringMatching(/backfill: 1 file/)] });
    expect(report.overlap).toMatchObject({ depth: 2, overlappingFileCount: 5, depthHistogram: [{ fileCount: 5 }] });
    expect(report.overlap!.widest[0]).toMatchObject({ overlaps: 4, lower: '0', upper: '7950' });
    expect(lake.late.location).toContain(report.overlap!.widest[0].name);
    const bars = drawZoneMap(report.zoneMap!).slice(0, 5);
    const widths = bars.map((line) => line.match(/█/g)!.length);
    expect(widths.map((width) => Math.round((width / widths[0]) * 4))).toEqual([4, 1, 1, 1, 1]);

    await lake.compact();
    expect(await inspect(lake)).toMatchObject({ overlap: { depth: 1, widest: [] }, advice: [] });
  });

  test('can be measured along another column, and by row group', async () => {
    const lake = await openLake();
    for (const file of range(2))
      await lake.append(rowsWith(range(3000, file * 3000), undefined, 5), { rowGroupMaxRows: 1000 });
    expect((await inspect(lake)).overlap).toMatchObject({ key: 'key', depth: 1 });
    expect((await inspect(lake, { column: 'shop' })).overlap).toMatchObject({ key: 'shop', depth: 2 });
    const { zones } = (await inspect(lake, { rowGroups: true })).zoneMap!;
    expect(zones.map(({ lower }) => Number(lower))).toEqual([0, 1000, 2000, 3000, 4000, 5000]);
    await expect(inspect(lake, { column: 'shoe' })).rejects.toMatchObject({ fix: expect.stringContaining('shop') });
  });

  test.each([
    [{ partition_by: ['truncate(1000, id)', 'shop'] }, /partition key shop has too many values \(40\)/],
    [{ sort_by: ['key', 'shop'] }, /second sort column, shop, prunes nothing/],
    [{ sort_by: [] }, /no sort order/],
  ])('with %j gets its advice, and no other', async (sink, advice) => {
    const lake = await openLake({ sink });
    await lake.append(rowsWith(range(1000), undefined, 40), { rowGroupMaxRows: 100 });
    expect((await inspect(lake)).advice).toEqual([expect.stringMatching(advice)]);
  });

  test('whose second sort column does the pruning gets no advice against it', async () => {
    const lake = await openLake({ sink: { sort_by: ['shop', 'key'] } });
    await lake.append(rowsWith(range(1000), undefined, 10), { rowGroupMaxRows: 100 });
    expect((await inspect(lake)).advice).toEqual([]);
  });

  test('that is empty still has a page', async () => {
    const page = pageOfTable(await inspect(await openLake()));
    expect(page.sections.map(({ title }) => title)).toEqual(['Table', 'Advice']);
  });
});

test("a Parquet file's report agrees with pyarrow, and its text stays text on the page and in a terminal", async () => {
  const location = join(folderWith(), 'rows.parquet');
  const odd = '</title><script>alert("x")</script>\x1b[2J';
  const expected = await python(
    `
    import pyarrow as pa, pyarrow.parquet as pq
    path, odd = input
    table = pa.table({"n": [i * 7 % 1000 for i in range(3000)], odd: [odd + str(i) for i in range(3000)]})
    pq.write_table(table.replace_schema_metadata({odd: odd}), path, row_group_size=1000, data_page_version="1.0", use_dictionary=["n"])
    footer = pq.read_metadata(path)
    chunks = lambda group: [group.column(i) for i in range(2)]
    result = [
        {"rowCount": group.num_rows, "chunks": [
            {"sizeBytes": chunk.total_compressed_size, "uncompressedBytes": chunk.total_uncompressed_size,
             "codec": chunk.compression, "lower": str(chunk.statistics.min), "upper": str(chunk.statistics.max)}
            for chunk in chunks(group)]}
        for group in map(footer.row_group, range(3))]
    `,
    [location, odd],
  );
  const store = nodeRuntime().store();
  const report = await reportOnParquet(store, location);
  expect(report).toMatchObject({ rowGroups: expected, metadata: { [odd]: odd }, column: 'n', depth: 3 });
  expect(report.pages.slice(0, 2)).toMatchObject([
    { type: 'DICTIONARY_PAGE', valueCount: 1000 },
    { type: 'DATA_PAGE', encoding: 'RLE_DICTIONARY', valueCount: 1000 },
  ]);
  expect(report.advice).toEqual([expect.stringMatching(/3 of 3 row groups share a value of n/)]);

  const page = pageOfParquet(await reportOnParquet(store, location, odd));
  const html = renderHtml(page);
  expect(html).toContain('&#60;script&#62;alert(&#34;x&#34;)');
  expect(html).not.toMatch(/<script|https?:|\ssrc=|\shref=/);
  expect(html + drawPage(page).join('')).not.toContain('\x1b[2J');
});

test('the command takes a pipeline, a folder or a Parquet file, and writes text, JSON or a page', async () => {
  const lake = await backfilledLake();
  const [page, unnamed] = [join(lake.folder, 'page.html'), join(lake.folder, 'part-0')];
  writeFileSync(unnamed, (await lake.table.store.read(lake.late.location))!);
  const [text, json, parquet, swapped] = await Promise.all([
    varve('inspect', lake.file, '--html', page),
    varve('inspect', lake.table.location, '--json'),
    varve('inspect', unnamed, '--json'),
    varve('inspect', lake.table.location, '--html', lake.file),
  ]);
  expect(text.stdout).toMatch(/File sizes.*Files by depth.*Widest files.*Zone map of key.*Advice.*backfill/s);
  expect(readFileSync(page, 'utf8').match(/<rect\s+class="overlapping"/g)).toHaveLength(5);
  expect(JSON.parse(json.stdout)).toMatchObject({ kind: 'table', overlap: { depth: 2 } });
  expect(JSON.parse(parquet.stdout)).toMatchObject({
    kind: 'parquet',
    rowCount: 160,
    rowGroups: [{ sortedBy: ['key'] }],
  });
  expect(swapped.code).toBe(2);
});
