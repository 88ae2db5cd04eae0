import { extname } from 'node:path';
import { lazyEntry, type ComponentEntry } from './core/config/registry.ts';
import type { ComponentKind } from './core/pipeline/component.ts';

/** Each built-in component's module, by kind and type. */
const MODULES: Record<ComponentKind, Record<string, string>> = {
  source: {
    kafka: 'connectors/kafka/source',
    kafkajs: 'connectors/kafkajs/source',
    file: 'connectors/file/source',
  },
  format: {
    json: 'connectors/formats/json/format',
    avro: 'connectors/formats/avro/format',
    protobuf: 'connectors/formats/protobuf/format',
    csv: 'connectors/formats/csv/format',
    parquet: 'connectors/formats/parquet/format',
    raw: 'connectors/formats/raw/format',
  },
  processor: {
    filter: 'connectors/processors/filter',
    derive: 'connectors/processors/derive',
    select: 'connectors/processors/select',
    rename: 'connectors/processors/rename',
    flatten: 'connectors/processors/flatten',
    explode: 'connectors/processors/explode',
    mask: 'connectors/processors/mask',
    lookup: 'connectors/processors/lookup',
  },
  sink: { iceberg: 'sinks/iceberg/sink', parquet: 'sinks/parquet/sink' },
  compaction: { sort: 'connectors/compaction/compaction' },
};

/** None is imported before a pipeline names it, so a file pipeline never loads Kafka. */
export const builtInComponents: readonly ComponentEntry[] = Object.entries(MODULES).flatMap(([kind, modules]) =>
  Object.entries(modules).map(([type, path]) =>
    lazyEntry(kind as ComponentKind, type, new URL(path + extname(import.meta.url), import.meta.url).href),
  ),
);
