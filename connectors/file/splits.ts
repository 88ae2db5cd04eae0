import type { FileLayout } from '../../core/pipeline/file-layout.ts';
import type { Split } from '../../core/pipeline/source.ts';
import type { ObjectStore } from '../../core/storage/store.ts';
import { MiB } from '../../core/units.ts';
import { gzipStretch, type Stretch } from './offsets.ts';
import { StoredFile } from './stored-file.ts';
import { UnpackedFile } from './unpacked-file.ts';
import { zipMembers, type ZipMember } from './zip.ts';

/** A plain file of lines is shared among lanes in parts. Tables hold the parts' ids, so their size must never change. */
export const PART_BYTES = 64 * MiB;

export interface FileDetails {
  location: string;
  /** Of the stored file, which for a zip member is the archive. */
  fileIdentity: string;
  /** For messages about the content. */
  name: string;
  isPacked: boolean;
  member?: ZipMember;
  stretch?: Stretch;
}

const GZIP_MAGIC = '1f8b08';
const ZIP_MAGICS = ['504b0304', '504b0506'];

export async function splitsOf(
  store: ObjectStore,
  location: string,
  layout: FileLayout,
): Promise<Split<FileDetails>[]> {
  const file = await StoredFile.open(store, location);
  const magic = Buffer.from(await file.read(0, 4)).toString('hex');
  const details = { location, fileIdentity: file.identity, name: location, isPacked: true };
  const whole = { id: location, label: location, identity: file.identity, earliest: 0, end: file.sizeBytes, details };

  if (ZIP_MAGICS.includes(magic)) {
    const splits: Split<FileDetails>[] = [];
    for (const member of await zipMembers(file)) {
      const name = `${location}!/${member.name}`;
      const identity = `${member.sizeBytes}:${member.crc.toString(16)}`;
      const end = (await packedEnd(layout, new UnpackedFile(name, file, member))) ?? member.sizeBytes;
      splits.push({ id: name, label: name, identity, earliest: 0, end, details: { ...details, name, member } });
    }
    return splits;
  }
  if (magic.startsWith(GZIP_MAGIC)) {
    const ownEnd = await packedEnd(layout, new UnpackedFile(location, file, undefined));
    if (ownEnd !== undefined) return [{ ...whole, end: ownEnd }];
    const { stretch, end } = await gzipStretch(file);
    return [{ ...whole, end, details: { ...details, stretch } }];
  }
  const plain = { ...whole, details: { ...details, isPacked: false } };
  return layout.cut ? [{ ...plain, end: (await layout.end?.(file)) ?? file.sizeBytes }] : partsOf(plain);
}

async function packedEnd(layout: FileLayout, file: UnpackedFile): Promise<number | undefined> {
  try {
    return await layout.end?.(file);
  } finally {
    await file.close();
  }
}

/** A part holds the lines that start in it. The first keeps the file's own id, so a file that grows is still noticed. */
function partsOf(whole: Split<FileDetails>): Split<FileDetails>[] {
  if (whole.end <= PART_BYTES) return [whole];
  return Array.from({ length: Math.ceil(whole.end / PART_BYTES) }, (_, index) => ({
    ...whole,
    id: index === 0 ? whole.id : `${whole.id}#part-${index + 1}`,
    label: `${whole.label}, part ${index + 1}`,
    earliest: index * PART_BYTES,
    end: Math.min((index + 1) * PART_BYTES, whole.end),
  }));
}
