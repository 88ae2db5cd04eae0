import type { Column } from '../../columns/batch.ts';
import { bufferFor } from '../../columns/column-buffer.ts';
import { decompress } from '../codecs.ts';
import { PageType, type ColumnMetaData, type PageHeader } from '../format.ts';
import type { LeafRows } from './assemble.ts';
import { isCount, unreadable } from './damage.ts';
import type { DictionaryPool } from './dictionary-pool.ts';
import { LevelReader } from './levels.ts';
import { entryCountOf, openDataPage, readPageBody, readPageHeader, usesDictionary, type DataPage } from './pages.ts';
import type { RangeStream } from './ranges.ts';
import { FRESH_ROOM, ReusedRoom, type Room } from '../../columns/room.ts';
import type { Leaf } from './schema.ts';
import { dictionaryDecoder, plainValues, valueDecoder, type Dictionary, type ValueDecoder } from './values.ts';

const SKIP_ENTRIES = 4096;

/** What the chunks of a row group share. */
export interface ChunkMemory {
  /** For the values that are read. */
  room: Room;
  /** For what is needed only for a moment. */
  scratch: Room;
  dictionaries: DictionaryPool | undefined;
}

/** Decodes one column chunk some rows at a time, holding one page and the dictionary. */
export class ChunkReader {
  private readonly leaf: Leaf;
  private readonly meta: ColumnMetaData;
  private readonly streams: RangeStream[];
  private readonly memory: ChunkMemory;
  private dictionaryPage: DictionaryPage | undefined;
  /** Only while the open page uses it. */
  private dictionary: Dictionary | undefined;
  private page!: DataPage;
  /** Made on first use, since a page of nulls may leave out even its encoding's header. */
  private decodeValues: ValueDecoder | undefined;
  private leftInPage = 0;
  private leftInChunk: number;
  private readonly levels: LevelReader;
  private readonly pageRoom = new ReusedRoom();

  /** The streams hold whole pages, and the first data page starts a row. */
  constructor(leaf: Leaf, meta: ColumnMetaData, streams: RangeStream[], memory: ChunkMemory) {
    this.leaf = leaf;
    this.meta = meta;
    this.streams = streams;
    this.memory = memory;
    this.levels = new LevelReader(leaf);
    this.leftInChunk = meta.num_values;
  }

  get isAtEnd(): boolean {
    return this.leftInPage === 0 && this.leftInChunk === 0;
  }

  /** The levels of the result hold until the next call. */
  async read(rowCount: number): Promise<LeafRows> {
    const rows = noRows();
    const pieces: Piece[] = [];
    const { levels } = this;
    levels.rowsLeft = rowCount;
    // Inside a list, the last row may go on in the next page.
    while (levels.rowsLeft > 0 || this.leaf.maxRepetition > 0) {
      if (this.leftInPage === 0 && !(await this.nextPage(0))) break;
      const count = levels.readRepetitions(this.page.repetitions, rows, this.leftInPage);
      if (count === 0) break;
      const valueCount = levels.readDefinitions(this.page.definitions, rows, count);
      if (valueCount > 0) pieces.push({ column: this.readValues(valueCount, this.memory.room), length: valueCount });
      rows.entryCount += count;
      rows.valueCount += valueCount;
      this.leftInPage -= count;
    }
    if (levels.rowsLeft > 0) throw tooFewRows();
    rows.values = this.join(pieces);
    return rows;
  }

  /** Only before the first `read`. Values are decoded in the page where the rows end, and in no other. */
  async skip(rowCount: number): Promise<void> {
    if (rowCount === 0) return;
    const entryCount = this.leaf.maxRepetition === 0 ? await this.skipFlat(rowCount) : await this.skipLists(rowCount);
    for (let left = entryCount; left > 0; left -= SKIP_ENTRIES) {
      const valueCount = this.levels.readDefinitions(this.page.definitions, noRows(), Math.min(left, SKIP_ENTRIES));
      if (valueCount > 0) this.readValues(valueCount, FRESH_ROOM);
    }
  }

  /** A header tells its page's rows, so pages pass without being decompressed. Returns the entries passed in the open one. */
  private async skipFlat(rowCount: number): Promise<number> {
    const before = this.leftInChunk;
    if (!(await this.nextPage(rowCount))) throw tooFewRows();
    const count = rowCount - (before - this.leftInChunk - this.leftInPage);
    this.leftInPage -= count;
    return count;
  }

  /** Likewise, but only repetition levels tell where rows start. */
  private async skipLists(rowCount: number): Promise<number> {
    this.levels.rowsLeft = rowCount;
    while (await this.nextPage(0)) {
      const count = this.levels.passRepetitions(this.page.repetitions!, this.leftInPage);
      this.leftInPage -= count;
      if (this.leftInPage > 0) return count;
    }
    throw tooFewRows();
  }

