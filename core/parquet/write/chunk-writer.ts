import { compress } from '../codecs.ts';
import { Codec, Encoding, PhysicalType, type EncodedChunk } from '../format.ts';
import type { Leaf } from '../schema.ts';
import { BloomBuilder } from './bloom-builder.ts';
import { BytesEncoder } from './byte-values.ts';
import { boundsOf, describeChunk } from './chunk-metadata.ts';
import { bitWidthOf, writeHybrid } from './hybrid.ts';
import { NumberEncoder } from './number-values.ts';
import { MAX_PAGE_ROWS, pageEnd, splitLevels } from './page-levels.ts';
import { dataPage, dictionaryPage, type DataPage, type Page, type PageFormat } from './pages.ts';
import type { Scratch } from './scratch.ts';
import type { LeafLevels } from './shred.ts';
import { BooleanEncoder, type Dictionary, type ValueEncoder } from './values.ts';

export interface ChunkFormat extends PageFormat {
  pageBytes: number;
  maxDictionaryBytes: number;
  /** How much of a dictionary may count at a guessed size before it is compressed to find out. */
  maxGuessedBytes: number;
  bloomFields: ReadonlySet<Leaf['field']>;
}

/** A page of a sparse column says too little to judge a dictionary by. */
const MIN_TRIAL_VALUES = 1000;
/** A chunk of smaller pages is likely too short to repay a page that is compressed twice. */
const MIN_CODEC_TRIAL_VALUES = 8000;
/** With fewer distinct values than this, a short first page earns the dictionary a full page's trial. */
const PROMISING_SHARE = 0.85;
/** A dictionary compresses worse than plain values do, so it must start out ahead. */
const MAX_DICTIONARY_SHARE = 0.95;
/** Shorter runs of one index are not stored as runs. */
const MIN_RUN_LENGTH = 8;
const GUESSED_COMPRESSION = 0.5;
const MAX_INDEX_BYTES = 2.5;
/** Roughly what the objects take. They add up where there are hundreds of columns or of open files. */
const HEAP_BYTES = { writer: 2000, page: 500 };

/** Everything that `undo` puts back. */
interface Progress {
  pageCount: number;
  pageBytes: number;
  dictionaryCount: number;
  hashCount: number;
  dictionaryUse: 'on trial' | 'kept' | 'closed';
  trial: { valueCount: number; plainBytes: number };
  /** The first entries of the dictionary, whose compressed size is known. */
  measured: { count: number; plainBytes: number; storedBytes: number };
}

/** One column of one row group: compressed pages, and the dictionary that they share. */
export class ChunkWriter {
  private readonly leaf: Leaf;
  private readonly format: ChunkFormat;
  private readonly scratch: Scratch;
  private readonly values: ValueEncoder;
  private readonly bloom: BloomBuilder | undefined;
  private readonly pages: DataPage[] = [];
  private progress: Progress;
  private saved: Progress;
  /** How pages without the dictionary are compressed. Undefined until a trial has decided. */
  private looksNear: boolean | undefined;

  constructor(leaf: Leaf, format: ChunkFormat, scratch: Scratch) {
    this.leaf = leaf;
    this.format = format;
    this.scratch = scratch;
    this.values = encoderFor(leaf, scratch);
    this.bloom = this.values.hashInto && format.bloomFields.has(leaf.field) ? new BloomBuilder() : undefined;
    const hasPlainLongs = leaf.physicalType === PhysicalType.INT64 && !format.isModern;
    this.looksNear = hasPlainLongs && format.codec === Codec.ZSTD ? undefined : false;
    this.saved = this.progress = {
      pageCount: 0,
      pageBytes: 0,
      dictionaryCount: 0,
      hashCount: 0,
      dictionaryUse: this.values.dictionary ? 'on trial' : 'closed',
      trial: { valueCount: 0, plainBytes: 0 },
      measured: { count: 0, plainBytes: 0, storedBytes: 0 },
    };
  }

