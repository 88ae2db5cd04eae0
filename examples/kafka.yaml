# JSON from Kafka into a partitioned, sorted table. data/clicks.jsonl has records that fit.
name: clicks
source:
  type: kafka
  brokers: ['${KAFKA_BROKER:-localhost:9092}']
  topics: ['${KAFKA_TOPIC:-clicks}']
format:
  type: json
schema:
  ts: timestamp(ms)
  user_id: long
  page: string
  price: decimal(12, 2)
  geo: { country: string, lat: double }
  tags: [string]
  labels: map<string, string>
processors:
  - { type: filter, where: user_id is not null }
sink:
  type: iceberg
  table: ${LAKE:-lake}/clicks # LAKE may be a URL, such as s3://lake
  partition_by: [day(ts)]
  sort_by: [ts]
  commit_every: 60s
compaction:
  schedule: '*/15 * * * *'
