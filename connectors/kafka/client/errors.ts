import { type ErrorKind, messageOf, VarveError } from '../../../core/errors.ts';
import { protocolErrorsCodesById } from './library.ts';

/** Refusals that no retry mends. Any other error code is taken to pass, as most do. */
const LASTING: Record<string, [ErrorKind, fix: string]> = {
  TOPIC_AUTHORIZATION_FAILED: ['denied', 'allow this user Describe and Read on the topic'],
  GROUP_AUTHORIZATION_FAILED: ['denied', 'allow this user Read on the group, or set group_id to one that it may use'],
  CLUSTER_AUTHORIZATION_FAILED: ['denied', "check this user's access rules on the cluster"],
  INCONSISTENT_GROUP_PROTOCOL: ['config', 'other consumers use this group: stop them, or set another group_id'],
  INVALID_SESSION_TIMEOUT: ['config', "keep session_timeout within the brokers' group.min and max.session.timeout.ms"],
  INVALID_GROUP_ID: ['config', 'set another group_id'],
  INVALID_TOPIC_EXCEPTION: ['config', "correct the topic's name"],
  GROUP_MAX_SIZE_REACHED: ['config', "run fewer replicas, or raise the brokers' group.max.size"],
  OFFSET_OUT_OF_RANGE: ['position', 'see where the pipeline stands with `varve position FILE show`'],
  CORRUPT_MESSAGE: ['unreadable', "check the broker's log and disk"],
};

const SIGN_IN_REFUSALS = [
  'SASL_AUTHENTICATION_FAILED',
  'UNSUPPORTED_SASL_MECHANISM',
  'ILLEGAL_SASL_STATE',
  'PLT_KFK_AUTHENTICATION',
  'KafkaJSSASLAuthenticationError',
];

/** Node's codes for a certificate that this side or the broker will not accept, and for a broker without TLS. */
const TLS_REFUSAL = /CERT|UNABLE_TO_VERIFY|UNKNOWN_CA|HANDSHAKE_FAILURE|WRONG_VERSION_NUMBER/;

/** A broker's error code. `subject` says what it is about: "topic clicks". */
export class BrokerError extends VarveError {
  /** Such as "NOT_COORDINATOR". */
  readonly id: string;

  constructor(code: number, subject: string) {
    const id = errorId(code);
    const [kind, fix] = LASTING[id] ?? ['unavailable'];
    super(kind, `${subject}: Kafka answered ${id}`, { fix });
    this.id = id;
  }
}

export function errorId(code: number): string {
  return protocolErrorsCodesById[code] ?? `error ${code}`;
}

export function checkCode(code: number, subject: string): void {
  if (code !== 0) throw new BrokerError(code, subject);
}

/** Sorts a failure to reach a broker, or to get a reply. */
export function connectionError(error: unknown, broker: string): VarveError {
  if (error instanceof VarveError) return error;
  // Only the first cause counts: a connection that breaks while signing in says nothing about the credentials.
  const root = rootCause(error);
  const reason = messageOf(root);
  const marks = [root.name, root.code, root.type, root.apiId].map(String);
  if (marks.some((mark) => SIGN_IN_REFUSALS.includes(mark))) {
    return new VarveError('denied', `Kafka at ${broker} refused the credentials: ${reason}`, {
      fix: 'check the mechanism and credentials under sasl, and that this listener uses SASL',
    });
  }
  if (marks.some((mark) => TLS_REFUSAL.test(mark))) {
    return new VarveError('denied', `no trusted TLS connection to Kafka at ${broker}: ${reason}`, {
      fix: "check ssl.ca against the broker's certificate, and give ssl.cert and ssl.key if it asks for them",
    });
  }
  return new VarveError('unavailable', `no answer from Kafka at ${broker}: ${reason}`, {
    fix: "check the address, and that ssl and sasl match the broker's listener",
    cause: error,
  });
}

type Marked = Error & { code?: unknown; type?: unknown; apiId?: unknown; errors?: unknown[] };

function rootCause(error: unknown): Marked {
  if (!(error instanceof Error)) return new Error(String(error));
  const inner = error.cause ?? (error as Marked).errors?.[0];
  return inner === undefined ? error : rootCause(inner);
}
