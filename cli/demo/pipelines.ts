import { KiB } from '../../core/units.ts';

const SCHEMA = `schema:
  ts: timestamp(ms)
  host: string
  cpu: double
  memory: double
  requests: long`;

/** About a dozen files, whatever the number of rows. */
const FILE_BYTES_PER_ROW = 0.75;

export function demoPipelineText({ source, table, rows }: { source: string; table: string; rows: number }): string {
  return `# The demo writes this file again each time. Copy it before you change it.
name: demo
source: ${source}
${SCHEMA}
sink:
  table: ${table}
  sort_by: [ts]
  file_size: ${Math.ceil((rows * FILE_BYTES_PER_ROW) / KiB)}KiB # Tiny, so that there are files to draw. The default is 256MiB.
`;
}

export function kafkaPipelineText(): string {
  return `name: metrics
source:
  type: kafka
  brokers: ["\${KAFKA_BROKER:-localhost:9092}"]
  topics: [metrics]
# Describe your own records here, or let \`varve init\` draft a file from your topic.
${SCHEMA}
sink:
  table: ./from-kafka # Or s3://bucket/metrics
  partition_by: [day(ts)]
  sort_by: [ts]
`;
}
