import { hash } from 'node:crypto';
import type { DataType, Field } from '../../columns/types.ts';
import type { Scalar } from '../../columns/values.ts';
import type { PartitionValues, TableLayout, Transform } from '../layout.ts';
import { formatPartitionValue } from '../partitioning.ts';
import { findSource } from '../sort-keys.ts';

const HIVE_NULL = '__HIVE_DEFAULT_PARTITION__';

/** What Hive and Spark escape, on any system. */
// oxlint-disable-next-line no-control-regex
const ESCAPED = /[\u0000-\u001F\u007F"#%'*/:=?\\{[\]^ <>|]/g;
/** Text that some reader would take for null, unless a letter of it is escaped. */
const LOOKS_NULL = new RegExp(`^(null|${HIVE_NULL})$`, 'i');
/** Disks take 255 bytes for a name. */
const LONGEST_NAME_BYTES = 255;
const DIGEST_LENGTH = 16;

/** Such as `day=2026-01-01/hour=07/shop=a%2Fb`. No value can name another folder than its own. */
export function hivePath({ spec, fields, folder }: TableLayout, partition: PartitionValues): string {
  const names = spec.fields.flatMap(({ sourceId, transform }, index) => {
    const value = partition[index];
    const texts = value === null ? [] : textsOf(value, transform, findSource(fields, sourceId).field.type);
    return folder!.keys[index].map((key, level) => folderName(key, texts[level]));
  });
  return names.join('/');
}

/** The columns that folder names hold. As in Hive, files leave them out: some readers fail on finding one twice. */
export function columnsInNames({ spec, fields, folder }: TableLayout): { field: Field; index: number }[] {
  if (!folder) return [];
  return spec.fields.flatMap(({ sourceId, transform }, index) => {
    const field = fields.find(({ id, name }) => id === sourceId && name === folder.keys[index][0]);
    return field && transform.kind === 'identity' ? [{ field, index }] : [];
  });
}

/** The key and the value of a folder such as `shop=a%2Fb`, or undefined for any other name. */
export function parseFolderName(name: string): [key: string, value: string | null] | undefined {
  const [, key, value] = /^([^=]+)=(.*)$/s.exec(name) ?? [];
  return key === undefined ? undefined : [unescape(key), value === HIVE_NULL ? null : unescape(value)];
}

/** Readers would guess the type of `2026-01` or `2026-01-01-07` each in their own way, so those take two folders. */
function textsOf(value: Scalar, transform: Transform, type: DataType): string[] {
  const text = formatPartitionValue(value, transform, type);
  return transform.kind === 'month' || transform.kind === 'hour' ? [text.slice(0, -3), text.slice(-2)] : [text];
}

/** Spark cannot read `key=`, and itself writes empty text as null. */
function folderName(key: string, text: string | undefined): string {
  if (!text) return `${key}=${HIVE_NULL}`;
  const whole = `${key}=${escape(text)}`;
  if (Buffer.byteLength(whole) <= LONGEST_NAME_BYTES) return whole;
  const ending = `~${hash('sha256', text).slice(0, DIGEST_LENGTH)}`;
  let name = `${key}=`;
  for (const character of text) {
    const longer = name + escape(character);
    if (Buffer.byteLength(longer + ending) > LONGEST_NAME_BYTES) break;
    name = longer;
  }
  return name + ending;
}

function escape(text: string): string {
  const inHex = (character: string): string => `%${Buffer.from(character).toString('hex').toUpperCase()}`;
  return text.replace(LOOKS_NULL.test(text) ? /^./ : ESCAPED, inHex);
}

/** Hive escapes only ASCII, and others escape UTF-8. A percent sign that starts neither is itself. */
function unescape(text: string): string {
  return text.replaceAll(/(%[0-9a-f]{2})+/gi, (run) => Buffer.from(run.replaceAll('%', ''), 'hex').toString());
}
