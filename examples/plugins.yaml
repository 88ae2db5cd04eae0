# One plugin of each kind, and no built-in component: varve run examples/plugins.yaml
name: requests
plugins:
  - ./plugins/inline-source.ts
  - ./plugins/query-format.ts
  - ./plugins/speed-processor.ts
  - ./plugins/jsonl-sink.ts
source:
  type: inline
  splits:
    web: ['page=/home&ms=12', 'page=/health&ms=1']
    api: ['page=/search&ms=840']
format: query
schema:
  page: string
  ms: int
processors:
  - { type: speed, slow_ms: 250 }
sink:
  type: jsonl
  folder: ${LAKE:-lake}/requests
