# One machine's worth of sickbay on Kafka. Agents on the host set SICKBAY_URL=kafka://127.0.0.1:9092.
name: sickbay

x-sickbay: &sickbay
  build: .
  restart: unless-stopped
  stop_grace_period: 30s
  environment:
    SICKBAY_URL: kafka://kafka:19092
    # Within its container. The port is published on loopback only.
    SICKBAY_CONSOLE__HOST: 0.0.0.0
  # Any other setting, such as SICKBAY_TRUSTED_KEYS or SICKBAY_HEALTH__DETECTOR.
  env_file:
    - path: sickbay.env
      required: false
  volumes:
    - sickbay:/data
  depends_on:
    kafka:
      condition: service_healthy

services:
  kafka:
    image: apache/kafka:4.3.2
    restart: unless-stopped
    ports:
      - 127.0.0.1:9092:9092
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENERS: HOST://:9092,DOCKER://:19092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,DOCKER://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,DOCKER:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: DOCKER
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: /opt/kafka/bin/kafka-broker-api-versions.sh --bootstrap-server 127.0.0.1:9092
      interval: 30s
      timeout: 20s
      start_period: 60s
      start_interval: 3s

  worker:
    <<: *sickbay
    command: up --only worker
    deploy:
      replicas: 2

  materialiser:
    <<: *sickbay
    command: up --only materialiser

  chores:
    <<: *sickbay
    command: up --only chores

  console:
    <<: *sickbay
    command: up --only console
    ports:
      - 127.0.0.1:8765:8765

  ollama:
    image: ollama/ollama
    profiles: [ollama]
    restart: unless-stopped
    ports:
      - 127.0.0.1:11434:11434
    volumes:
      - ollama:/root/.ollama

volumes:
  kafka:
  ollama:
  sickbay:
