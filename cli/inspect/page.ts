import type { ZoneMap } from './zone-map.ts';

/** What `inspect` shows. The terminal and the HTML page each draw it in their own way. */
export interface Page {
  title: string;
  sections: Section[];
}

export type Section = { title: string; caption?: string } & (
  | { kind: 'facts'; facts: [name: string, value: string][] }
  | { kind: 'table'; head: string[]; rows: Cell[][] }
  | { kind: 'bars'; bars: Bar[] }
  | { kind: 'zones'; map: ZoneMap }
  | { kind: 'notes'; notes: string[] }
);

export type Cell = string | number | { bytes: number };

export interface Bar {
  label: string;
  value: number;
  /** The value in words. */
  text: string;
}

export function formatShare(share: number): string {
  return share > 0 && share < 0.001 ? 'under 0.1%' : `${Number((share * 100).toFixed(1))}%`;
}

/** Keeps both ends, where names and times differ. */
export function shorten(text: string, length: number): string {
  const characters = [...text];
  if (characters.length <= length) return text;
  const head = Math.floor((length - 1) / 2);
  return `${characters.slice(0, head).join('')}…${characters.slice(head + 1 - length).join('')}`;
}
