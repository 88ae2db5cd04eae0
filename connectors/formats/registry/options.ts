import { z } from 'zod';
import { httpUrl, stringList } from '../../../core/config/options.ts';

export const registryOptions = z
  .strictObject({
    url: stringList.pipe(z.array(httpUrl)).describe("The registry's address. With several, each is tried in turn."),
    username: z.string().optional().describe('For basic authentication. On Confluent Cloud, the API key.'),
    password: z.string().optional().describe('Goes with `username`. Take it from a variable: `${SECRET}`.'),
    token: z
      .string()
      .trim()
      .regex(/^[\x21-\x7e]+$/, 'must be one word of printable ASCII')
      .optional()
      .describe('A bearer token, in place of `username` and `password`.'),
  })
  .refine(({ username, password }) => (username === undefined) === (password === undefined), {
    message: 'has only one of username and password',
    params: { fix: 'give both' },
  })
  .refine(({ username, token }) => username === undefined || token === undefined, {
    message: 'has both a username and a token',
    params: { fix: 'keep the one that the registry expects' },
  })
  .describe('A Confluent-compatible schema registry. Each record starts with a zero byte and the id of its schema.');

export type RegistryOptions = z.output<typeof registryOptions>;
