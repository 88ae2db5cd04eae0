import { formatBytes, formatCount } from '../../core/units.ts';
import type { Bin } from './histograms.ts';
import { formatShare, type Bar, type Cell, type Page, type Section } from './page.ts';
import type { ParquetReport } from './parquet-report.ts';
import type { TableReport } from './table-report.ts';
import type { ZoneMap } from './zone-map.ts';

export function pageOfTable(report: TableReport): Page {
  const facts: [string, string][] = [
    ['Rows', report.rowCount.toLocaleString('en-US')],
    ['Files', `${report.fileCount.toLocaleString('en-US')}, holding ${formatBytes(report.sizeBytes)}`],
    ['Target size', formatBytes(report.targetFileBytes)],
    ['Partitioned by', report.partitionBy.join(', ') || 'nothing'],
    ['Partitions', report.partitionCount.toLocaleString('en-US')],
    ['Sorted by', report.sortBy.join(', ') || 'nothing'],
    ['Snapshots', report.snapshotCount.toLocaleString('en-US')],
  ];
  const sections: Section[] = [
    { kind: 'facts', title: 'Table', facts },
    { kind: 'bars', title: 'File sizes', bars: barsOf(report.sizeHistogram) },
    ...overlapSections(report),
    ...zoneSections(report.zoneMap),
    adviceSection(report.advice),
  ];
  return { title: report.name, sections: sections.filter(hasContent) };
}

export function pageOfParquet(report: ParquetReport): Page {
  const facts: [string, string][] = [
    ['Rows', report.rowCount.toLocaleString('en-US')],
    ['Row groups', `${report.rowGroups.length.toLocaleString('en-US')}, holding ${formatBytes(report.sizeBytes)}`],
    ['Written by', report.createdBy ?? 'unknown'],
  ];
  const bars = report.columns
    .toSorted((a, b) => b.sizeBytes - a.sizeBytes)
    .map(({ name, sizeBytes }) => {
      const share = formatShare(sizeBytes / (report.sizeBytes || 1));
      return { label: name, value: sizeBytes, text: `${formatBytes(sizeBytes)}, ${share}` };
    });
  const sections: Section[] = [
    { kind: 'facts', title: 'Parquet file', facts },
    { kind: 'facts', title: 'Footer metadata', facts: Object.entries(report.metadata) },
    { kind: 'bars', title: 'Bytes per column', bars },
    ...storageSections(report),
    ...zoneSections(report.zoneMap),
    adviceSection(report.advice),
  ];
  return { title: report.location, sections: sections.filter(hasContent) };
}

function overlapSections({ overlap, fileCount }: TableReport): Section[] {
  if (!overlap) return [];
  const overlapping = `${overlap.overlappingFileCount.toLocaleString('en-US')} of ${formatCount(fileCount, 'file')}`;
  return [
    {
      kind: 'facts',
      title: `Overlap on ${overlap.key}`,
      caption: 'Depth is the most files of a partition that share one key, all of which a lookup reads. 1 is perfect.',
      facts: [
        ['Overlapping', overlapping],
        ['Greatest depth', String(overlap.depth)],
        ['Mean depth', overlap.meanDepth.toFixed(1)],
      ],
    },
    { kind: 'bars', title: 'Files by depth', bars: barsOf(overlap.depthHistogram) },
    {
      kind: 'table',
      title: 'Widest files',
      head: ['overlaps', 'size', 'from', 'to', 'file'],
      rows: overlap.widest.map(({ overlaps, sizeBytes, lower = 'unknown', upper = 'unknown', name }) => [
        overlaps,
        { bytes: sizeBytes },
        lower,
        upper,
        name,
      ]),
    },
  ];
}

function storageSections({ columns, rowGroups, pages, column }: ParquetReport): Section[] {
  const sizes = (stored: { sizeBytes: number; uncompressedBytes: number }): { bytes: number }[] => [
    { bytes: stored.sizeBytes },
    { bytes: stored.uncompressedBytes },
  ];
  const columnRows = columns.map((own) => [
    own.name,
    own.type,
    ...sizes(own),
    own.dataPageCount,
    own.codecs.join(' '),
    own.encodings.join(' '),
  ]);
  const groupRows = rowGroups.map((own, index) => [index, own.rowCount, ...sizes(own), own.sortedBy.join(', ')]);
  const chunkRows = rowGroups.flatMap(({ chunks }, index) =>
    chunks.map((own) => [
      index,
      own.column,
      ...sizes(own),
      own.dataPageCount,
      own.distinctCount ?? '',
      own.bloomFilterBytes ? { bytes: own.bloomFilterBytes } : '',
      own.lower ?? '',
      own.upper ?? '',
    ]),
  );
  const pageRows = pages.map((own) => [own.rowGroup, own.type, own.valueCount ?? 0, ...sizes(own), own.encoding ?? '']);
  return [
    table('Columns', ['column', 'type', 'stored', 'unpacked', 'pages', 'codec', 'encodings'], columnRows),
    table('Row groups', ['group', 'rows', 'stored', 'unpacked', 'sorted by'], groupRows),
    table('Chunks', ['group', 'column', 'stored', 'unpacked', 'pages', 'distinct', 'bloom', 'from', 'to'], chunkRows),
    table(`Pages of ${column}`, ['group', 'type', 'values', 'stored', 'unpacked', 'encoding'], pageRows),
  ];
}

function table(title: string, head: string[], rows: Cell[][]): Section {
  return { kind: 'table', title, head, rows };
}

function zoneSections(map: ZoneMap | undefined): Section[] {
  if (!map) return [];
  const caption = `One bar for each ${map.unit}. A query reads every bar that its range passes through.`;
  return [{ kind: 'zones', title: `Zone map of ${map.column}`, caption, map }];
}

function adviceSection(advice: readonly string[]): Section {
  return { kind: 'notes', title: 'Advice', notes: advice.length > 0 ? [...advice] : ['Nothing here needs mending.'] };
}

function barsOf(bins: readonly Bin[]): Bar[] {
  return bins.map(({ label, fileCount }) => ({ label, value: fileCount, text: formatCount(fileCount, 'file') }));
}

function hasContent(section: Section): boolean {
  if (section.kind === 'facts') return section.facts.length > 0;
  if (section.kind === 'table') return section.rows.length > 0;
  return section.kind !== 'bars' || section.bars.length > 0;
}
