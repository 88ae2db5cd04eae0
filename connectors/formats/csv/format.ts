import { defineFormat } from '../../../core/pipeline/format.ts';
import { CsvDecoder } from './decoder.ts';
import { cutCsv } from './files.ts';
import { csvOptions } from './options.ts';

export const csvFormat = defineFormat({
  type: 'csv',
  description: 'Delimited text: the rows of files, or one row in each record.',
  options: csvOptions,
  schemaless: () => true,
  open: async (options) => ({
    files: { cut: (file, from, batchBytes) => cutCsv(options, file, from, batchBytes) },
    decoder: (fields, newFields) => new CsvDecoder(options, fields, newFields),
  }),
});
