import { viewOf } from '../../core/columns/batch.ts';
import type { StoredFile } from './stored-file.ts';

/**
 * A split's end must be known before it is read, and the size of gzip content is only a guess. So the expected bytes
 * are stretched over most of the offsets, which keeps progress true, and the rest leave room for any bytes beyond.
 */
export interface Stretch {
  expectedBytes: number;
  factor: number;
}

const MAX_DEFLATE_RATIO = 1032;
const FACTOR = 8192;
const MAX_OFFSET = 2 ** 52;
const SIZE_FIELD_BYTES = 4;
const SIZE_FIELD_RANGE = 2 ** 32;
const TYPICAL_RATIO = 6;

export async function gzipStretch(file: StoredFile): Promise<{ stretch: Stretch; end: number }> {
  const mostBytes = file.sizeBytes * MAX_DEFLATE_RATIO;
  const field = await file.read(Math.max(file.sizeBytes - SIZE_FIELD_BYTES, 0), SIZE_FIELD_BYTES);
  // The trailer counts only the last member of the file, and only up to 4 GiB.
  const stated = field.length === SIZE_FIELD_BYTES ? viewOf(field).getUint32(0, true) : 0;
  const typical = file.sizeBytes * TYPICAL_RATIO;
  const isCredible = stated >= file.sizeBytes && stated <= mostBytes && typical < SIZE_FIELD_RANGE;
  const expectedBytes = isCredible ? stated : typical;
  const factor = Math.max(Math.min(FACTOR, Math.floor(MAX_OFFSET / expectedBytes)), 1);
  return { stretch: { expectedBytes, factor }, end: expectedBytes * factor + mostBytes };
}

export function toOffset(stretch: Stretch | undefined, byte: number): number {
  return stretch ? byte + Math.min(byte, stretch.expectedBytes) * (stretch.factor - 1) : byte;
}

export function toByte(stretch: Stretch | undefined, offset: number): number {
  if (!stretch) return offset;
  const { expectedBytes, factor } = stretch;
  return offset <= expectedBytes * factor ? Math.ceil(offset / factor) : offset - expectedBytes * (factor - 1);
}
