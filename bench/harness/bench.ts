import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Services } from '../../scripts/services/start.ts';
import { Lake } from './lake.ts';

export const PEERS = ['flink', 'spark', 'duckdb'] as const;
export type Peer = (typeof PEERS)[number];

export interface Settings {
  /** Replaces each case's own count. */
  rows: number | undefined;
  peers: readonly Peer[];
  /** Called at most once, when a case first needs them. */
  openServices(): Promise<Services>;
}

/** What the cases of one run share. */
export class Bench {
  readonly #settings: Settings;
  readonly #scratch = mkdtempSync(join(tmpdir(), 'varve-bench-'));
  readonly #removeScratch = (): void => rmSync(this.#scratch, { recursive: true, force: true, maxRetries: 5 });
  #lake: Promise<Lake> | undefined;

  constructor(settings: Settings) {
    this.#settings = settings;
    process.once('exit', this.#removeScratch);
  }

  rows(usual: number): number {
    return this.#settings.rows ?? usual;
  }

  races(peer: Peer): boolean {
    return this.#settings.peers.includes(peer);
  }

  lake(): Promise<Lake> {
    return (this.#lake ??= this.#settings.openServices().then((services) => new Lake(services)));
  }

  /** Lends an empty folder. */
  async inFolder<T>(work: (folder: string) => Promise<T>): Promise<T> {
    const folder = mkdtempSync(join(this.#scratch, 'case-'));
    try {
      return await work(folder);
    } finally {
      rmSync(folder, { recursive: true, force: true });
    }
  }

  async close(): Promise<void> {
    this.#removeScratch();
    await (await this.#lake)?.close();
  }
}
