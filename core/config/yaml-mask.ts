// Inside [ ] and { }, YAML would cut `bucket(16, id)`, `map<string, long>` and `${NAME}` apart. So their punctuation is
// swapped, one for one, with Unicode noncharacters before parsing, and swapped back in each scalar. Places stay right.

const PUNCTUATION = '{}[](),<>:#';
const FIRST_NONCHARACTER = 0xfdd0;

const VARIABLE = /\$\{(?:[A-Za-z_]\w*(?::-[^}\n]*)?|file:[^}\n]+)\}/g;
/** With no quote or colon inside, it cannot span two quoted scalars or two entries of a map. */
const INNERMOST_CALL = /\([^()[\]{}'":#\n]*\)/g;
const INNERMOST_TYPE = /(?<=\b(?:map|list|array|struct) ?)<[^<>[\]{}'"#\n]*>/gi;
const DEEPEST_NESTING = 40;

export function maskPunctuation(yaml: string): string {
  let masked = yaml.replace(VARIABLE, mask);
  for (let depth = 0; depth < DEEPEST_NESTING; depth++) {
    const before = masked;
    masked = masked.replace(INNERMOST_CALL, mask).replace(INNERMOST_TYPE, mask);
    if (masked === before) break;
  }
  return masked;
}

export function unmaskPunctuation(text: string): string {
  return text.replace(/[\uFDD0-\uFDDA]/g, (mark) => PUNCTUATION[mark.charCodeAt(0) - FIRST_NONCHARACTER]);
}

function mask(text: string): string {
  return text.replace(/[{}[\](),<>:#]/g, (mark) => String.fromCharCode(FIRST_NONCHARACTER + PUNCTUATION.indexOf(mark)));
}