  /** Opens the first data page that does not lie within the entries to skip. False at the end. */
  private async nextPage(entriesToSkip: number): Promise<boolean> {
    while (this.leftInChunk > 0) {
      const stream = this.streams.find((candidate) => candidate.remaining > 0);
      if (!stream) break;
      const header = await readPageHeader(stream);
      const entryCount = entryCountOf(header);
      if (!isCount(entryCount, this.leftInChunk)) throw unreadable('its pages hold more values than its footer says');
      this.leftInChunk -= entryCount;
      if (entryCount > 0 && !usesDictionary(header)) this.giveUpDictionary(stream, header);
      if (header.type === PageType.DICTIONARY_PAGE) {
        if (this.dictionaryPage) throw unreadable('it has two dictionaries');
        const range = { start: stream.position, end: stream.position + header.compressed_page_size };
        this.dictionaryPage = {
          header,
          body: await readPageBody(stream, header),
          fetch: () => stream.file.read(range),
        };
      } else if (entryCount <= entriesToSkip) {
        entriesToSkip -= entryCount;
        stream.pass(header.compressed_page_size);
      } else {
        this.page = openDataPage(header, await readPageBody(stream, header), this.leaf, this.meta.codec, this.pageRoom);
        if (usesDictionary(header)) this.dictionary ??= await this.readDictionary();
        this.decodeValues = undefined;
        this.leftInPage = entryCount;
        return true;
      }
    }
    return false;
  }

  /** Writers stop using a dictionary that grows too large. Its memory is then better spent on making fewer requests. */
  private giveUpDictionary(stream: RangeStream, page: PageHeader): void {
    if (!this.dictionaryPage) return;
    this.dictionaryPage.body = undefined;
    // Rows that start past the dictionary's pages were given no memory for it.
    if (!this.dictionary) return;
    this.dictionary = undefined;
    const freedBytes = this.dictionaryPage.header.uncompressed_page_size - page.uncompressed_page_size;
    stream.windowBytes = Math.max(stream.windowBytes, freedBytes);
  }

  private async readDictionary(): Promise<Dictionary> {
    if (!this.dictionaryPage) throw unreadable('a page needs a dictionary, and there is none');
    const { header, body, fetch } = this.dictionaryPage;
    this.dictionaryPage.body = undefined;
    const length = header.dictionary_page_header?.num_values;
    if (!isCount(length)) throw unreadable('its dictionary page is damaged');
    const bytes = decompress(this.meta.codec, body ?? (await fetch()), header.uncompressed_page_size);
    const values = plainValues(this.leaf, bytes, length);
    if (values.layout !== 'bytes') return { values, length };
    values.entries.isDictionary = true;
    return {
      values: { ...values, ...this.memory.dictionaries?.add(this.leaf, values.entries, this.meta.num_values) },
      length,
    };
  }

  private readValues(count: number, room: Room): Column {
    return (this.decodeValues ??= this.openValues())(count, room);
  }

  private openValues(): ValueDecoder {
    const { encoding, valueBytes } = this.page;
    if (!this.dictionary) return valueDecoder(this.leaf, encoding, valueBytes);
    return dictionaryDecoder(this.dictionary, valueBytes, this.memory.scratch);
  }

  private join(pieces: readonly Piece[]): Column | undefined {
    if (pieces.length <= 1) return pieces[0]?.column;
    const shared = this.dictionary?.values;
    if (
      shared?.layout === 'bytes' &&
      pieces.every(({ column }) => column.layout === 'bytes' && column.entries === shared.entries)
    ) {
      const codes = new Int32Array(pieces.reduce((sum, { length }) => sum + length, 0));
      let at = 0;
      for (const { column, length } of pieces) {
        codes.set((column as typeof shared).codes, at);
        at += length;
      }
      return { ...shared, codes };
    }
    const buffer = bufferFor(this.leaf.type);
    for (const { column, length } of pieces) buffer.append(column, 0, length);
    return buffer.view();
  }
}

function noRows(): LeafRows {
  return { entryCount: 0, definitions: undefined, repetitions: undefined, values: undefined, valueCount: 0 };
}

function tooFewRows(): Error {
  return unreadable('it has fewer rows than its row group');
}

interface DictionaryPage {
  header: PageHeader;
  /** Held until it is decoded or given up. The format allows a later page to want it again. */
  body: Uint8Array | undefined;
  fetch(): Promise<Uint8Array>;
}

/** The values that one page gives to a batch. */
interface Piece {
  column: Column;
  length: number;
}
