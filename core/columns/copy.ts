const WORD_BYTES = 4;
/** From here on, a native copy is worth the two views that it needs. */
const NATIVE_COPY_BYTES = 256;

/** Copies bytes that are most often few, and returns where they end in the target. */
export function copyBytes(source: DataView, start: number, end: number, target: DataView, at: number): number {
  const length = end - start;
  if (length >= NATIVE_COPY_BYTES) {
    const bytes = new Uint8Array(source.buffer, source.byteOffset + start, length);
    new Uint8Array(target.buffer, target.byteOffset + at, length).set(bytes);
  } else if (length >= WORD_BYTES) {
    const lastWord = length - WORD_BYTES;
    for (let done = 0; done < lastWord; done += WORD_BYTES) {
      target.setInt32(at + done, source.getInt32(start + done, true), true);
    }
    // May overlap the word before it, which beats a loop over the odd bytes.
    target.setInt32(at + lastWord, source.getInt32(start + lastWord, true), true);
  } else {
    for (let done = 0; done < length; done++) target.setUint8(at + done, source.getUint8(start + done));
  }
  return at + length;
}