  /** Exact, except for the dictionary. */
  get storedBytes(): number {
    const { pageBytes, measured } = this.progress;
    return pageBytes + measured.storedBytes + this.guessedBytes * GUESSED_COMPRESSION;
  }

  get heldBytes(): number {
    const indexBytes = (this.values.dictionary?.heldBytes ?? 0) + (this.bloom?.heldBytes ?? 0);
    return HEAP_BYTES.writer + this.pages.length * HEAP_BYTES.page + this.progress.pageBytes + indexBytes;
  }

  /** Adds whole pages, and returns the stored bytes that they add. Past `maxBytes` it stops, and must be undone. */
  write(levels: LeafLevels, maxBytes: number): number {
    const before = this.storedBytes;
    this.saved = { ...this.progress };
    for (let start = 0; start < levels.slots.length && this.storedBytes - before <= maxBytes;) {
      const valueBytes = this.progress.dictionaryUse === 'closed' ? this.values.valueBytes : MAX_INDEX_BYTES;
      const end = pageEnd(levels, start, this.leaf, valueBytes, this.format.pageBytes);
      const page = this.encodePage({
        ...levels,
        slots: levels.slots.subarray(start, end),
        repetitions: levels.repetitions?.subarray(start, end),
      });
      // The dictionary was given up, and plain values need another cut.
      if (!page) continue;
      this.progress.pageCount = this.pages.push(page);
      this.progress.pageBytes += page.bytes.length;
      start = end;
    }
    this.values.unload?.();
    if (this.guessedBytes > this.format.maxGuessedBytes) this.measureDictionary(this.values.dictionary!);
    return this.storedBytes - before;
  }

  /** Takes back the last `write`. */
  undo(): void {
    this.progress = this.saved;
    this.pages.length = this.progress.pageCount;
    this.values.dictionary?.truncate(this.progress.dictionaryCount);
    if (this.bloom) this.bloom.count = this.progress.hashCount;
  }

  finish(): EncodedChunk {
    const { dictionary } = this.values;
    const isUsed = dictionary && this.pages[0].encoding === this.indexEncoding;
    const first = isUsed ? dictionaryPage(this.entriesFrom(dictionary, 0), dictionary.count, this.format) : undefined;
    const chunk = describeChunk(this.leaf, this.format.codec, first, this.pages);
    if (isUsed && this.pages.at(-1)!.encoding === this.indexEncoding) {
      chunk.meta.statistics!.distinct_count = dictionary.count;
    }
    if (!this.bloom) return chunk;
    if (isUsed) dictionary.hashInto(this.bloom);
    return { ...chunk, bloomFilter: this.bloom.finish(this.scratch) };
  }

  private get indexEncoding(): number {
    return this.format.isModern ? Encoding.RLE_DICTIONARY : Encoding.PLAIN_DICTIONARY;
  }

  private get guessedBytes(): number {
    return (this.values.dictionary?.sizeBytes ?? 0) - this.progress.measured.plainBytes;
  }

  private measureDictionary(dictionary: Dictionary): void {
    const { count, storedBytes } = this.progress.measured;
    const added = compress(this.format.codec, this.entriesFrom(dictionary, count)).length;
    this.progress.measured = {
      count: dictionary.count,
      plainBytes: dictionary.sizeBytes,
      storedBytes: storedBytes + added,
    };
  }

  private entriesFrom(dictionary: Dictionary, first: number): Uint8Array {
    const { page } = this.scratch;
    page.length = 0;
    dictionary.write(page, first);
    return page.written();
  }

