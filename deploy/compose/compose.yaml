# Kafka, S3 storage and varve on one machine, for trying things out. `down` deletes all of their data.
#
#   docker compose -f deploy/compose/compose.yaml up --build
#
# Then send records such as {"ts": 1767225600000, "page": "/"} to the topic clicks at localhost:29092.
name: varve

services:
  kafka:
    image: apache/kafka:4.1.0
    ports: ['127.0.0.1:29092:29092']
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:9092,CONTROLLER://:9093,OUTSIDE://:29092
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:9092,OUTSIDE://localhost:29092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT,OUTSIDE:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      test: /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:9092 --list
      interval: 10s
      timeout: 30s
      retries: 12

  topic:
    image: apache/kafka:4.1.0
    depends_on:
      kafka: { condition: service_healthy }
    command: >-
      /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:9092
      --create --if-not-exists --topic clicks --partitions 4

  s3:
    image: quay.io/minio/minio:RELEASE.2025-01-20T14-49-07Z
    ports: ['127.0.0.1:9000:9000']
    environment:
      MINIO_ROOT_USER: minioadmin
      MINIO_ROOT_PASSWORD: minioadmin
    # A folder that is there at the start is a bucket.
    entrypoint: [sh, -c, mkdir -p /lake-data/lake && exec minio server /lake-data]
    healthcheck:
      test: mc ready local
      interval: 5s
      retries: 12

  varve:
    build:
      context: ../..
      dockerfile: deploy/Dockerfile
    depends_on:
      topic: { condition: service_completed_successfully }
      s3: { condition: service_healthy }
    ports: ['127.0.0.1:9464:9464']
    volumes: ['./pipeline.yaml:/etc/varve/pipeline.yaml:ro']
    environment:
      AWS_ENDPOINT_URL: http://s3:9000
      AWS_REGION: us-east-1
      AWS_ACCESS_KEY_ID: minioadmin
      AWS_SECRET_ACCESS_KEY: minioadmin
    restart: on-failure
    stop_grace_period: 60s
    healthcheck:
      test: [CMD, node, -e, "fetch('http://127.0.0.1:9464/healthz').then((reply) => process.exit(reply.ok ? 0 : 1))"]
