# The least that a pipeline needs. The columns are inferred: varve run examples/files.yaml
name: clicks-from-files
source:
  paths: [data/*.jsonl]
sink:
  table: ${LAKE:-lake}/clicks-from-files
