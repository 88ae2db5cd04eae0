import { Cron } from 'croner';
import { z } from 'zod';
import { duration, parsing } from '../../core/config/options.ts';
import { VarveError } from '../../core/errors.ts';

export const DEFAULT_SCHEDULE = '*/15 * * * *';

export const compactionOptions = z.strictObject({
  schedule: z
    .union([z.string(), z.literal(false)])
    .transform(parsing(parseSchedule))
    .meta({ title: 'cron pattern' })
    .optional()
    .describe(
      `When \`varve run\` compacts, in UTC, or \`off\` when a cron job runs \`varve compact\`. The default is "${DEFAULT_SCHEDULE}", but \`off\` under \`--until-end\`, in plain folders and on tables that varve did not create.`,
    ),
  max_depth: z
    .int()
    .min(1)
    .default(8)
    .describe('The most files that may share a key after a round. Lower means faster queries and more rewriting.'),
  quiet_after: duration
    .prefault('1h')
    .describe('A key range that has received no rows for this long is merged down to one sorted run.'),
  late_after: duration
    .prefault('1h')
    .describe('Rows this far in time from the bulk of their batch are written to files of their own.'),
  keep_history: duration
    .optional()
    .describe(
      "How long old snapshots stay readable. The default is the table's own setting: 5 days where varve created it.",
    ),
  policy: z
    .string()
    .min(1)
    .optional()
    .describe('The path of a module whose default export, a `CompactionPolicy`, chooses the files to merge.'),
});

export type CompactionOptions = z.output<typeof compactionOptions>;

/** Undefined when the pattern names no later time. */
export function nextRoundMs(pattern: string, afterMs: number): number | undefined {
  return new Cron(pattern, { utcOffset: 0 }).nextRun(new Date(afterMs))?.getTime();
}

function parseSchedule(value: string | false): string {
  const pattern = String(value).trim();
  if (/^(off|false)$/i.test(pattern)) return 'off';
  const fix = `write five cron fields in quotes, such as "${DEFAULT_SCHEDULE}", or off`;
  let firstMs: number | undefined;
  try {
    firstMs = nextRoundMs(pattern, 0);
  } catch (cause) {
    throw new VarveError('config', `"${pattern}" is not a cron pattern`, { fix, cause });
  }
  if (firstMs === undefined) throw new VarveError('config', `"${pattern}" names a day that never comes`, { fix });
  return pattern;
}
