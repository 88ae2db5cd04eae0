import { z } from 'zod';
import { parseScalar } from '../../core/columns/parse/text-writers.ts';
import { duration, parsing, stringList } from '../../core/config/options.ts';
import { messageOf, VarveError } from '../../core/errors.ts';
import { HOUR_MS, SECOND_MS } from '../../core/units.ts';
import { columnsOption } from './columns.ts';
import { brokersOption, sslOption, checkBrokerSchemes } from './connection-options.ts';
import { keyFormatOptions } from './key-format.ts';
import { saslOption } from './sasl-options.ts';

export type StartFrom = 'earliest' | 'latest' | { timeMs: number } | { group: string };

const topicName = z.string().refine((name) => /^[\w.-]{1,249}$/.test(name), {
  error: ({ input }) => `"${input}" is not a topic name`,
  params: { fix: 'use letters, digits, dots, dashes and underscores, or give a regular expression as topic_pattern' },
});

const timeout = duration.refine((ms) => ms >= SECOND_MS && ms <= HOUR_MS, {
  message: 'must be from 1s to 1h',
  params: { fix: 'give a duration in that range' },
});

/** What to read, however the connections are made. */
export const topicShape = {
  topics: stringList
    .pipe(z.array(topicName))
    .meta({ title: 'list of text' })
    .optional()
    .describe('The topics to read.'),
  topic_pattern: z
    .string()
    .transform(parsing(checkPattern))
    .optional()
    .describe('In place of `topics`, a regular expression that must match a whole name. New topics are picked up.'),
  start_from: z
    .union([
      z.string(),
      z.strictObject({ group: z.string().min(1).describe('The consumer group whose offsets to start from.') }),
    ])
    .transform(parsing(parseStart))
    .prefault('earliest')
    .describe(
      "Where a pipeline's first run starts: `earliest`, `latest`, a time such as `2026-05-04T10:00:00Z`, or " +
        "`{group: NAME}` for another consumer group's offsets. Later runs go on from the table's position.",
    ),
  group_id: z
    .string()
    .min(1)
    .optional()
    .describe("The consumer group that replicas share. The pipeline's name by default."),
  group_instance_id: z
    .string()
    .regex(/^[\w.-]{1,249}$/, 'may hold only letters, digits, dots, dashes and underscores')
    .optional()
    .describe('Makes this replica a static member, whose restart within `session_timeout` causes no rebalance.'),
  session_timeout: timeout
    .prefault('10s')
    .describe('How long the group waits for a silent replica before others take its partitions.'),
  rebalance_timeout: timeout
    .prefault('60s')
    .describe('How long a rebalance waits for replicas to commit what they have read.'),
  columns: columnsOption,
  key_format: keyFormatOptions,
};

export const connectionShape = {
  brokers: brokersOption,
  client_id: z.string().min(1).default('varve').describe('The name that brokers use in their logs and quotas.'),
  ssl: sslOption,
  sasl: saslOption,
};

export type TopicOptions = z.output<z.ZodObject<typeof topicShape>>;
export type ConnectionOptions = z.output<z.ZodObject<typeof connectionShape>>;

export const kafkaOptions = z
  .strictObject({ ...connectionShape, ...topicShape })
  .superRefine(checkTopics)
  .superRefine(checkBrokerSchemes);

export function checkTopics({ topics, topic_pattern }: TopicOptions, context: z.RefinementCtx): void {
  if ((topics === undefined) !== (topic_pattern === undefined)) return;
  context.addIssue({
    code: 'custom',
    message: topics ? 'has both topics and topic_pattern' : 'names no topics',
    params: { fix: 'give either topics, such as [clicks], or topic_pattern' },
  });
}

export function wholeNamePattern(pattern: string): RegExp {
  return new RegExp(`^(?:${pattern})$`);
}

function checkPattern(pattern: string): string {
  try {
    RegExp(pattern);
    return pattern;
  } catch (error) {
    throw new VarveError('config', messageOf(error), { fix: 'write a regular expression, such as clicks-.*' });
  }
}

function parseStart(given: string | { group: string }): StartFrom {
  if (typeof given !== 'string') return given;
  const text = given.trim();
  const word = text.toLowerCase();
  if (word === 'earliest' || word === 'latest') return word;
  const time = parseScalar(text, { kind: 'timestamp' });
  // Kafka gives negative times special meanings, and has no records that old.
  if ('value' in time) return { timeMs: Math.max(0, Math.ceil(Number(time.value) / 1000)) };
  throw new VarveError('config', `"${text}" is not a place to start from`, {
    fix: 'write earliest, latest, a time such as 2026-05-04T10:00:00Z, or {group: NAME}',
  });
}
