import { z } from 'zod';
import { awsShape, checkAwsSettings, oauth2ClientShape } from '../../core/auth/options.ts';
import { httpUrl } from '../../core/config/options.ts';

const MECHANISMS = ['plain', 'scram-sha-256', 'scram-sha-512', 'oauthbearer', 'aws-msk-iam'] as const;
const TOKEN_SOURCES = ['token', 'token_file', 'oauth2'] as const;

const mechanismName = (name: unknown): unknown =>
  typeof name === 'string' ? name.toLowerCase().replaceAll('_', '-') : name;

const saslSettings = z.strictObject({
  mechanism: z.preprocess(mechanismName, z.enum(MECHANISMS)).describe('How to sign in.'),
  username: z.string().optional().describe('For `plain` and `scram-*`.'),
  password: z.string().optional().describe('Take it from a variable or a file: `${KAFKA_PASSWORD}`, `${file:PATH}`.'),
  token: z.string().optional().describe('For `oauthbearer`. It is not renewed.'),
  token_file: z.string().optional().describe('For `oauthbearer`: a file that is read again for each connection.'),
  oauth2: z
    .strictObject({
      token_url: httpUrl.describe('Where to get tokens.'),
      ...oauth2ClientShape,
      scope: z.string().optional().describe('The scope to ask for.'),
    })
    .optional()
    .describe('For `oauthbearer`: client credentials. Tokens are renewed before they expire.'),
  extensions: z
    .record(z.string().regex(/^[A-Za-z]+$/), z.string().regex(/^[ -~]+$/))
    .optional()
    .describe("For `oauthbearer`: pairs sent with the token, such as Confluent Cloud's `logicalCluster`."),
  aws: z
    .strictObject(awsShape)
    .superRefine(checkAwsSettings)
    .optional()
    .describe("For `aws-msk-iam`. By default the usual AWS credentials, and the region in the brokers' names."),
});

export type SaslOptions = z.output<typeof saslSettings>;

export const saslOption = saslSettings.superRefine(checkSasl).optional().describe('Credentials for the brokers.');

function checkSasl(sasl: SaslOptions, context: z.RefinementCtx): void {
  const refuse = (message: string, fix: string): void => context.addIssue({ code: 'custom', message, params: { fix } });
  const { mechanism, ...rest } = sasl;
  const given = Object.keys(rest).filter((key) => rest[key as keyof typeof rest]);
  const lacksFix = 'give username and password, or for oauthbearer one of token, token_file and oauth2';
  let takes: readonly string[] = ['username', 'password'];
  if (mechanism === 'aws-msk-iam') {
    takes = ['aws'];
  } else if (mechanism === 'oauthbearer') {
    takes = [...TOKEN_SOURCES, 'extensions'];
    const sources = TOKEN_SOURCES.filter((key) => sasl[key]);
    if (sources.length === 0) return refuse('lacks credentials', lacksFix);
    if (sources.length > 1) return refuse(`has both ${sources[0]} and ${sources[1]}`, 'keep one of them');
  } else if (!sasl.username || !sasl.password) {
    return refuse('lacks credentials', lacksFix);
  }
  const stray = given.find((key) => !takes.includes(key));
  if (stray) refuse(`has ${stray}, which ${mechanism} does not use`, 'leave it out, or choose another mechanism');
}
