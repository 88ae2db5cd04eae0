import type { IncomingMessage } from 'node:http';
import type { StorageClass } from '@aws-sdk/client-s3';
import { IDLE_TIMEOUT_MS, statusOf } from '../auth/aws.ts';
import { VarveError } from '../errors.ts';
import type { Runtime } from '../runtime.ts';
import { S3Connection } from './s3-connection.ts';
import { RangeRequests, type Download } from './s3-ranges.ts';
import { S3Upload } from './s3-upload.ts';
import type { ByteRange, ObjectInfo, ObjectStore, S3Settings } from './store.ts';

const NOT_FOUND = 404;
const PRECONDITION_FAILED = 412;
const RANGE_NOT_SATISFIABLE = 416;
const KEYS_PER_DELETE = 1000;
const BUCKET_URL = /^[^/]+\/\/[^/]+/;

export function s3Store(runtime: Runtime, settings: S3Settings): ObjectStore {
  const connection = new S3Connection(runtime, settings);
  const ranges = new RangeRequests(runtime);
  return {
    read: (location, range) => read(connection, ranges, location, range),
    stat: (location) => stat(connection, location),
    create: (location, Body) =>
      connection.send('write', location, (s3, target) =>
        s3.putObject({ ...target, Body, IfNoneMatch: '*' }).then(
          () => 'created' as const,
          (error: unknown) => (statusOf(error) === PRECONDITION_FAILED ? ('exists' as const) : Promise.reject(error)),
        ),
      ),
    async put(location, Body) {
      await connection.send('write', location, (s3, target) => s3.putObject({ ...target, Body }));
    },
    upload: (location) => new S3Upload(connection, location, settings.storage_class),
    copy: (from, to) => copy(connection, from, to, settings),
    list: (prefix) => list(connection, prefix),
    async delete(locations) {
      for (const [bucketUrl, group] of Map.groupBy(locations, bucketUrlOf)) {
        for (let start = 0; start < group.length; start += KEYS_PER_DELETE) {
          await deleteBatch(connection, bucketUrl, group.slice(start, start + KEYS_PER_DELETE));
        }
      }
    },
    abortUploads: (prefix, isDead) => abortUploads(connection, prefix, isDead),
  };
}

async function read(
  connection: S3Connection,
  ranges: RangeRequests,
  location: string,
  range?: ByteRange,
): Promise<Uint8Array | undefined> {
  // HTTP cannot spell an empty range, and a server answers a malformed one with the whole object.
  if (range && range.end <= range.start) return (await stat(connection, location)) && new Uint8Array();
  return connection.send('read', location, async (s3, target) => {
    try {
      return await readBody(await (range ? ranges.get(s3, target, range) : s3.getObject(target)));
    } catch (error) {
      return statusOf(error) === RANGE_NOT_SATISFIABLE ? new Uint8Array() : undefinedIfMissing(error);
    }
  });
}

/** Copies each chunk once, into a buffer of the final size. */
async function readBody({ Body, ContentLength }: Download): Promise<Uint8Array> {
  const body = Body as IncomingMessage;
  body.setTimeout(IDLE_TIMEOUT_MS, () => body.destroy(new Error('the download stalled')));
  if (ContentLength === undefined) return Buffer.concat(await body.toArray());
  const bytes = Buffer.allocUnsafeSlow(ContentLength);
  let filled = 0;
  for await (const chunk of body) filled += (chunk as Buffer).copy(bytes, filled);
  if (filled < ContentLength) throw new Error('the download was cut short');
  return bytes;
}

async function stat(connection: S3Connection, location: string): Promise<ObjectInfo | undefined> {
  const head = await connection.send('read', location, async (s3, target) =>
    target.Key === '' ? undefined : s3.headObject(target).catch(undefinedIfMissing),
  );
  return head && { location, sizeBytes: head.ContentLength ?? 0, modifiedMs: Number(head.LastModified) };
}

/** A copy inherits neither encryption nor storage class. The connection asks for the first, and this for the second. */
async function copy(
  connection: S3Connection,
  from: string,
  to: string,
  settings: S3Settings,
): Promise<'copied' | 'missing'> {
  const CopySource = from.split('/').slice(2).map(encodeURIComponent).join('/');
  const request = { CopySource, StorageClass: settings.storage_class as StorageClass | undefined };
  const copied = await connection.send('write', to, (s3, target) =>
    s3.copyObject({ ...target, ...request }).catch(undefinedIfMissing),
  );
  return copied ? 'copied' : 'missing';
}

async function* list(connection: S3Connection, prefix: string): AsyncGenerator<ObjectInfo> {
  const bucketUrl = bucketUrlOf(prefix);
  let ContinuationToken: string | undefined;
  do {
    const page = await connection.send('list', prefix, (s3, { Bucket, Key }) =>
      s3.listObjectsV2({ Bucket, Prefix: Key, ContinuationToken }),
    );
    for (const { Key, Size = 0, LastModified } of page.Contents ?? []) {
      yield { location: `${bucketUrl}/${Key}`, sizeBytes: Size, modifiedMs: Number(LastModified) };
    }
    ContinuationToken = page.NextContinuationToken;
  } while (ContinuationToken);
}

function deleteBatch(connection: S3Connection, bucketUrl: string, locations: string[]): Promise<void> {
  const Objects = locations.map((location) => ({ Key: location.slice(bucketUrl.length + 1) }));
  return connection.send('delete', locations[0], async (s3, { Bucket }) => {
    const { Errors = [] } = await s3.deleteObjects({ Bucket, Delete: { Objects, Quiet: true } });
    const failure = Errors.find(({ Code }) => Code !== 'NoSuchKey');
    if (!failure) return;
    const message = `cannot delete ${bucketUrl}/${failure.Key}: ${failure.Message} (${failure.Code})`;
    throw failure.Code === 'AccessDenied'
      ? new VarveError('denied', message, { fix: 'allow s3:DeleteObject under the table' })
      : new VarveError('unavailable', message);
  });
}

async function abortUploads(
  connection: S3Connection,
  prefix: string,
  isDead: (location: string) => boolean,
): Promise<number> {
  let aborted = 0;
  let markers: { KeyMarker?: string; UploadIdMarker?: string } | undefined = {};
  while (markers) {
    const from: object = markers;
    const page = await connection.send('list uploads under', prefix, (s3, { Bucket, Key }) =>
      s3.listMultipartUploads({ Bucket, Prefix: Key, ...from }),
    );
    for (const { Key, UploadId } of page.Uploads ?? []) {
      const location = `${bucketUrlOf(prefix)}/${Key}`;
      if (!isDead(location)) continue;
      await connection.send('abort the upload of', location, (s3, target) =>
        s3.abortMultipartUpload({ ...target, UploadId }).catch(undefinedIfMissing),
      );
      aborted++;
    }
    markers = page.IsTruncated ? { KeyMarker: page.NextKeyMarker, UploadIdMarker: page.NextUploadIdMarker } : undefined;
  }
  return aborted;
}

function bucketUrlOf(location: string): string {
  return BUCKET_URL.exec(location)![0];
}

function undefinedIfMissing(error: unknown): undefined {
  if (statusOf(error) !== NOT_FOUND || (error as Error).name === 'NoSuchBucket') throw error;
}
