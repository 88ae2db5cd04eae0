import { maxOf } from '../../connectors/compaction/plan/measures.ts';
import { formatBytes, formatCount } from '../../core/units.ts';
import { printable } from '../output/text.ts';
import { shorten, type Bar, type Cell, type Page, type Section } from './page.ts';
import { zonesToDraw, type Zone, type ZoneMap } from './zone-map.ts';

const MAX_ROWS = 2000;
const MAX_ZONES = 500;
const MAX_TEXT_LENGTH = 2000;
const MAP = { width: 1000, height: 500, tallestRow: 16, narrowestBar: 2, gridLines: 8 };

const STYLE = `
:root { color-scheme: light dark; --calm: #2a7ab9; --warn: #d9822b; --faint: #8884; }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 1040px; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.4rem; overflow-wrap: anywhere; }
h2 { font-size: 1.1rem; margin: 2rem 0 0.4rem; }
p, th, dt, .axis { color: color-mix(in srgb, currentColor 70%, transparent); }
p { margin: 0.2rem 0 0.6rem; }
dl { display: grid; grid-template-columns: fit-content(35%) 1fr; gap: 0.1rem 1.5rem; margin: 0; }
dt, dd, li { margin: 0; overflow-wrap: anywhere; }
li { margin-bottom: 0.4rem; }
.scroll { max-height: 28rem; overflow: auto; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 0.15rem 1.2rem 0.15rem 0; text-align: left; white-space: nowrap; }
thead th { position: sticky; top: 0; background: Canvas; border-bottom: 1px solid var(--faint); }
.number { text-align: right; }
.bars th { font-weight: normal; }
.bars svg { width: min(30rem, 40vw); height: 0.9rem; display: block; }
.map { width: 100%; display: block; border: solid var(--faint); border-width: 0 1px 1px; }
rect { fill: var(--calm); }
rect.overlapping { fill: var(--warn); }
rect:hover { opacity: 0.6; }
line { stroke: var(--faint); }
.axis { display: flex; justify-content: space-between; gap: 1rem; overflow-wrap: anywhere; }
`;

/** One page with no script and no outside resource. */
export function renderHtml({ title, sections }: Page): string {
  return html`<!doctype html>
    <html lang="en">
      <meta charset="utf-8" />
      <meta name="viewport" content="width=device-width, initial-scale=1" />
      <meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'" />
      <title>${title}</title>
      ${new Markup(`<style>${STYLE}</style>`)}
      <h1>${title}</h1>
      ${sections.map(renderSection)}
    </html>`.text;
}

function renderSection(section: Section): Markup {
  return html`<section>
    <h2>${section.title}</h2>
    ${section.caption ? html`<p>${section.caption}</p>` : ''} ${renderBody(section)}
  </section>`;
}

function renderBody(section: Section): Markup {
  switch (section.kind) {
    case 'facts':
      return html`<dl>
        ${section.facts.map(
          ([name, value]) =>
            html`<dt>${name}</dt>
              <dd>${value}</dd>`,
        )}
      </dl>`;
    case 'table':
      return renderTable(section.head, section.rows);
    case 'bars':
      return renderBars(section.bars);
    case 'zones':
      return renderZoneMap(section.map);
    case 'notes':
      return html`<ul>
        ${section.notes.map((note) => html`<li>${withCode(note)}</li>`)}
      </ul>`;
  }
}

