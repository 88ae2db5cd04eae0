name: clicks
source:
  type: kafka
  brokers: kafka:9092
  topics: [clicks]
schema:
  ts: timestamp(ms)
sink:
  table: s3://lake/clicks
  partition_by: [day(ts)]
  sort_by: [ts]
  commit_every: 10s
