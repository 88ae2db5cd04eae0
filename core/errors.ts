/** Errors are sorted by what the caller does next. Nothing branches on a message. */
export type ErrorKind =
  /** A service did not answer, or said to come back later. Retry. */
  | 'unavailable'
  /** Another writer got there first. Drop the work and start again from the table. */
  | 'fenced'
  /** The pipeline file or the command line is wrong. Exit code 2. */
  | 'config'
  /** The stored position no longer fits the source or the table. A person must decide. */
  | 'position'
  /** A record cannot be stored, and the pipeline may not set it aside. */
  | 'badRecord'
  /** A service or the operating system refused: credentials, permissions, a full disk. */
  | 'denied'
  /** Stored or fetched bytes are damaged, past a stated limit, or of a kind that varve does not read. */
  | 'unreadable'
  /** A fault in varve or in a plugin. */
  | 'internal';

export class VarveError extends Error {
  override readonly name = 'VarveError';
  readonly kind: ErrorKind;
  /** What the operator can do about it. */
  readonly fix: string | undefined;

  constructor(kind: ErrorKind, message: string, options: { fix?: string; cause?: unknown } = {}) {
    super(message, { cause: options.cause });
    this.kind = kind;
    this.fix = options.fix;
  }
}

/** A setting names a column that is not there. Until records have been sampled, it may still be inferred. */
export class MissingColumnError extends VarveError {
  readonly column: string;

  constructor(column: string, message: string, fix: string) {
    super('config', message, { fix });
    this.column = column;
  }
}

export function kindOf(error: unknown): ErrorKind {
  return error instanceof VarveError ? error.kind : 'internal';
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** An error in a form that can cross to another thread. */
export interface ErrorData {
  kind: ErrorKind;
  message: string;
  fix?: string;
  stack?: string;
}

export function errorToData(error: unknown): ErrorData {
  return {
    kind: kindOf(error),
    message: messageOf(error),
    fix: error instanceof VarveError ? error.fix : undefined,
    stack: error instanceof Error ? error.stack : undefined,
  };
}

export function errorFromData({ kind, message, fix, stack }: ErrorData): VarveError {
  return Object.assign(new VarveError(kind, message, { fix }), { stack });
}
