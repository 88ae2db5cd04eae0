import { z } from 'zod';

/** Who signs requests to an AWS service. What is left out comes from the usual `AWS_*` variables and files. */
export const awsShape = {
  region: z.string().optional().describe('The AWS region.'),
  access_key_id: z.string().optional().describe('Goes with `secret_access_key`.'),
  secret_access_key: z.string().optional().describe('Take it from a variable: `${SECRET}`.'),
  session_token: z.string().optional().describe('For temporary credentials.'),
  role_arn: z.string().optional().describe('A role to assume with those credentials. It is renewed in time.'),
  external_id: z.string().optional().describe("For `role_arn`, if the role's trust policy asks for one."),
};

export type AwsSettings = z.output<z.ZodObject<typeof awsShape>>;

export function checkAwsSettings(settings: AwsSettings, context: z.RefinementCtx): void {
  const refuse = (message: string, fix: string): void => context.addIssue({ code: 'custom', message, params: { fix } });
  if ((settings.access_key_id === undefined) !== (settings.secret_access_key === undefined)) {
    refuse(
      'has only one of access_key_id and secret_access_key',
      'give both, or neither to use the AWS_* variables and files',
    );
  }
  if (settings.external_id && !settings.role_arn) refuse('has an external_id but no role_arn', 'give both, or neither');
}

export const oauth2ClientShape = {
  client_id: z.string().describe("The client's name."),
  client_secret: z.string().describe('Take it from a variable or a file: `${SECRET}`, `${file:PATH}`.'),
  audience: z.string().optional().describe('For servers that ask which API the token is for.'),
};
