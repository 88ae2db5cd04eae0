import { z } from 'zod';
import { byteSizeBetween, duration, locationText } from '../../core/config/options.ts';
import { VarveError } from '../../core/errors.ts';
import { isInside, joinLocation, parseLocation, resolveLocation } from '../../core/storage/locations.ts';
import { LOG_FOLDER } from '../../core/table/folder/folder.ts';
import { GiB, KiB } from '../../core/units.ts';
import { icebergOptions, type IcebergOptions } from '../iceberg/options.ts';
import { isTime } from './keys.ts';

/** S3 copies at most 5 GiB in one request. In several, a frozen replica could finish a copy that is long out of date. */
const LARGEST_FILE_BYTES = 4 * GiB;

const shared = z.object(icebergOptions.shape).pick({
  s3: true,
  partition_by: true,
  sort_by: true,
  commit_every: true,
  row_group_size: true,
  row_group_max_rows: true,
  page_size: true,
  compression: true,
  encodings: true,
  bloom_filters: true,
  metadata: true,
  retain: true,
  retain_by: true,
});

export const parquetOptions = z
  .strictObject({
    path: locationText.describe('The folder or URL that readers list.'),
    ...shared.shape,
    file_size: byteSizeBetween(KiB, LARGEST_FILE_BYTES)
      .optional()
      .describe(icebergOptions.shape.file_size.description!),
    success_after: duration
      .optional()
      .describe(
        "Writes `_SUCCESS` in a time partition's folder once all that arrived by this long after its end is there.",
      ),
    rejects_table: locationText
      .optional()
      .describe('The Iceberg table that bad records go to, outside `path`. By default, `path` with `_rejects` added.'),
  })
  .refine(({ retain, retain_by }) => retain !== undefined || retain_by === undefined, {
    message: 'has retain_by but no retain',
    params: { fix: 'add, for example, retain: 90d' },
  })
  .refine(
    ({ success_after, partition_by }) =>
      success_after === undefined || partition_by?.some(({ transform }) => isTime(transform)),
    {
      message: 'has success_after, but no partition by time',
      params: { fix: 'add, for example, partition_by: [hour(ts)]' },
    },
  );

export type ParquetOptions = z.output<typeof parquetOptions>;

/** The options of the table that lies underneath. */
export function tableOptionsOf(options: ParquetOptions, baseFolder: string): IcebergOptions {
  const { path: givenPath, success_after: _successAfter, rejects_table: givenRejects, ...rest } = options;
  const path = resolveLocation(givenPath, baseFolder);
  const place = parseLocation(path);
  const fix = 'give rejects_table a place outside path';
  if (givenRejects === undefined && place.kind === 's3' && place.key === '')
    throw new VarveError('config', 'path is a whole bucket, which leaves no place beside it for rejects', { fix });
  const rejects = resolveLocation(givenRejects ?? `${path}_rejects`, baseFolder);
  if (rejects === path || isInside(rejects, path))
    throw new VarveError('config', 'rejects_table is inside path, where readers would take rejects for rows', { fix });
  return { ...icebergOptions.parse({ table: joinLocation(path, LOG_FOLDER), rejects_table: rejects }), ...rest };
}
