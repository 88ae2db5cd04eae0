import { z } from 'zod';
import { httpUrl } from '../config/options.ts';

export const catalogOptions = z
  .strictObject({
    type: z.literal('rest').describe('The kind of catalog.'),
    uri: httpUrl.describe("The server's address, without `/v1`."),
    warehouse: z.string().optional().describe('Which warehouse to use, on a server that has several.'),
    prefix: z.string().optional().describe('Goes after `/v1` in each path. Most servers announce it themselves.'),
    token: z.string().optional().describe('A bearer token. Take it from a variable: `${TOKEN}`.'),
    oauth2: z
      .strictObject({
        client_id: z.string().describe("The client's name."),
        client_secret: z.string().describe('Take it from a variable: `${SECRET}`.'),
        token_url: httpUrl.optional().describe("Where to get tokens. The default is the catalog's `/v1/oauth/tokens`."),
        scope: z.string().default('catalog').describe('The scope to ask for.'),
      })
      .optional()
      .describe('OAuth2 client credentials. Tokens are renewed before they expire.'),
    headers: z.record(z.string(), z.string()).optional().describe('Further HTTP headers for each request.'),
  })
  .refine(({ token, oauth2 }) => token === undefined || oauth2 === undefined, {
    message: 'has both token and oauth2',
    params: { fix: 'keep one of them' },
  })
  .describe('The catalog that holds the table. Without one, the table keeps its own, in its folder.');

export type CatalogOptions = z.output<typeof catalogOptions>;