  private encodePage(levels: LeafLevels): DataPage | undefined {
    const { values, scratch, format } = this;
    const page = splitLevels(levels, this.leaf, scratch);
    const { present } = page;
    const isCoded = this.progress.dictionaryUse !== 'closed';
    const indexes = isCoded ? scratch.ints('indexes', present.length) : undefined;
    if (present.length > 0) {
      values.load(levels.column, present);
      if (indexes && !this.tryDictionary(values.dictionary!, indexes, page.counts.entryCount)) return undefined;
      // A dictionary's values are hashed once each, at the end.
      if (this.bloom && !indexes) {
        values.hashInto!(this.bloom);
        this.progress.hashCount = this.bloom.count;
      }
    }
    const writeValues = (): number => {
      // Some readers take a plain page to mean that the dictionary was given up, so even a page of nulls keeps in step.
      if (indexes) return this.writeIndexes(indexes);
      return present.length > 0 ? values.write(format.isModern) : Encoding.PLAIN;
    };
    const encode = (looksNear: boolean): Page =>
      dataPage(this.leaf, page, { ...format, looksNear }, scratch, writeValues);
    const encoded = indexes ? encode(false) : this.smallerOf(encode, present.length);
    // After the writing, which has brought the values into the cache.
    const range = present.length > 0 ? values.range(indexes) : {};
    return { ...encoded, ...page.counts, bounds: boundsOf(range, this.leaf), nanCount: range.nanCount ?? 0 };
  }

  /** The first large page is compressed both ways, and those after it follow the winner. */
  private smallerOf(encode: (looksNear: boolean) => Page, valueCount: number): Page {
    if (this.looksNear !== undefined || valueCount < MIN_CODEC_TRIAL_VALUES) return encode(this.looksNear ?? false);
    const [near, far] = [encode(true), encode(false)];
    this.looksNear = near.bytes.length <= far.bytes.length;
    return this.looksNear ? near : far;
  }

  /** Closes the dictionary if it would grow too large, or if it gains nothing on its first values. */
  private tryDictionary(dictionary: Dictionary, indexes: Int32Array, entryCount: number): boolean {
    const { progress } = this;
    const plainBytes = dictionary.index(indexes, this.format.maxDictionaryBytes);
    if (plainBytes === undefined) {
      progress.dictionaryUse = 'closed';
    } else if (progress.dictionaryUse === 'on trial') {
      const trial = {
        valueCount: progress.trial.valueCount + indexes.length,
        plainBytes: progress.trial.plainBytes + plainBytes,
      };
      const codedBytes = dictionary.sizeBytes + (trial.valueCount * bitWidthOf(dictionary.count - 1)) / 8;
      const isSparse = trial.valueCount < MIN_TRIAL_VALUES && entryCount >= MIN_TRIAL_VALUES;
      const isPromising = trial.valueCount < MAX_PAGE_ROWS && dictionary.count < trial.valueCount * PROMISING_SHARE;
      if (neverRecurs(indexes)) progress.dictionaryUse = 'closed';
      else if (codedBytes < trial.plainBytes * MAX_DICTIONARY_SHARE) progress.dictionaryUse = 'kept';
      else if (!isSparse && !isPromising) progress.dictionaryUse = 'closed';
      progress.trial = trial;
    }
    if (progress.dictionaryUse === 'closed') dictionary.truncate(progress.dictionaryCount);
    progress.dictionaryCount = dictionary.count;
    return progress.dictionaryUse !== 'closed';
  }

  private writeIndexes(indexes: Int32Array): number {
    const bitWidth = bitWidthOf(Math.max(this.progress.dictionaryCount - 1, 1));
    this.scratch.page.writeInteger(bitWidth, 1);
    writeHybrid(this.scratch.page, indexes, bitWidth);
    return this.indexEncoding;
  }
}

function encoderFor(leaf: Leaf, scratch: Scratch): ValueEncoder {
  if (leaf.physicalType === PhysicalType.BOOLEAN) return new BooleanEncoder(scratch);
  const isBytes = leaf.physicalType === PhysicalType.BYTE_ARRAY || leaf.fixedBytes !== undefined;
  return isBytes ? new BytesEncoder(leaf, scratch) : new NumberEncoder(leaf, scratch);
}

/** Values repeat only briefly and side by side, as sorted timestamps do. The codec does better on those alone. */
function neverRecurs(indexes: Int32Array): boolean {
  if (indexes.length < MIN_TRIAL_VALUES || indexes.at(-1)! * MIN_RUN_LENGTH < indexes.length) return false;
  return indexes.every((index, at) => at === 0 || index >= indexes[at - 1]);
}
