import { VarveError } from '../../core/errors.ts';

const UNPACK = 'unpack it, or pack it once with gzip or zip';

/** By how their bytes start, read as Latin-1. None is the start of anything that a format reads. */
const OTHER_KINDS = [
  { start: '\xff\xfe', kind: 'UTF-16 text', fix: 'save it as UTF-8' },
  { start: '\xfe\xff', kind: 'UTF-16 text', fix: 'save it as UTF-8' },
  { start: '\x1f\x8b\x08', kind: 'a gzip file inside another archive', fix: UNPACK },
  { start: 'PK\x03\x04', kind: 'a zip file inside another archive', fix: UNPACK },
  { start: '\x28\xb5\x2f\xfd', kind: 'compressed with zstd', fix: UNPACK },
  { start: '\xfd7zXZ\x00', kind: 'compressed with xz', fix: UNPACK },
  { start: '1AY&SY', at: 4, kind: 'compressed with bzip2', fix: UNPACK },
  { start: 'ustar\x00', at: 257, kind: 'a tar archive', fix: UNPACK },
  { start: 'ustar  \x00', at: 257, kind: 'a tar archive', fix: UNPACK },
  { start: 'PAR1\x15', kind: 'a Parquet file', fix: 'set format.type to parquet', format: 'parquet' },
  { start: 'Obj\x01', kind: 'an Avro container', fix: 'set format.type to avro', format: 'avro' },
];

/** Names what a file is, where reading it would give only a heap of bad records. */
export function checkKind(bytes: Uint8Array, label: string, formatType: string): void {
  const text = Buffer.from(bytes).toString('latin1');
  const other = OTHER_KINDS.find(({ start, at, format }) => format !== formatType && text.startsWith(start, at));
  if (other) throw new VarveError('unreadable', `${label} is ${other.kind}`, { fix: other.fix });
}
