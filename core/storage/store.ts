import type { AwsKeys } from '../auth/aws.ts';
import type { AwsSettings } from '../auth/options.ts';

/**
 * Objects by location: an absolute path, or a `file:`, `s3:` or `s3a:` URL.
 *
 * Every method retries passing faults a few times and then throws a `VarveError`. A write that throws may still have
 * landed, or may land later.
 */
export interface ObjectStore {
  /** Undefined when there is no such object. A range that passes the end gives the bytes that exist. */
  read(location: string, range?: ByteRange): Promise<Uint8Array | undefined>;
  stat(location: string): Promise<ObjectInfo | undefined>;
  /** Atomic, and never overwrites. After a lost reply, 'exists' may be this very call's own write. */
  create(location: string, bytes: Uint8Array): Promise<'created' | 'exists'>;
  /** Atomic, and overwrites. */
  put(location: string, bytes: Uint8Array): Promise<void>;
  /** Streams a large object under a name that nobody else uses. Nothing is visible before `finish`. */
  upload(location: string, options?: UploadOptions): Upload;
  /**
   * Copies up to 5 GiB inside one disk or bucket, in one atomic step that fails if the source is gone. `to` must be a
   * name that never holds other bytes.
   */
  copy(from: string, to: string): Promise<'copied' | 'missing'>;
  /** Every object whose location starts with `prefix`, at any depth, spelled as the prefix is. */
  list(prefix: string): AsyncIterable<ObjectInfo>;
  /** Missing objects are no error. */
  delete(locations: readonly string[]): Promise<void>;
  /** Frees what unfinished uploads under `prefix` hold, where `isDead` says so. Returns how many. */
  abortUploads(prefix: string, isDead: (location: string) => boolean): Promise<number>;
}

export interface UploadOptions {
  /** For a local scratch file: only this user may read it, and it need not survive a crash. */
  isPrivate?: boolean;
}

export interface Upload {
  /** Takes ownership of the bytes. Waiting here is the back-pressure. */
  write(bytes: Uint8Array): Promise<void>;
  /** Bytes that are still in memory. They count against the memory budget. */
  readonly heldBytes: number;
  /** Resolves once the object is durable. */
  finish(): Promise<void>;
  /** Never throws. */
  abort(): Promise<void>;
}

export interface ByteRange {
  start: number;
  /** Exclusive. */
  end: number;
}

export interface ObjectInfo {
  location: string;
  sizeBytes: number;
  modifiedMs: number;
}

/** What is left out comes from the usual `AWS_*` variables and files. */
export interface S3Settings extends AwsSettings {
  endpoint?: string;
  path_style?: boolean;
  encryption?: 'sse-s3' | 'sse-kms';
  kms_key_id?: string;
  /** For uploads, which are data files. Metadata is small and short-lived, and would cost more in a colder class. */
  storage_class?: string;
  /** Gets keys for one table from this module's `openVendor`. It is plain data, so that every thread can. */
  vendor?: { moduleUrl: string; table: unknown };
}

/** What a catalog says about reaching a table's files. */
export interface Vended {
  keys: AwsKeys;
  endpoint?: string;
  region?: string;
  pathStyle?: boolean;
}
