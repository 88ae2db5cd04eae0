import { MiB } from '../units.ts';
import type { RawBatch, RecordDetails } from './source.ts';

/** The most that one record of a file may take, or one block of records once decompressed. */
export const MAX_FILE_RECORD_BYTES = 64 * MiB;

/** How a format's files are cut into records. What is left out is as for text with one record on each line. */
export interface FileLayout {
  /** Throws if the first few kilobytes show that the file is of another kind. */
  checkStart?(start: Uint8Array, label: string): void;
  /**
   * The records from offset `from` on, about `batchBytes` at a time. `from` is 0, a cut's `next` or a record's
   * offset. Cuts share no memory that changes, because the source reads one ahead. Damage throws `unreadable`.
   */
  cut?(file: InputFile, from: number, batchBytes: number): AsyncIterable<Cut>;
  /** The offset after the last record, for a layout whose offsets do not count bytes. */
  end?(file: InputFile): Promise<number>;
}

/** A file's content, after any gzip or zip is undone. */
export interface InputFile {
  /** For messages. */
  label: string;
  /** Undefined for compressed input, which is best read in order: going back starts from its beginning again. */
  sizeBytes: number | undefined;
  /** Fewer than `length` bytes only at the end of the content. */
  read(start: number, length: number): Promise<Uint8Array>;
}

export interface Cut extends Pick<RawBatch, 'length' | 'bytes' | 'starts' | 'lengths' | 'fileHeader'> {
  /** Where the next cut starts. It must rise with each cut. */
  next: number;
  /** The offset from which cutting starts at exactly this record, and its place: "line 17", "block 3, record 5". */
  locate(record: number): Pick<RecordDetails, 'offset' | 'place' | 'findPlace'>;
}
