import { pipeline, Readable, type Transform } from 'node:stream';
import { crc32, createGunzip, createInflateRaw } from 'node:zlib';
import { messageOf, VarveError } from '../../core/errors.ts';
import type { InputFile } from '../../core/pipeline/file-layout.ts';
import { KiB, MiB } from '../../core/units.ts';
import type { StoredFile } from './stored-file.ts';
import { dataOffsetOf, type ZipMember } from './zip.ts';

const STORED_CHUNK_BYTES = MiB;
const CONTENT_CHUNK_BYTES = 256 * KiB;

/** The content of a gzip file or a zip member. It holds only what lies past the start of the latest read. */
export class UnpackedFile implements InputFile {
  readonly label: string;
  readonly sizeBytes = undefined;
  private readonly unpack: () => AsyncGenerator<Uint8Array, void>;
  private chunks: AsyncGenerator<Uint8Array, void> | undefined;
  private held: Uint8Array[] = [];
  private heldStart = 0;
  private heldEnd = 0;

  /** Without a member, the file is gzip. */
  constructor(label: string, file: StoredFile, member: ZipMember | undefined) {
    this.label = label;
    this.unpack = () =>
      member ? unzip(label, file, member) : inflate(label, storedChunks(file, 0, file.sizeBytes), createGunzip);
  }

  async read(start: number, length: number): Promise<Uint8Array> {
    if (start < this.heldStart) await this.close();
    this.chunks ??= this.unpack();
    // Reading one byte further has the checksum verified before the last record is given out.
    for (this.dropBefore(start); this.heldEnd <= start + length; this.dropBefore(start)) {
      const { value } = await this.chunks.next();
      if (!value) break;
      this.held.push(value);
      this.heldEnd += value.length;
    }
    return Buffer.concat(this.held, Math.min(length, this.heldEnd - this.heldStart));
  }

  async close(): Promise<void> {
    await this.chunks?.return();
    this.chunks = undefined;
    this.held = [];
    this.heldStart = this.heldEnd = 0;
  }

  private dropBefore(start: number): void {
    while (this.held.length > 0 && this.heldStart < start) {
      const count = Math.min(start - this.heldStart, this.held[0].length);
      this.heldStart += count;
      if (count === this.held[0].length) this.held.shift();
      else this.held[0] = this.held[0].subarray(count);
    }
  }
}

async function* storedChunks(file: StoredFile, start: number, length: number): AsyncGenerator<Uint8Array, void> {
  for (let done = 0; done < length; done += STORED_CHUNK_BYTES) {
    yield file.read(start + done, Math.min(STORED_CHUNK_BYTES, length - done));
  }
}

/** Node's zlib, because it checks gzip's checksum and stops inflating while its output waits. */
async function* inflate(
  label: string,
  stored: AsyncIterable<Uint8Array>,
  createInflater: (options: { chunkSize: number }) => Transform,
): AsyncGenerator<Uint8Array, void> {
  try {
    const source = Readable.from(stored, { highWaterMark: 1 });
    // Errors arrive through the last stream.
    yield* pipeline(source, createInflater({ chunkSize: CONTENT_CHUNK_BYTES }), () => {});
  } catch (error) {
    throw error instanceof VarveError ? error : damaged(label, messageOf(error));
  }
}

async function* unzip(label: string, file: StoredFile, member: ZipMember): AsyncGenerator<Uint8Array, void> {
  const stored = storedChunks(file, await dataOffsetOf(file, member), member.storedBytes);
  let crc = 0;
  let sizeBytes = 0;
  for await (const chunk of member.isDeflated ? inflate(label, stored, createInflateRaw) : stored) {
    crc = crc32(chunk, crc);
    sizeBytes += chunk.length;
    if (sizeBytes > member.sizeBytes) break;
    yield chunk;
  }
  if (crc !== member.crc || sizeBytes !== member.sizeBytes) throw damaged(label, 'its size or checksum is wrong');
}

function damaged(label: string, detail: string): VarveError {
  return new VarveError('unreadable', `${label} is damaged or unfinished: ${detail}`, {
    fix: 'copy or download it again',
  });
}
