groups:
  - name: varve
    rules:
      - alert: VarveStalled
        expr: min by (pipeline) (varve_healthy) == 0
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.pipeline }} has records waiting and makes no progress'
          description: '/healthz names the partition, and the log names the cause.'

      - alert: VarveAbsent
        expr: group by (pipeline) (max_over_time(varve_healthy[6h])) unless group by (pipeline) (varve_healthy)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: 'No replica of {{ $labels.pipeline }} is running'
          description: 'The last log line gives the cause and the fix.'

      - alert: VarveLagging
        expr: max by (pipeline) (varve_lag_seconds) > 900
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: 'Records of {{ $labels.pipeline }} wait over 15 minutes to be stored'
          description: 'If commits still land, add threads or replicas. Keep this limit above commit_every.'

      - alert: VarvePartitionUnreachable
        expr: sum by (pipeline) (varve_splits_unreachable) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.pipeline }} has a partition with no leader that answers'
          description: 'The other partitions flow on, and the watermark waits.'

      - alert: VarveRejectingRecords
        expr: sum by (pipeline) (increase(varve_rejects_committed_total[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.pipeline }} is rejecting records'
          description: 'Look in the rejects table, mend the pipeline, and run `varve replay`.'

      - alert: VarveCommitsContested
        expr: sum by (pipeline) (rate(varve_commit_conflicts_total[15m])) > 3 * sum by (pipeline) (rate(varve_commit_duration_seconds_count[15m]))
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: 'The table of {{ $labels.pipeline }} gets more commits than it can take'
          description: 'Lengthen commit_every, or run fewer and larger replicas.'

      - alert: VarveOverMemoryBudget
        expr: varve_memory_resident_bytes > 1.15 * varve_memory_limit_bytes
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: 'A replica of {{ $labels.pipeline }} is over its memory budget'
          description: 'Raise limits.memory, or lower limits.threads.'

      - alert: VarveCompactionFailing
        expr: sum by (pipeline) (increase(varve_compaction_failures_total[1h])) > 0
        labels: { severity: warning }
        annotations:
          summary: 'Merges of {{ $labels.pipeline }} are failing'
          description: 'The log names the cause. `varve compact FILE --dry-run` shows what is left.'

      - alert: VarveCompactionBehind
        expr: min by (pipeline, table) (min_over_time(varve_compaction_debt_bytes[1h])) > 0
        for: 6h
        labels: { severity: warning }
        annotations:
          summary: 'Compaction of {{ $labels.table }} has not finished a round for hours'
          description: 'Give it more time, threads or shards.'
