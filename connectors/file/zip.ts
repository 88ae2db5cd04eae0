import { isUtf8 } from 'node:buffer';
import { VarveError } from '../../core/errors.ts';
import { MiB } from '../../core/units.ts';
import type { StoredFile } from './stored-file.ts';

// Zip libraries want the whole archive, or read it from the front and so cannot list it cheaply on S3.

export interface ZipMember {
  name: string;
  isDeflated: boolean;
  crc: number;
  sizeBytes: number;
  storedBytes: number;
  headerOffset: number;
}

const END_SIGNATURE = Buffer.from('PK\x05\x06');
const ZIP64_LOCATOR_SIGNATURE = 0x07064b50;
const ENTRY_SIGNATURE = 0x02014b50;
const END_BYTES = 22;
const ZIP64_LOCATOR_BYTES = 20;
const ZIP64_END_BYTES = 56;
const ENTRY_BYTES = 46;
const LOCAL_HEADER_BYTES = 30;
const MAX_COMMENT_BYTES = 0xffff;
const MAX_DIRECTORY_BYTES = 64 * MiB;
const ZIP64_EXTRA_ID = 1;
const SEE_ZIP64 = 0xffffffff;
const ENCRYPTED_FLAG = 1;
const STORED = 0;
const DEFLATED = 8;
/** Folders, and what macOS adds to an archive. */
const NOT_DATA = /[\\/]$|(^|\/)(__MACOSX\/|\.[^/]*$)/;

/** The files in an archive, from its central directory. */
export async function zipMembers(file: StoredFile): Promise<ZipMember[]> {
  try {
    const directory = await readDirectory(file);
    const members: ZipMember[] = [];
    for (let at = 0; at < directory.length;) at = readEntry(file, directory, at, members);
    const names = new Set(members.map(({ name }) => name));
    if (names.has('[Content_Types].xml')) throw refusal(file, 'is an Excel or Office document', 'save it as CSV');
    if (names.size < members.length) throw refusal(file, 'holds two files of the same name');
    if (members.length === 0) throw refusal(file, 'holds no file', 'leave it out of source.paths');
    return members;
  } catch (error) {
    // Buffer's methods throw this for an offset that points outside.
    throw error instanceof RangeError ? damaged(file) : error;
  }
}

/** Where a member's stored bytes begin. */
export async function dataOffsetOf(file: StoredFile, { headerOffset }: ZipMember): Promise<number> {
  const header = await readBuffer(file, headerOffset, LOCAL_HEADER_BYTES);
  return headerOffset + LOCAL_HEADER_BYTES + header.readUInt16LE(26) + header.readUInt16LE(28);
}

async function readDirectory(file: StoredFile): Promise<Buffer> {
  const tailBytes = Math.min(file.sizeBytes, ZIP64_LOCATOR_BYTES + END_BYTES + MAX_COMMENT_BYTES);
  const tail = await readBuffer(file, file.sizeBytes - tailBytes, tailBytes);
  const end = tail.lastIndexOf(END_SIGNATURE, -END_BYTES);
  if (end < 0) throw damaged(file);
  let length = tail.readUInt32LE(end + 12);
  let offset = tail.readUInt32LE(end + 16);
  const locator = end - ZIP64_LOCATOR_BYTES;
  if (locator >= 0 && tail.readUInt32LE(locator) === ZIP64_LOCATOR_SIGNATURE) {
    const zip64End = await readBuffer(file, Number(tail.readBigUInt64LE(locator + 8)), ZIP64_END_BYTES);
    length = Number(zip64End.readBigUInt64LE(40));
    offset = Number(zip64End.readBigUInt64LE(48));
  }
  if (length > MAX_DIRECTORY_BYTES) throw refusal(file, 'lists more files than fit in 64 MiB');
  return readBuffer(file, offset, length);
}

/** Adds the entry to `members` if it holds data, and returns where the next one starts. */
function readEntry(file: StoredFile, directory: Buffer, at: number, members: ZipMember[]): number {
  if (directory.readUInt32LE(at) !== ENTRY_SIGNATURE) throw damaged(file);
  const nameEnd = at + ENTRY_BYTES + directory.readUInt16LE(at + 28);
  const extraEnd = nameEnd + directory.readUInt16LE(at + 30);
  const next = extraEnd + directory.readUInt16LE(at + 32);
  const nameBytes = directory.subarray(at + ENTRY_BYTES, nameEnd);
  // Windows writes names in its local code page. Any reading will do that keeps different names apart.
  const name = nameBytes.toString(isUtf8(nameBytes) ? 'utf8' : 'latin1');
  if (NOT_DATA.test(name)) return next;

  const method = directory.readUInt16LE(at + 10);
  if (directory.readUInt16LE(at + 8) & ENCRYPTED_FLAG) throw refusal(file, 'is encrypted');
  if (method !== STORED && method !== DEFLATED) throw refusal(file, `uses compression method ${method}, not deflate`);
  const wide = zip64Extra(directory.subarray(nameEnd, extraEnd));
  let wideIndex = 0;
  const [sizeBytes, storedBytes, headerOffset] = [24, 20, 42]
    .map((offset) => directory.readUInt32LE(at + offset))
    .map((value) => (value === SEE_ZIP64 ? Number(wide.readBigUInt64LE(8 * wideIndex++)) : value));
  if (headerOffset + storedBytes > file.sizeBytes || !Number.isSafeInteger(sizeBytes)) throw damaged(file);
  const crc = directory.readUInt32LE(at + 16);
  members.push({ name, isDeflated: method === DEFLATED, crc, sizeBytes, storedBytes, headerOffset });
  return next;
}

function zip64Extra(extra: Buffer): Buffer {
  let at = 0;
  while (at + 4 <= extra.length && extra.readUInt16LE(at) !== ZIP64_EXTRA_ID) at += 4 + extra.readUInt16LE(at + 2);
  return extra.subarray(at + 4);
}

async function readBuffer(file: StoredFile, start: number, length: number): Promise<Buffer> {
  const bytes = await file.read(start, length);
  if (bytes.length < length) throw damaged(file);
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}

function damaged(file: StoredFile): VarveError {
  return refusal(file, 'is a damaged or unfinished zip archive', 'copy or download it again');
}

function refusal(file: StoredFile, problem: string, fix = 'unpack it, and give varve its files'): VarveError {
  return new VarveError('unreadable', `${file.label} ${problem}`, { fix });
}
