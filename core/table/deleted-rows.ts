import type { DataFile } from './layout.ts';

/** Which rows of one data file are deleted: a bit for each position. */
export class DeletedRows {
  readonly file: DataFile;
  private readonly bits: Uint8Array;

  constructor(file: DataFile) {
    this.file = file;
    this.bits = new Uint8Array(Math.ceil(file.rowCount / 8));
  }

  /** A position outside the file deletes nothing, as in other engines. */
  add(position: number): void {
    if (position >= 0 && position < this.file.rowCount) this.bits[Math.floor(position / 8)] |= 1 << (position & 7);
  }

  has(position: number): boolean {
    return (this.bits[Math.floor(position / 8)] & (1 << (position & 7))) !== 0;
  }

  /** The rows of a batch that are not deleted, given its place in the file. Undefined when that is all of them. */
  liveRows(firstPosition: number, length: number): Int32Array | undefined {
    const rows = new Int32Array(length);
    let count = 0;
    for (let row = 0; row < length; row++) if (!this.has(firstPosition + row)) rows[count++] = row;
    return count < length ? rows.subarray(0, count) : undefined;
  }
}

/** A delete file, and the rows to mark for each data file that it applies to, by location. */
export interface DeleteTargets {
  deleteFile: DataFile;
  targets: Map<string, DeletedRows>;
}