function renderTable(head: readonly string[], rows: readonly Cell[][]): Markup {
  const classOf = (column: number): string => (typeof rows[0]?.[column] === 'string' ? 'text' : 'number');
  const textOf = (cell: Cell): string =>
    typeof cell === 'object' ? formatBytes(cell.bytes) : cell.toLocaleString('en-US');
  const names = head.map((name, column) => html`<th class="${classOf(column)}">${name}</th>`);
  const cellsOf = (row: Cell[]): Markup[] =>
    row.map((cell, column) => html`<td class="${classOf(column)}">${textOf(cell)}</td>`);
  const body = rows.slice(0, MAX_ROWS).map(
    (row) =>
      html`<tr>
        ${cellsOf(row)}
      </tr>`,
  );
  const note = rows.length > MAX_ROWS ? html`<p>and ${rows.length - MAX_ROWS} more, which --json lists</p>` : '';
  return html`<div class="scroll">
      <table>
        <thead>
          <tr>
            ${names}
          </tr>
        </thead>
        ${body}
      </table>
    </div>
    ${note}`;
}

function renderBars(bars: readonly Bar[]): Markup {
  const most = maxOf(bars, (bar) => bar.value) || 1;
  const rows = bars.map(({ label, value, text }) => {
    const bar = html`<svg><rect width="${((value / most) * 100).toFixed(1)}%" height="100%" /></svg>`;
    return html`<tr>
      <th>${label}</th>
      <td>${bar}</td>
      <td>${text}</td>
    </tr>`;
  });
  return html`<div class="scroll">
    <table class="bars">
      ${rows}
    </table>
  </div>`;
}

function renderZoneMap(map: ZoneMap): Markup {
  const { zones, note } = zonesToDraw(map, MAX_ZONES);
  const rowHeight = Math.min(MAP.height / zones.length, MAP.tallestRow);
  const height = zones.length * rowHeight;
  const grid = Array.from({ length: MAP.gridLines - 1 }, (_, index) => {
    const x = ((index + 1) * MAP.width) / MAP.gridLines;
    return html`<line x1="${x}" x2="${x}" y2="${height}" />`;
  });
  const bars = zones.map((zone, index) => renderZone(zone, index * rowHeight, rowHeight));
  const label = `The range of ${map.column} in each ${map.unit}`;
  return html`<svg class="map" viewBox="0 0 ${MAP.width} ${height}" role="img" aria-label="${label}">
      ${grid}${bars}
    </svg>
    <div class="axis"><span>${map.least}</span><span>${map.greatest}</span></div>
    <p>Orange bars overlap others. Point at a bar for its figures. ${note ? `Drawn are ${note}.` : ''}</p>`;
}

function renderZone(zone: Zone, y: number, rowHeight: number): Markup {
  const width = Math.max((zone.high - zone.low) * MAP.width, MAP.narrowestBar);
  const box = [Math.min(zone.low * MAP.width, MAP.width - width), y, width, rowHeight * 0.8];
  const [left, top, across, down] = box.map((length) => length.toFixed(2));
  const range = `${zone.lower ?? 'unknown'} to ${zone.upper ?? 'unknown'}`;
  const size = `${formatCount(zone.rowCount, 'row')}, ${formatBytes(zone.sizeBytes)}`;
  const tip = html`<title>${zone.name}&#10;${range}&#10;${size}, overlaps ${zone.overlaps}</title>`;
  const kind = zone.overlaps > 0 ? 'overlapping' : 'alone';
  return html`<rect class="${kind}" x="${left}" y="${top}" width="${across}" height="${down}">${tip}</rect>`;
}

function withCode(note: string): Markup[] {
  return note.split('`').map((part, index) => (index % 2 === 1 ? html`<code>${part}</code>` : html`${part}`));
}

class Markup {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }
}

type Content = string | number | Markup | readonly Markup[];

/** Escapes everything put into it that is not markup already, so no call site can forget to. */
function html(parts: TemplateStringsArray, ...contents: Content[]): Markup {
  return new Markup(String.raw({ raw: parts }, ...contents.map(escaped)));
}

function escaped(content: Content): string {
  if (content instanceof Markup) return content.text;
  if (typeof content === 'object') return content.map(escaped).join('');
  return printable(shorten(String(content), MAX_TEXT_LENGTH)).replace(/[&<>"']/g, (mark) => `&#${mark.charCodeAt(0)};`);
}
