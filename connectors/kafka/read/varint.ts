const MORE = 0x80;
const PAYLOAD = 0x7f;

/** Reads variable-length integers. Past the end it reads zeros, so callers check where they have got to. */
export class VarintCursor {
  bytes: Uint8Array;
  at: number;

  constructor(bytes: Uint8Array, at = 0) {
    this.bytes = bytes;
    this.at = at;
  }

  /** A zigzag-coded 32-bit integer. */
  int(): number {
    let value = 0;
    for (let shift = 0; ; shift += 7) {
      const byte = this.bytes[this.at++];
      value |= (byte & PAYLOAD) << shift;
      if (!(byte & MORE)) return (value >>> 1) ^ -(value & 1);
    }
  }

  /** A zigzag-coded 64-bit integer, exact up to 2^52. */
  long(): number {
    const value = this.unsigned();
    return value % 2 === 0 ? value / 2 : -(value + 1) / 2;
  }

  unsigned(): number {
    let value = 0;
    for (let scale = 1; ; scale *= MORE) {
      const byte = this.bytes[this.at++];
      value += (byte & PAYLOAD) * scale;
      if (!(byte & MORE)) return value;
    }
  }

  skip(): void {
    while (this.bytes[this.at++] & MORE);
  }

  /** Passes over a length and that many bytes, and returns the length, which is negative for null. */
  skipSized(): number {
    const length = this.int();
    if (length > 0) this.at += length;
    return length;
  }
}
