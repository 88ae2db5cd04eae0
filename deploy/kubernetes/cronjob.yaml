apiVersion: batch/v1
kind: CronJob
metadata:
  name: varve-clicks-compact
spec:
  schedule: '*/15 * * * *'
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      # One pod for each shard of the table's partitions. Change `completions` and SHARDS together.
      completionMode: Indexed
      completions: 3
      parallelism: 3
      backoffLimitPerIndex: 1
      activeDeadlineSeconds: 3600
      template:
        metadata:
          labels:
            { app.kubernetes.io/name: varve, app.kubernetes.io/instance: clicks, app.kubernetes.io/component: compact }
        spec:
          restartPolicy: Never
          serviceAccountName: varve-clicks
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            seccompProfile: { type: RuntimeDefault }
          containers:
            - name: varve
              image: registry.example.com/varve:0.1.0
              # Kubernetes counts from 0, and shards from 1.
              command:
                - sh
                - -c
                - exec varve compact /etc/varve/pipeline.yaml --max-time 12m --shard "$((JOB_COMPLETION_INDEX + 1))/$SHARDS"
              env:
                - { name: SHARDS, value: '3' }
                # A job ends too soon to be scraped, so its metrics go by OTLP:
                # - { name: OTEL_EXPORTER_OTLP_ENDPOINT, value: 'http://collector:4318' }
              envFrom:
                - secretRef: { name: varve-clicks, optional: true }
              resources:
                requests: { cpu: '2', memory: 800Mi }
                limits: { memory: 800Mi }
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: { drop: [ALL] }
              volumeMounts:
                - { name: pipeline, mountPath: /etc/varve, readOnly: true }
                - { name: spill, mountPath: /tmp }
          volumes:
            - name: pipeline
              configMap: { name: varve-clicks }
            - name: spill
              emptyDir: { sizeLimit: 17Gi }
