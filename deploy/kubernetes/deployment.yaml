apiVersion: apps/v1
kind: Deployment
metadata:
  name: varve-clicks
spec:
  # They share the topic's partitions.
  replicas: 2
  selector:
    matchLabels:
      { app.kubernetes.io/name: varve, app.kubernetes.io/instance: clicks, app.kubernetes.io/component: ingest }
  template:
    metadata:
      labels: { app.kubernetes.io/name: varve, app.kubernetes.io/instance: clicks, app.kubernetes.io/component: ingest }
      annotations:
        prometheus.io/scrape: 'true'
        prometheus.io/port: '9464'
    spec:
      serviceAccountName: varve-clicks
      # Their variables, such as KAFKA_PORT, could be taken for settings.
      enableServiceLinks: false
      # Time for a last commit. A kill loses nothing either.
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: varve
          image: registry.example.com/varve:0.1.0
          args: [run, /etc/varve/pipeline.yaml]
          envFrom:
            - secretRef: { name: varve-clicks, optional: true }
          ports:
            - { name: http, containerPort: 9464 }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 30
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: { cpu: '1', memory: 800Mi }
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
