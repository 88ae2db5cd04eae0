import type { Row } from './suite.ts';

const FIGURE = /^([+−]?\d([\d., ]| to )*(%|×|[a-zA-Z]{1,3})?)?$/;

/** One table for each set of headings. */
export function markdownTables(rows: readonly Row[]): string {
  const tables = Map.groupBy(rows, (row) => Object.keys(row).join('|'));
  return [...tables.values()].map(markdownTable).join('\n\n');
}

function markdownTable(rows: readonly Row[]): string {
  const headings = Object.keys(rows[0]);
  const cells = rows.map((row) => Object.values(row).map(formatCell));
  const rules = headings.map((_, column) => (cells.every((row) => FIGURE.test(row[column])) ? '---:' : '---'));
  return [headings, rules, ...cells].map((line) => `| ${line.join(' | ')} |`).join('\n');
}

export function formatCell(cell: string | number): string {
  return cell.toLocaleString('en-US');
}

export function times(ratio: number): string {
  return `${ratio.toFixed(2)}×`;
}

/** 0.22 is "+22%". */
export function signedPercent(share: number, digits = 0): string {
  return `${share < 0 ? '−' : '+'}${Math.abs(share * 100).toFixed(digits)}%`;
}
