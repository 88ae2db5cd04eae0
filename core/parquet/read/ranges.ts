import type { ByteRange, ObjectStore } from '../../storage/store.ts';
import { KiB } from '../../units.ts';
import { unreadable } from './damage.ts';

/** Fetching this many unwanted bytes costs less than one more request. */
const MAX_GAP_BYTES = 64 * KiB;

/** Exact ranges of one object. Its tail, which was fetched for the footer, is not fetched again. */
export class RangeReader {
  readonly location: string;
  readonly sizeBytes: number;
  private readonly store: Pick<ObjectStore, 'read'>;
  private tail: Uint8Array = new Uint8Array(0);

  constructor(store: Pick<ObjectStore, 'read'>, location: string, sizeBytes: number) {
    this.store = store;
    this.location = location;
    this.sizeBytes = sizeBytes;
  }

  async holdTail(length: number): Promise<Uint8Array> {
    this.tail = await this.read({ start: Math.max(this.sizeBytes - length, 0), end: this.sizeBytes });
    return this.tail;
  }

  async read({ start, end }: ByteRange): Promise<Uint8Array> {
    if (!(start >= 0 && start <= end && end <= this.sizeBytes)) throw unreadable('its footer points outside the file');
    const tailStart = this.sizeBytes - this.tail.length;
    if (start >= tailStart) return this.tail.subarray(start - tailStart, end - tailStart);
    if (start === end) return new Uint8Array(0);
    const bytes = await this.store.read(this.location, { start, end });
    if (!bytes) throw missingFile();
    if (bytes.length !== end - start) throw unreadable(`it is shorter than the ${this.sizeBytes} bytes expected`);
    // A Buffer's `slice` would share memory, and its `subarray` is slower.
    return new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.length);
  }

  /** Ranges that lie close together share a request. */
  async readAll(ranges: readonly ByteRange[], maxGapBytes = MAX_GAP_BYTES): Promise<Uint8Array[]> {
    const requests: ByteRange[] = [];
    for (const { start, end } of ranges.toSorted((a, b) => a.start - b.start)) {
      const last = requests.at(-1);
      if (last && start <= last.end + maxGapBytes) last.end = Math.max(last.end, end);
      else requests.push({ start, end });
    }
    const replies = await Promise.all(requests.map((request) => this.read(request)));
    return ranges.map(({ start, end }) => {
      const index = requests.findLastIndex((request) => request.start <= start);
      return replies[index].subarray(start - requests[index].start, end - requests[index].start);
    });
  }
}

export function missingFile(): Error {
  return unreadable('there is no such file', 'check the location, and that no other tool has deleted the file');
}

/** The next window is asked for when this share of the present one is left. */
const PREFETCH_SHARE = 0.15;

/** Walks a range from its start, holding about one window of it at a time. */
export class RangeStream {
  /** In the file. */
  position: number;
  readonly file: RangeReader;
  windowBytes: number;
  private readonly end: number;
  private held: Uint8Array;
  /** Fetched bytes that follow `held`. */
  private next: Promise<Uint8Array> | undefined;

  /** `first` is the start of the range, where that was fetched already. */
  constructor(file: RangeReader, range: ByteRange, windowBytes: number, first: Uint8Array = new Uint8Array(0)) {
    this.file = file;
    this.position = range.start;
    this.end = range.end;
    this.windowBytes = windowBytes;
    this.held = first;
  }

  get remaining(): number {
    return this.end - this.position;
  }

  /** The next bytes: at least `length` of them, unless the range ends first. */
  async peek(length: number): Promise<Uint8Array> {
    length = Math.min(length, this.remaining);
    while (this.held.length < length) {
      const fetched = await (this.next ?? this.fetch(length - this.held.length));
      this.next = undefined;
      this.append(fetched, length);
    }
    return this.held;
  }

  pass(length: number): void {
    this.position += length;
    if (length > this.held.length) this.next = undefined;
    this.held = this.held.subarray(length);
    const isLow = this.held.length < Math.min(this.windowBytes * PREFETCH_SHARE, this.remaining);
    if (!isLow || this.next) return;
    // A copy of its end lets go of the window.
    this.held = this.held.slice();
    this.next = this.fetch(0);
    // A failure is thrown when the bytes are wanted, which may be never.
    this.next.catch(() => {});
  }

  private fetch(least: number): Promise<Uint8Array> {
    const start = this.position + this.held.length;
    return this.file.read({ start, end: Math.min(start + Math.max(least, this.windowBytes), this.end) });
  }

  /** Copies only the piece that straddles two windows. */
  private append(fetched: Uint8Array, wanted: number): void {
    if (this.held.length === 0) {
      this.held = fetched;
      return;
    }
    const joined = new Uint8Array(Math.min(wanted, this.held.length + fetched.length));
    const taken = joined.length - this.held.length;
    joined.set(this.held);
    joined.set(fetched.subarray(0, taken), this.held.length);
    this.held = joined;
    if (taken < fetched.length) this.next = Promise.resolve(fetched.subarray(taken));
  }
}
