import { z } from 'zod';
import { awsShape, checkAwsSettings, oauth2ClientShape } from '../auth/options.ts';
import { httpUrl } from '../config/options.ts';

const SIGN_INS = ['token', 'oauth2', 'sigv4'] as const;
const OWN_OPTIONS = {
  rest: ['uri', 'warehouse', 'prefix', 'headers', 'vended_credentials', ...SIGN_INS],
  glue: ['uri', 'warehouse', 'catalog_id', 'aws'],
};

const settings = z.strictObject({
  type: z.enum(['rest', 'glue']).describe('The kind of catalog.'),
  uri: httpUrl.optional().describe("The server's address, without `/v1`. Glue needs none."),
  warehouse: z
    .string()
    .optional()
    .describe('For `rest`, which warehouse to use. For `glue`, where new tables go if their database has no location.'),
  prefix: z.string().optional().describe('Goes after `/v1` in each path. Most servers announce it themselves.'),
  token: z.string().optional().describe('A bearer token. Take it from a variable: `${TOKEN}`.'),
  oauth2: z
    .strictObject({
      ...oauth2ClientShape,
      token_url: httpUrl.optional().describe("Where to get tokens. The default is the catalog's `/v1/oauth/tokens`."),
      scope: z.string().default('catalog').describe('The scope to ask for.'),
    })
    .optional()
    .describe('OAuth2 client credentials. Tokens are renewed before they expire.'),
  sigv4: z
    .strictObject({
      service: z.string().min(1).describe('The name to sign for: `s3tables`, `glue` or `execute-api`.'),
      ...awsShape,
    })
    .superRefine(checkAwsSettings)
    .optional()
    .describe('Signs requests to a REST catalog with AWS credentials.'),
  vended_credentials: z
    .boolean()
    .optional()
    .describe("Has a REST catalog supply the keys to each table's files. They are renewed before they expire."),
  headers: z.record(z.string(), z.string()).optional().describe('Further HTTP headers for each request.'),
  catalog_id: z
    .string()
    .optional()
    .describe("For `glue`: the account that owns the catalog, if it is not the caller's."),
  aws: z
    .strictObject(awsShape)
    .superRefine(checkAwsSettings)
    .optional()
    .describe('For `glue`. What is left out comes from the usual `AWS_*` variables and files.'),
});

export type CatalogOptions = z.output<typeof settings>;

export const catalogOptions = settings
  .superRefine(checkCatalog)
  .describe('The catalog that holds the table. Without one, the table keeps its own, in its folder.');

function checkCatalog({ type, ...rest }: CatalogOptions, context: z.RefinementCtx): void {
  const refuse = (message: string, fix: string): void => context.addIssue({ code: 'custom', message, params: { fix } });
  const given = Object.keys(rest).filter((key) => rest[key as keyof typeof rest] !== undefined);
  const stray = given.find((key) => !OWN_OPTIONS[type].includes(key));
  if (stray) refuse(`has ${stray}, which a ${type} catalog does not use`, 'leave it out');
  if (type === 'rest' && !rest.uri) refuse('needs "uri"', 'add, for example, uri: http://localhost:8181');
  const [first, second] = SIGN_INS.filter((key) => given.includes(key));
  if (second) refuse(`has both ${first} and ${second}`, 'keep one of them');
}
