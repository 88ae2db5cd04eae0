import { z } from 'zod';
import { awsShape, checkAwsSettings } from '../auth/options.ts';
import type { Field } from '../columns/types.ts';
import { VarveError } from '../errors.ts';
import { parseLocation } from '../storage/locations.ts';
import type { S3Settings } from '../storage/store.ts';
import { DAY_MS, formatBytes, HOUR_MS, KiB, MINUTE_MS, SECOND_MS } from '../units.ts';
import { parseFieldType } from './type-text.ts';

// Building blocks for components' options. Give them defaults with `.prefault('60s')`, spelled as a user would.
// A custom issue names its fix in `params: { fix }`.

/** Bytes, from a number or such as "256MiB". "MB" means the same as "MiB", as it does to Kafka and Spark. */
export const byteSize = z.union([z.string(), z.number()]).transform(parsing(parseByteSize)).meta({ title: 'size' });

export function byteSizeBetween(least: number, most: number): typeof byteSize {
  return byteSize
    .refine((bytes) => bytes >= least && bytes <= most, {
      message: `must be from ${formatBytes(least)} to ${formatBytes(most)}`,
      params: { fix: 'give a size in that range, with its unit: a bare number counts bytes' },
    })
    .meta({ title: 'size' });
}

/** Milliseconds, from such as "1m30s". */
export const duration = z.string().transform(parsing(parseDuration)).meta({ title: 'duration' });

/** A list, one string, or one string with commas. Never empty. */
export const stringList = z
  .union([z.array(z.string()), z.string()])
  .transform((value) => [value].flat().flatMap((item) => item.split(',')))
  .transform((items) => items.map((item) => item.trim()).filter((item) => item !== ''))
  .refine((items) => items.length > 0, { message: 'is empty', params: { fix: 'give at least one value' } })
  .meta({ title: 'list of text' });

/** Such as "decimal(12, 2) not null". */
export const columnType: z.ZodType<Pick<Field, 'type' | 'required'>, string> = z
  .string()
  .transform(parsing(parseFieldType))
  .meta({ title: 'column type' });

/** A path or a URL that a store can open, as it was typed. A table's name in a catalog passes as a path. */
export const locationText = z
  .string()
  .min(1)
  .superRefine((text, context) => void parsing(parseLocation)(text, context));

export const httpUrl = z
  .string()
  .refine((text) => /^https?:\/\//i.test(text) && URL.canParse(text), {
    message: 'is not an http or https URL',
    params: { fix: 'write it in full, such as http://localhost:8080' },
  })
  .meta({ title: 'URL' });

/** Those that can be read at once. */
const STORAGE_CLASSES = [
  'STANDARD',
  'INTELLIGENT_TIERING',
  'STANDARD_IA',
  'ONEZONE_IA',
  'GLACIER_IR',
  'REDUCED_REDUNDANCY',
] as const;

export const s3Settings = z
  .strictObject({
    endpoint: httpUrl.optional().describe('The address of a store other than AWS, such as MinIO.'),
    ...awsShape,
    path_style: z.boolean().optional().describe('Puts the bucket in the path, not in the host name.'),
    encryption: z.enum(['sse-s3', 'sse-kms']).optional().describe("For every object written. By default the bucket's."),
    kms_key_id: z.string().min(1).optional().describe('The id, alias or ARN of a key. It implies `sse-kms`.'),
    storage_class: z
      .preprocess((name) => (typeof name === 'string' ? name.toUpperCase() : name), z.enum(STORAGE_CLASSES))
      .optional()
      .describe("For data files. Metadata stays in the bucket's default class."),
  })
  .superRefine(checkAwsSettings)
  .refine((s3) => s3.encryption !== 'sse-s3' || s3.kms_key_id === undefined, {
    message: 'has a kms_key_id, which sse-s3 does not use',
    params: { fix: 'leave out one of them' },
  })
  .describe(
    'S3 settings. What is left out comes from the usual `AWS_*` variables and files.',
  ) satisfies z.ZodType<S3Settings>;

/** Makes a zod transform of a parser that throws `VarveError`, keeping its message and fix. */
export function parsing<Input, Output>(
  parse: (input: Input) => Output,
): (input: Input, context: z.RefinementCtx) => Output {
  return (input, context) => {
    try {
      return parse(input);
    } catch (error) {
      if (!(error instanceof VarveError)) throw error;
      context.addIssue({ code: 'custom', message: error.message, params: { fix: error.fix } });
      return z.NEVER;
    }
  };
}

export function parseByteSize(value: string | number): number {
  const match = /^(\d+(?:\.\d+)?)\s*(?:([kmgt])i?)?(?:b|bytes?)?$/i.exec(String(value).trim());
  const power = match?.[2] ? 'kmgt'.indexOf(match[2].toLowerCase()) + 1 : 0;
  const bytes = match ? Math.round(Number(match[1]) * KiB ** power) : 0;
  if (bytes >= 1 && Number.isSafeInteger(bytes)) return bytes;
  throw new VarveError('config', `"${value}" is not a size`, {
    fix: 'write a number above zero and a unit (KiB, MiB, GiB or TiB), such as 128MiB or 1.5GiB',
  });
}

const DURATION_UNITS: readonly [RegExp, number][] = [
  [/^(ms|millis|milliseconds?)$/, 1],
  [/^(s|secs?|seconds?)$/, SECOND_MS],
  [/^(m|mins?|minutes?)$/, MINUTE_MS],
  [/^(h|hrs?|hours?)$/, HOUR_MS],
  [/^(d|days?)$/, DAY_MS],
  [/^(w|weeks?)$/, 7 * DAY_MS],
];

/** A bare number other than 0 is refused: some tools read it as seconds, and others as milliseconds. */
export function parseDuration(text: string): number {
  const tidy = text.trim().toLowerCase();
  if (tidy === '0') return 0;
  const parts = [...tidy.matchAll(/(\d+(?:\.\d+)?)\s*([a-z]+)\s*/gy)];
  let ms = parts.length > 0 && parts.map(([whole]) => whole).join('') === tidy ? 0 : NaN;
  for (const [, amount, unit] of parts) {
    ms += Number(amount) * (DURATION_UNITS.find(([spelling]) => spelling.test(unit))?.[1] ?? NaN);
  }
  if (Number.isSafeInteger(Math.round(ms))) return Math.round(ms);
  throw new VarveError('config', `"${text}" is not a duration`, {
    fix: 'write a number and a unit (ms, s, m, h or d), such as 60s or 1m30s',
  });
}
