const CONTINUES = 0x80;
const LOW_BITS = 0x7f;
/** Twice this is still an exact double. */
const SAFE_MAGNITUDE = 2 ** 52;

/** Reads Avro's primitive encodings. Throws a `RangeError` past the end. */
export class AvroInput {
  readonly buffer: Buffer;
  position: number;

  constructor(bytes: Uint8Array, position = 0) {
    this.buffer = Buffer.isBuffer(bytes) ? bytes : Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
    this.position = position;
  }

  /** Exact up to 2^52 either side of zero. */
  number(): number {
    const zigzag = this.unsigned();
    return zigzag % 2 === 0 ? zigzag / 2 : -(zigzag + 1) / 2;
  }

  unsigned(): number {
    let value = 0;
    let scale = 1;
    let byte: number;
    do {
      byte = this.buffer[this.position++];
      value += (byte & LOW_BITS) * scale;
      scale *= CONTINUES;
    } while (byte >= CONTINUES);
    if (byte === undefined) throw new RangeError('it ends in the middle of a value');
    return value;
  }

  /** Always exact: a bigint where a number might not be. */
  long(): number | bigint {
    const start = this.position;
    const value = this.number();
    if (Math.abs(value) < SAFE_MAGNITUDE) return value;
    let zigzag = 0n;
    for (let at = this.position - 1; at >= start; at--) zigzag = (zigzag << 7n) | BigInt(this.buffer[at] & LOW_BITS);
    return (zigzag >> 1n) ^ -(zigzag & 1n);
  }

  skipNumber(): void {
    while (this.buffer[this.position] >= CONTINUES) this.position++;
    this.position++;
  }

  /** Returns where the skipped bytes start. */
  skip(length: number): number {
    const start = this.position;
    if (!(length >= 0 && start + length <= this.buffer.length)) throw new RangeError('a value runs past the end');
    this.position += length;
    return start;
  }

  fixed(length: number): Uint8Array {
    return new Uint8Array(this.buffer.buffer, this.buffer.byteOffset + this.skip(length), length);
  }

  bytes(): Uint8Array {
    return this.fixed(this.number());
  }

  string(): string {
    const start = this.skip(this.number());
    return this.buffer.toString('utf8', start, this.position);
  }

  /** How many items the next block of an array or map holds. 0 ends it. */
  blockCount(): number {
    const count = this.number();
    if (count < 0) this.skipNumber();
    if (Math.abs(count) > this.buffer.length - this.position) throw new RangeError('a list runs past the end');
    return Math.abs(count);
  }
}

const MAX_VARINT_BYTES = 10;

export class AvroOutput {
  length = 0;
  #buffer = Buffer.allocUnsafe(2048);

  /** A view, which holds until the next write. */
  get written(): Buffer {
    return this.#buffer.subarray(0, this.length);
  }

  long(value: number | bigint): void {
    const buffer = this.#reserve(MAX_VARINT_BYTES);
    if (typeof value === 'number' && Math.abs(value) < SAFE_MAGNITUDE) {
      let zigzag = value < 0 ? -2 * value - 1 : 2 * value;
      for (; zigzag >= CONTINUES; zigzag = Math.floor(zigzag / CONTINUES)) {
        buffer[this.length++] = (zigzag & LOW_BITS) | CONTINUES;
      }
      buffer[this.length++] = zigzag;
      return;
    }
    let zigzag = (BigInt(value) << 1n) ^ (BigInt(value) >> 63n);
    for (; zigzag >= CONTINUES; zigzag >>= 7n) buffer[this.length++] = Number(zigzag & 0x7fn) | CONTINUES;
    buffer[this.length++] = Number(zigzag);
  }

  boolean(value: boolean): void {
    this.#reserve(1)[this.length++] = Number(value);
  }

  fixed(bytes: Uint8Array): void {
    this.#reserve(bytes.length).set(bytes, this.length);
    this.length += bytes.length;
  }

  bytes(bytes: Uint8Array): void {
    this.long(bytes.length);
    this.fixed(bytes);
  }

  string(text: string): void {
    const length = Buffer.byteLength(text);
    this.long(length);
    this.#reserve(length).write(text, this.length);
    this.length += length;
  }

  /** Writes the branch of a `["null", T]` union, and says whether the value must follow. */
  present<T>(value: T | null | undefined): value is T {
    const isPresent = value !== null && value !== undefined;
    this.long(Number(isPresent));
    return isPresent;
  }

  array<T>(items: readonly T[], write: (item: T) => void): void {
    if (items.length > 0) this.long(items.length);
    items.forEach(write);
    this.long(0);
  }

  #reserve(count: number): Buffer {
    if (this.length + count > this.#buffer.length) {
      const larger = Buffer.allocUnsafe(2 * (this.length + count));
      this.#buffer.copy(larger, 0, 0, this.length);
      this.#buffer = larger;
    }
    return this.#buffer;
  }
}
