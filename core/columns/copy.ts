const WORD_BYTES = 4;
const LONG_BYTES = 8;
/** From here on, a native copy is worth the two views that it needs. */
const NATIVE_COPY_BYTES = 512;

/**
 * Copies bytes that are most often few, and returns where they end in the target. The last access may overlap those
 * before it, which spares a loop over the odd bytes. The compiler keeps the bigints in registers.
 */
export function copyBytes(source: DataView, start: number, end: number, target: DataView, at: number): number {
  const length = end - start;
  if (length >= NATIVE_COPY_BYTES) {
    const bytes = new Uint8Array(source.buffer, source.byteOffset + start, length);
    new Uint8Array(target.buffer, target.byteOffset + at, length).set(bytes);
  } else if (length >= LONG_BYTES) {
    const last = length - LONG_BYTES;
    for (let done = 0; done < last; done += LONG_BYTES) {
      target.setBigInt64(at + done, source.getBigInt64(start + done, true), true);
    }
    target.setBigInt64(at + last, source.getBigInt64(start + last, true), true);
  } else if (length >= WORD_BYTES) {
    target.setInt32(at, source.getInt32(start, true), true);
    target.setInt32(at + length - WORD_BYTES, source.getInt32(end - WORD_BYTES, true), true);
  } else {
    for (let done = 0; done < length; done++) target.setUint8(at + done, source.getUint8(start + done));
  }
  return at + length;
}
