import { z } from 'zod';
import { TimeZone } from '../../../core/columns/parse/zone.ts';
import { VarveError } from '../../../core/errors.ts';
import { defineFormat } from '../../../core/pipeline/format.ts';
import { jsonSchemaOptions, ONE_JSON_SCHEMA_SOURCE, withJsonSchemas } from '../connect/json.ts';
import { timezoneOption } from '../timezone.ts';
import { JsonDecoder } from './decoder.ts';

export const jsonFormat = defineFormat({
  type: 'json',
  description: 'One JSON object in each record. Files are JSON Lines.',
  options: z.strictObject({ timezone: timezoneOption, ...jsonSchemaOptions }).refine(...ONE_JSON_SCHEMA_SOURCE),
  schemaless: ({ registry, envelope }) => !registry && !envelope,
  async open(options, context) {
    const zone = options.timezone === undefined ? undefined : new TimeZone(options.timezone);
    return withJsonSchemas(options, context, {
      files: { checkStart: checkJsonLines },
      decoder: (fields, newFields) => new JsonDecoder(fields, newFields, zone),
    });
  },
});

const NOT_JSON_LINES = [
  { pattern: /^\s*\[\s*[{\]]/, cause: 'holds one JSON array', fix: `convert it: jq -c '.[]'` },
  { pattern: /^\s*\{[ \t]*\r?\n\s*"/, cause: 'spreads each object over several lines', fix: 'convert it: jq -c .' },
  { pattern: /^[^\n]*\}\r\{/, cause: 'ends its lines with CR alone', fix: 'save it with LF or CRLF line ends' },
];

/** Line by line, such a file would give nothing but bad records, or worse, a few of its inner objects as rows. */
function checkJsonLines(start: Uint8Array, label: string): void {
  const text = new TextDecoder().decode(start);
  if (/\.[ct]sv(\.gz)?$/i.test(label) && !text.trimStart().startsWith('{')) {
    throw new VarveError('unreadable', `${label} is not JSON Lines`, { fix: 'set format.type to csv' });
  }
  const mistake = NOT_JSON_LINES.find(({ pattern }) => pattern.test(text));
  if (!mistake) return;
  throw new VarveError('unreadable', `${label} ${mistake.cause}, but JSON Lines has one object on each line`, {
    fix: mistake.fix,
  });
}
