import { z } from 'zod';
import { stringList } from '../../../core/config/options.ts';
import { timezoneOption } from '../timezone.ts';

export const csvOptions = z.strictObject({
  delimiter: z
    .string()
    .transform((text) => (text === '\\t' || text === 'tab' ? '\t' : text))
    .refine((text) => /^[^"\r\n]$/.test(text) && Buffer.byteLength(text) === 1 && text !== '\0', {
      message: 'is not a delimiter',
      params: { fix: 'give one ASCII character in quotes, such as ";", or the word tab' },
    })
    .optional()
    .describe(
      "One character, or `tab`. Without it, a file's first row decides among `,` `;` `|` and tab; Kafka values use `,`.",
    ),
  header: z
    .boolean()
    .optional()
    .describe('Whether each file starts with a row of names. It does unless `columns` is set. Kafka values never do.'),
  columns: stringList
    .optional()
    .describe('The names of the cells, in order, in place of a header. Without either, the order of `schema` holds.'),
  skip_lines: z.int().min(0).default(0).describe('Lines to pass over at the top of each file, such as a title.'),
  null_values: z
    .array(z.string())
    .default([])
    .describe('Cells that mean null, such as `NULL` or `N/A`. An empty cell always does.'),
  decimal_mark: z
    .enum(['.', ','])
    .optional()
    .describe('Without it, that is a point, unless a file with semicolons plainly uses commas.'),
  encoding: z
    .string()
    .refine(isByteEncoding, {
      message: 'is not an encoding that varve reads',
      params: { fix: 'give one such as windows-1252, euc-kr or shift_jis; save UTF-16 as UTF-8' },
    })
    .default('utf-8')
    .describe('The character set, such as `windows-1252` or `euc-kr`.'),
  timezone: timezoneOption,
});

export type CsvOptions = z.output<typeof csvOptions>;

/** Rows are found in the bytes, so line feeds and quotes must be as in ASCII. */
function isByteEncoding(name: string): boolean {
  try {
    return !/^(utf-16|iso-2022)/.test(new TextDecoder(name).encoding);
  } catch {
    return false;
  }
}
