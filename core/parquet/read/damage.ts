import { kindOf, messageOf, VarveError } from '../../errors.ts';

const FIX = 'restore the file from a copy, or write it again with the tool that made it';

/** For decoders, which know the cause but not the place. */
export function unreadable(cause: string, fix = FIX): VarveError {
  return new VarveError('unreadable', cause, { fix });
}

/** Adds the place to an error about the bytes. A `RangeError` is one: it is how a view refuses to read past its end. */
export function placed(error: unknown, place: string): unknown {
  if (error instanceof RangeError) {
    return new VarveError('unreadable', `${place}: its data ends too soon`, { fix: FIX, cause: error });
  }
  if (kindOf(error) !== 'unreadable') return error;
  const fix = (error as VarveError).fix ?? FIX;
  return new VarveError('unreadable', `${place}: ${messageOf(error)}`, { fix, cause: error });
}

export function isCount(value: unknown, most = Number.MAX_SAFE_INTEGER): value is number {
  return Number.isInteger(value) && (value as number) >= 0 && (value as number) <= most;
}
