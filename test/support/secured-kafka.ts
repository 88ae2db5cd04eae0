import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startCluster } from './kafka.ts';
import { python } from './python.ts';

export type SecuredCluster = Awaited<ReturnType<typeof startSecuredCluster>>;

type SecuredSpec = Parameters<typeof startCluster>[0] & {
  /** Passwords for PLAIN, by user. */
  users: Record<string, string>;
  /** For ann, with either kind of SCRAM. */
  scramPassword: string;
};

/** A cluster whose `secureAddress` asks for a client certificate and SASL. Only ann may do anything there at first. */
export async function startSecuredCluster({ users, scramPassword, settings, ...spec }: SecuredSpec) {
  const folder = await mkdtemp(join(tmpdir(), 'varve-'));
  await python('import certificates; certificates.write_self_signed(input)', folder);
  const login = (mechanism: string, module: string) => ({
    [`listener.name.secure.${mechanism}.sasl.jaas.config`]: `org.apache.kafka.common.security.${module};`,
  });
  const passwords = Object.entries(users).map(([user, password]) => `user_${user}="${password}"`);
  const cluster = await startCluster({
    ...spec,
    secureProtocol: 'SASL_SSL',
    settings: {
      'ssl.keystore.type': 'PEM',
      'ssl.keystore.location': join(folder, 'both.pem'),
      'ssl.truststore.type': 'PEM',
      'ssl.truststore.location': join(folder, 'cert.pem'),
      'listener.name.secure.ssl.client.auth': 'required',
      'listener.name.secure.sasl.enabled.mechanisms': 'PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER',
      ...login('plain', `plain.PlainLoginModule required ${passwords.join(' ')}`),
      ...login('scram-sha-256', 'scram.ScramLoginModule required'),
      ...login('scram-sha-512', 'scram.ScramLoginModule required'),
      ...login('oauthbearer', 'oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker"'),
      'authorizer.class.name': 'org.apache.kafka.metadata.authorizer.StandardAuthorizer',
      'super.users': 'User:ANONYMOUS;User:ann',
      ...settings,
    },
  });
  const code = `
    from confluent_kafka.admin import AdminClient, ScramCredentialInfo, ScramMechanism, UserScramCredentialUpsertion
    admin = AdminClient({"bootstrap.servers": input["broker"]})
    for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
        change = UserScramCredentialUpsertion("ann", ScramCredentialInfo(mechanism, 4096), input["password"].encode(), b"salt" * 4)
        admin.alter_user_scram_credentials([change])["ann"].result()`;
  await python(code, { broker: cluster.brokers[0].address, password: scramPassword });
  return {
    ...cluster,
    /** For a source's option of that name. */
    ssl: { ca: join(folder, 'cert.pem'), cert: join(folder, 'cert.pem'), key: join(folder, 'key.pem') },
    async stop() {
      await cluster.stop();
      await rm(folder, { recursive: true });
    },
  };
}

/** The broker's validator for tests takes a token with no signature. */
export function tokenFor(user: string, seconds: number) {
  const parts = [{ alg: 'none' }, { sub: user, exp: Date.now() / 1000 + seconds }];
  return `${parts.map((part) => Buffer.from(JSON.stringify(part)).toString('base64url')).join('.')}.`;
}
