import { MiB } from '../units.ts';
import { bloomColumnsIn, bloomProperties } from './bloom-columns.ts';
import type { FileSettings } from './layout.ts';
import { numberProperty, type Properties } from './properties.ts';

export const DEFAULT_FILE_SETTINGS: FileSettings = {
  fileBytes: 256 * MiB,
  rowGroupBytes: 16 * MiB,
  rowGroupMaxRows: 1_048_576,
  pageBytes: MiB,
  compression: 'zstd',
  encodings: 'compatible',
  metadata: {},
};

const NUMBER_KEYS = [
  ['fileBytes', 'write.target-file-size-bytes'],
  ['rowGroupBytes', 'write.parquet.row-group-size-bytes'],
  ['rowGroupMaxRows', 'write.parquet.row-group-limit'],
  ['pageBytes', 'write.parquet.page-size-bytes'],
] as const;
const CODEC_KEY = 'write.parquet.compression-codec';
/** Iceberg has no property for these two that other writers would safely ignore. */
const ENCODINGS_KEY = 'varve.parquet.encodings';
const METADATA_PREFIX = 'varve.parquet.metadata.';

/** Java's "lz4" is a framing that few others read, so ours is spelled "lz4_raw". */
const CODEC_NAMES = { zstd: 'zstd', snappy: 'snappy', gzip: 'gzip', lz4: 'lz4_raw', none: 'uncompressed' } as const;

/** Each setting from `given`, or else from the table, or else the default. */
export function fileSettingsOf(properties: Properties, given: Partial<FileSettings> = {}): FileSettings {
  const metadata = Object.entries(properties)
    .filter(([key]) => key.startsWith(METADATA_PREFIX))
    .map(([key, value]) => [key.slice(METADATA_PREFIX.length), value]);
  const settings: FileSettings = {
    ...DEFAULT_FILE_SETTINGS,
    compression: given.compression ?? codecOf(properties[CODEC_KEY]) ?? DEFAULT_FILE_SETTINGS.compression,
    encodings: given.encodings ?? (properties[ENCODINGS_KEY] === 'modern' ? 'modern' : 'compatible'),
    metadata: given.metadata ?? Object.fromEntries(metadata),
  };
  const bloomFilters = given.bloomFilters ?? bloomColumnsIn(properties);
  if (bloomFilters.length > 0) settings.bloomFilters = bloomFilters;
  for (const [name, key] of NUMBER_KEYS) {
    settings[name] = given[name] ?? (numberProperty(properties, key) || settings[name]);
  }
  return settings;
}

/** The table properties for the settings that are given, to be set over the `current` ones. */
export function fileSettingsToProperties(
  settings: Partial<FileSettings>,
  current: Properties = {},
): Record<string, string> {
  const properties = { ...(settings.bloomFilters && bloomProperties(settings.bloomFilters, current)) };
  for (const [name, key] of NUMBER_KEYS) if (settings[name] !== undefined) properties[key] = String(settings[name]);
  if (settings.compression) properties[CODEC_KEY] = CODEC_NAMES[settings.compression];
  if (settings.encodings) properties[ENCODINGS_KEY] = settings.encodings;
  for (const [key, value] of Object.entries(settings.metadata ?? {})) properties[METADATA_PREFIX + key] = value;
  return properties;
}

/** Undefined for a codec that varve does not write. A table may mix codecs, so the default serves then. */
function codecOf(text: string | undefined): FileSettings['compression'] | undefined {
  const name = text?.trim().toLowerCase();
  const codecs = Object.keys(CODEC_NAMES) as FileSettings['compression'][];
  return codecs.find((codec) => codec === name || CODEC_NAMES[codec] === name);
}
