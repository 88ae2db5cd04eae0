/** What follows a field's tag. */
export const VARINT = 0;
export const EIGHT_BYTES = 1;
export const WITH_LENGTH = 2;
export const GROUP_START = 3;
export const GROUP_END = 4;
export const FOUR_BYTES = 5;
export const WIRE_TYPE_BITS = 3;
export const WIRE_TYPE_MASK = 7;

/** How Protobuf lays out each kind of value. */
export const INT32 = 0;
export const UINT32 = 1;
export const SINT32 = 2;
export const INT64 = 3;
export const SINT64 = 4;
export const BOOL = 5;
export const FIXED64 = 6;
export const DOUBLE = 7;
export const FIXED32 = 8;
export const SFIXED32 = 9;
export const FLOAT = 10;
export const STRING = 11;
export const BYTES = 12;
export const MESSAGE = 13;
/** Repeated fields and maps alike. */
export const REPEATED = 14;

export function wireTypeOf(kind: number): number {
  if (kind <= BOOL) return VARINT;
  if (kind <= DOUBLE) return EIGHT_BYTES;
  return kind <= FLOAT ? FOUR_BYTES : WITH_LENGTH;
}

/** The member that collects a message's unknown fields. No real field has this number. */
export const UNKNOWN_FIELDS = 0;
