# Apache Kafka and the services on one machine. See docs/docker.md.
name: fraudstream

x-fraudstream: &fraudstream
  build: .
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment:
    FRAUDSTREAM_BOOTSTRAP_SERVER: kafka:19092
  volumes:
    - home:/var/lib/fraudstream
    - cache:/var/cache/fraudstream

x-needs-kafka: &needs-kafka
  depends_on:
    kafka:
      condition: service_healthy

x-service: &service
  <<: [*fraudstream, *needs-kafka]
  restart: unless-stopped
  stop_grace_period: 20s
  healthcheck:
    test: [CMD-SHELL, "find /tmp/heartbeat -newermt '30 seconds ago' | grep -q ."]
    interval: 10s
    start_period: 60s

x-one-shot: &one-shot
  <<: *fraudstream
  volumes:
    - home:/var/lib/fraudstream
    - cache:/var/cache/fraudstream
    - ./data:/data:ro

services:
  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    stop_grace_period: 60s
    ports:
      - 127.0.0.1:${FRAUDSTREAM_KAFKA_PORT:-9092}:9092
    volumes:
      - kafka:/var/lib/kafka/data
    environment:
      KAFKA_HEAP_OPTS: -Xmx512m
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      # Containers connect to CLIENTS, and programs on this machine to HOST.
      KAFKA_LISTENERS: CLIENTS://:19092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: CLIENTS://kafka:19092,HOST://127.0.0.1:${FRAUDSTREAM_KAFKA_PORT:-9092}
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CLIENTS:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: CLIENTS
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_TRANSACTION_STATE_LOG_NUM_PARTITIONS: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      # Neither records nor offsets expire while the services are switched off.
      KAFKA_LOG_RETENTION_MS: -1
      KAFKA_OFFSETS_RETENTION_MINUTES: 2147483647
      KAFKA_LOG_SEGMENT_BYTES: 134217728
      KAFKA_LOG_CLEANER_DEDUPE_BUFFER_SIZE: 16777216
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]
      interval: 15s
      timeout: 15s
      start_period: 60s

  scorer:
    <<: *service
    command: [run, scorer, --heartbeat, /tmp/heartbeat]

  monitor:
    <<: *service
    command: [run, monitor, --heartbeat, /tmp/heartbeat]

  trainer:
    <<: *service
    command: [run, trainer, --heartbeat, /tmp/heartbeat]

  # Inside its container it is off loopback, so it asks for the token in the home.
  dashboard:
    <<: *service
    command: [run, dashboard, --host, 0.0.0.0, --port, "8470", --heartbeat, /tmp/heartbeat]
    ports:
      - 127.0.0.1:${FRAUDSTREAM_DASHBOARD_PORT:-8470}:8470

  # docker compose run --rm train FILE [OPTIONS], with FILE in ./data
  train:
    <<: *one-shot
    profiles: [train]
    entrypoint: [fraudstream, train]
    command: [creditcard, --until, "86400"]

  # docker compose run --rm replay FILE [OPTIONS]
  replay:
    <<: [*one-shot, *needs-kafka]
    profiles: [replay]
    entrypoint: [fraudstream, replay]
    command: [creditcard, --from, "86400"]

volumes:
  kafka:
  home:
  cache:
