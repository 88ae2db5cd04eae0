import type { Readable } from 'node:stream';
import type { CompletedPart, S3, StorageClass } from '@aws-sdk/client-s3';
import { VarveError } from '../errors.ts';
import { formatBytes, MiB } from '../units.ts';
import { ChunkedBody, type S3Connection, type S3Target } from './s3-connection.ts';
import type { Upload } from './store.ts';

/** Every part but the last has this size, as R2 demands. */
const PART_BYTES = 8 * MiB;
const MOST_PARTS = 10_000;
const PARTS_IN_FLIGHT = 2;

/** One PUT for an object that fits in a part, and a multipart upload for others. The caller's bytes are never copied. */
export class S3Upload implements Upload {
  heldBytes = 0;
  readonly #connection: S3Connection;
  readonly #location: string;
  readonly #storage: { StorageClass: StorageClass | undefined };
  readonly #parts: Promise<CompletedPart>[] = [];
  readonly #aborter = new AbortController();
  #chunks: Uint8Array[] = [];
  #chunkBytes = 0;
  #sizeBytes = 0;
  #uploadId: Promise<string | undefined> | undefined;

  constructor(connection: S3Connection, location: string, storageClass?: string) {
    this.#storage = { StorageClass: storageClass as StorageClass | undefined };
    this.#connection = connection;
    this.#location = location;
  }

  async write(bytes: Uint8Array): Promise<void> {
    this.heldBytes += bytes.length;
    this.#sizeBytes += bytes.length;
    for (let start = 0; start < bytes.length;) {
      if (this.#chunkBytes === PART_BYTES) await this.#startPart();
      const chunk = bytes.subarray(start, start + PART_BYTES - this.#chunkBytes);
      this.#chunks.push(chunk);
      this.#chunkBytes += chunk.length;
      start += chunk.length;
    }
  }

  async finish(): Promise<void> {
    if (this.#parts.length === 0) {
      await this.#sendChunks((s3, request, options) => s3.putObject({ ...request, ...this.#storage }, options));
      return;
    }
    await this.#startPart();
    const MultipartUpload = { Parts: await Promise.all(this.#parts) };
    const UploadId = await this.#uploadId;
    await this.#connection.send('write', this.#location, async (s3, target) => {
      try {
        await s3.completeMultipartUpload({ ...target, UploadId, MultipartUpload });
      } catch (error) {
        // After a lost reply the upload is gone and the object is there. Nobody else uses its name.
        const head = await s3.headObject(target).catch(() => undefined);
        if (head?.ContentLength !== this.#sizeBytes) throw error;
      }
    });
    this.#uploadId = undefined;
  }

  async abort(): Promise<void> {
    this.#aborter.abort(new VarveError('unavailable', `the upload of ${this.#location} was aborted`));
    this.#chunks = [];
    await Promise.allSettled(this.#parts);
    this.heldBytes = 0;
    const UploadId = await this.#uploadId?.catch(() => undefined);
    if (UploadId === undefined) return;
    await this.#connection
      .send('abort the upload of', this.#location, (s3, target) => s3.abortMultipartUpload({ ...target, UploadId }))
      .catch(() => {});
  }

  async #startPart(): Promise<void> {
    this.#aborter.signal.throwIfAborted();
    const PartNumber = this.#parts.length + 1;
    if (PartNumber > MOST_PARTS) {
      const limit = formatBytes(MOST_PARTS * PART_BYTES);
      throw new VarveError('config', `${this.#location} is larger than ${limit}`, { fix: 'lower file_size' });
    }
    const UploadId = await (this.#uploadId ??= this.#connection
      .send('write', this.#location, (s3, target) => s3.createMultipartUpload({ ...target, ...this.#storage }))
      .then((started) => started.UploadId));
    if (this.#parts.length >= PARTS_IN_FLIGHT) await this.#parts.at(-PARTS_IN_FLIGHT);
    const part = this.#sendChunks((s3, request, options) =>
      s3.uploadPart({ ...request, UploadId, PartNumber }, options),
    ).then(({ ETag }) => ({ ETag, PartNumber }));
    // A later write or the finish reports its failure.
    part.catch(() => {});
    this.#parts.push(part);
  }

  async #sendChunks<T>(
    send: (s3: S3, request: ChunkRequest, options: { abortSignal: AbortSignal }) => Promise<T>,
  ): Promise<T> {
    const abortSignal = this.#aborter.signal;
    abortSignal.throwIfAborted();
    const chunks = this.#chunks;
    const ContentLength = this.#chunkBytes;
    this.#chunks = [];
    this.#chunkBytes = 0;
    try {
      return await this.#connection.send(
        'write',
        this.#location,
        (s3, target) => send(s3, { ...target, ContentLength, Body: new ChunkedBody(chunks) }, { abortSignal }),
        abortSignal,
      );
    } finally {
      this.heldBytes -= ContentLength;
    }
  }
}

type ChunkRequest = S3Target & { ContentLength: number; Body: Readable };
