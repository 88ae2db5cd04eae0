/** How Avro lays out each kind of value. */
export const NULL = 0;
export const BOOLEAN = 1;
export const INT = 2;
export const LONG = 3;
export const FLOAT = 4;
export const DOUBLE = 5;
export const BYTES = 6;
export const STRING = 7;
export const FIXED = 8;
export const ENUM = 9;
export const RECORD = 10;
/** Arrays and maps alike. */
export const BLOCKS = 11;
/** With more than one branch besides null. Any other union is its member's `number` and `nullBranch`. */
export const UNION = 12;
/** A part of a `duration`. */
export const UINT32 = 13;
