// Draws docs/zone-map.svg from what `varve demo` reports of its table before and after compaction.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { TableFacts } from '../cli/demo/tour.ts';
import type { Zone } from '../cli/inspect/zone-map.ts';
import { formatCount } from '../core/units.ts';

const ROOT = join(import.meta.dirname, '..');
const MARGIN = 24;
const PANEL_WIDTH = 390;
const GAP = 48;
const BARS_TOP = 76;
const BAR_HEIGHT = 10;
const BAR_STEP = 14;
/** Where the query lies, as a share of the table's range. */
const QUERY_AT = 0.515;
const COLOURS = { read: '#d9662b', skipped: '#a9bccd', text: '#1f2933', faint: '#5f6c7b', paper: '#fbfaf7' };

const { before, after } = runDemo();
const axisY = BARS_TOP + Math.max(before.fileCount, after.fileCount) * BAR_STEP + 4;
const [width, height] = [2 * (MARGIN + PANEL_WIDTH) + GAP, axisY + 38];
const picture = [
  `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" width="${width}" font-family="Helvetica, Arial, sans-serif" font-size="13" fill="${COLOURS.faint}">`,
  `<rect width="${width}" height="${height}" rx="8" fill="${COLOURS.paper}"/>`,
  ...panel('After a backfill', before, MARGIN),
  ...panel('After compaction', after, MARGIN + PANEL_WIDTH + GAP),
  '</svg>\n',
];
writeFileSync(join(ROOT, 'docs/zone-map.svg'), picture.join('\n'));

function runDemo(): { before: TableFacts; after: TableFacts } {
  const folder = mkdtempSync(join(tmpdir(), 'varve-zone-map-'));
  try {
    const args = [join(ROOT, 'bin/varve.js'), 'demo', folder, '--json'];
    return JSON.parse(execFileSync(process.execPath, args, { encoding: 'utf8' }));
  } finally {
    rmSync(folder, { recursive: true });
  }
}

function panel(title: string, { rowCount, fileCount, zoneMap }: TableFacts, left: number): string[] {
  const x = (share: number): string => (share * PANEL_WIDTH).toFixed(1);
  const isRead = ({ low, high }: Zone): boolean => low <= QUERY_AT && QUERY_AT <= high;
  const bar = (zone: Zone, index: number): string =>
    `<rect x="${x(zone.low)}" y="${BARS_TOP + index * BAR_STEP}" width="${x(zone.high - zone.low)}" height="${BAR_HEIGHT}" rx="2" fill="${isRead(zone) ? COLOURS.read : COLOURS.skipped}"/>`;
  const readCount = zoneMap.zones.filter(isRead).length;
  const dayOf = (time: string): string => time.split('T')[0];
  return [
    `<g transform="translate(${left})">`,
    `<text y="34" font-size="16" font-weight="bold" fill="${COLOURS.text}">${title}</text>`,
    `<text y="55">${formatCount(rowCount, 'row')} in ${formatCount(fileCount, 'file')}. The query reads ${readCount}.</text>`,
    ...zoneMap.zones.map(bar),
    `<path d="M0 ${axisY}H${PANEL_WIDTH}" stroke="${COLOURS.faint}"/>`,
    `<path d="M${x(QUERY_AT)} ${BARS_TOP - 8}V${axisY + 5}" stroke="${COLOURS.text}" stroke-dasharray="3 3"/>`,
    `<text y="${axisY + 20}">${dayOf(zoneMap.least)}</text>`,
    `<text x="${x(QUERY_AT)}" y="${axisY + 20}" text-anchor="middle" fill="${COLOURS.text}">a query for one moment</text>`,
    `<text x="${PANEL_WIDTH}" y="${axisY + 20}" text-anchor="end">${dayOf(zoneMap.greatest)}</text>`,
    '</g>',
  ];
}
