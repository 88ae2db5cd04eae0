import assert from 'node:assert/strict';
import { byId, checkRows } from './ledger.ts';
import type { SeenTable, Tables } from './tables.ts';

/** Checks a plain folder as a reader that lists its files sees it. */
export class FolderWatch {
  private readonly tables: Tables;
  private readonly committed = new Set<string>();
  private readonly visible = new Set<string>();
  private readonly gone = new Set<string>();

  constructor(tables: Tables) {
    this.tables = tables;
  }

  onCommit({ files }: SeenTable): void {
    for (const file of files) this.committed.add(file);
  }

  onShown(file: string): void {
    assert.ok(this.committed.has(file), `${file} shows, and was never committed`);
    assert.ok(!this.gone.has(file), `${file} has come back`);
    this.visible.add(file);
  }

  /** A row that a reader has seen stays in view for as long as the table has it. */
  async onDeleted(file: string): Promise<void> {
    if (!this.visible.delete(file)) return;
    this.gone.add(file);
    const idsIn = async (files: Iterable<string>) =>
      new Set((await this.tables.rowsIn([...files])).map(({ id }) => id));
    const stored = await idsIn(this.tables.main!.files);
    const [missing] = (await idsIn([file])).intersection(stored).difference(await idsIn(this.visible));
    assert.equal(missing, undefined, `${missing} has vanished from the folder`);
  }

  async checkExact(): Promise<void> {
    const rowsIn = async (files: Iterable<string>) => byId(await this.tables.rowsIn([...files]), 'in the folder');
    checkRows(await rowsIn(this.visible), await rowsIn(this.tables.main!.files), 'in the folder');
  }

  get isSettled(): boolean {
    return this.visible.symmetricDifference(new Set(this.tables.main!.files)).size === 0;
  }
}
