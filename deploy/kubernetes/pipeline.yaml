# The pipeline, and who it runs as. Put KAFKA_PASSWORD, AWS keys and the like in a Secret named varve-clicks.
apiVersion: v1
kind: ConfigMap
metadata:
  name: varve-clicks
data:
  pipeline.yaml: |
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
    compaction:
      schedule: off # The CronJob does it.
    limits:
      threads: 2
      memory: 640MiB
---
# Bind your cloud's role to this account, and no keys are needed.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: varve-clicks
automountServiceAccountToken: false
