import { z } from 'zod';
import { type Column, viewOf } from '../../core/columns/batch.ts';
import { BytesBuilder } from '../../core/columns/builders.ts';
import type { DataType } from '../../core/columns/types.ts';

export interface Keys {
  length: number;
  bytes: Uint8Array;
  starts: Int32Array;
  lengths: Int32Array;
}

export interface KeyFormat {
  prepare(keys: Keys): Promise<void>;
  decode(keys: Keys): Column;
}

export const keyFormatOptions = z.literal('binary').default('binary').describe('How keys are stored.');

export function keyType(kind: 'binary'): DataType {
  return { kind };
}

export async function openKeyFormat(_options: 'binary', _context: unknown): Promise<KeyFormat> {
  const builder = new BytesBuilder();
  return {
    async prepare() {},
    decode({ length, bytes, starts, lengths }) {
      const source = viewOf(bytes);
      builder.reserve(length);
      for (let row = 0; row < length; row++) {
        if (lengths[row] >= 0) builder.set(row, source, starts[row], starts[row] + lengths[row]);
      }
      return builder.finish(length);
    },
  };
}
