import { baseName } from '../../storage/locations.ts';

/** `topic+partition+startOffset.snappy.parquet`, with any of the usual delimiters. */
const NAME = /^([\w.-]+)([+_#-])(\d+)\2(\d+)(\.\w+)?\.parquet$/;

/** Where a file of Confluent's S3 sink starts in Kafka. Undefined for a name of any other form. */
export function parseConnectorName(location: string): { splitId: string; start: number } | undefined {
  const match = NAME.exec(baseName(location));
  return match ? { splitId: `${match[1]}/${Number(match[3])}`, start: Number(match[4]) } : undefined;
}

/** Whether the file holds records that the pipeline reads itself, given the offsets at which it takes over. */
export function isPastTakeOver(location: string, offsets: ReadonlyMap<string, number>): boolean {
  const name = parseConnectorName(location);
  if (!name) return false;
  if (offsets.has(name.splitId)) return name.start >= offsets.get(name.splitId)!;
  // A partition that was added since is read from its beginning.
  const topic = name.splitId.replace(/\d+$/, '');
  return offsets.keys().some((splitId) => splitId.startsWith(topic));
}
