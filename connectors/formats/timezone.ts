import { z } from 'zod';
import { isTimeZone } from '../../core/columns/parse/zone.ts';

export const timezoneOption = z
  .string()
  .refine(isTimeZone, {
    message: 'is not a time zone',
    params: { fix: 'give a name such as Asia/Seoul, or an offset such as "+09:00"' },
  })
  .optional()
  .describe('The zone of timestamps that are text and name none, such as `Asia/Seoul`. Without it, they are UTC.');
