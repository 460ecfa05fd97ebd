# The whole system on one machine, fed with a year of real receipts. From the repository root:
#   export API_TOKEN=$(openssl rand -hex 32)
#   docker compose -f deploy/compose.yaml up --build
# KAFKA_PORT, REDIS_PORT and HTTP_PORT choose the ports that it publishes on 127.0.0.1.
name: streamminer

x-streamminer: &streamminer
  build:
    context: ..
    dockerfile: deploy/Dockerfile
    args:
      EXTRAS: demo,fast
  environment: &settings
    STREAMMINER_KAFKA: kafka:19092
    STREAMMINER_REDIS: redis://redis:6379
  volumes:
    - kernels:/var/cache/streamminer
  depends_on:
    kafka: {condition: service_healthy}
    redis: {condition: service_healthy}
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 30s

services:
  kafka:
    image: apache/kafka:4.3.1
    # The image appends these to the mounted file. Containers use PLAINTEXT, the host uses HOST.
    environment:
      KAFKA_LISTENERS: PLAINTEXT://:19092,HOST://:9092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:19092,HOST://127.0.0.1:${KAFKA_PORT:-9092}
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    ports:
      - 127.0.0.1:${KAFKA_PORT:-9092}:9092
    volumes:
      - ../services/kafka/server.properties:/mnt/shared/config/server.properties:ro
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-cluster.sh, cluster-id, --bootstrap-server, "kafka:19092"]
      interval: 15s
      timeout: 15s
      start_period: 1m
    restart: unless-stopped
    stop_grace_period: 30s

  redis:
    image: redis:7.2
    command: [redis-server, --appendonly, "yes", --save, "", --maxmemory-policy, noeviction]
    ports:
      - 127.0.0.1:${REDIS_PORT:-6379}:6379
    volumes:
      - redis:/data
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s
      start_period: 1m
    restart: unless-stopped

  ingest:
    <<: *streamminer
    command: [/opt/services/ingest/run]
    healthcheck: &ready
      test:
        - CMD
        - python
        - -c
        - from urllib.request import urlopen; urlopen("http://127.0.0.1:8081/readyz")
      interval: 10s
      timeout: 5s
      start_period: 1m

  miner:
    <<: *streamminer
    command: [/opt/services/miner/run]
    healthcheck: *ready

  api:
    <<: *streamminer
    command: [/opt/services/api/run]
    environment:
      <<: *settings
      STREAMMINER_API_TOKEN: ${API_TOKEN:?set it first, to the output of openssl rand -hex 32}
    ports:
      - 127.0.0.1:${HTTP_PORT:-8080}:8080
    healthcheck:
      <<: *ready
      test:
        - CMD
        - python
        - -c
        - from urllib.request import urlopen; urlopen("http://127.0.0.1:8080/healthz")

  feed:
    <<: *streamminer
    command: [streamminer, feed, --demo, --rate, "2000"]
    restart: "no"

volumes:
  kafka:
  redis:
  kernels:
