# See docs/how-to/deploy.md for the four secrets that this needs.
name: humor-lab

x-app: &app
  build:
    context: .
    args:
      TORCH_INDEX_URL: ${TORCH_INDEX_URL:-}
  init: true
  restart: unless-stopped
  environment:
    HUMOR_DATABASE_URL: postgresql://humor:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/humor
    HUMOR_REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0
    HUMOR_TOKEN: ${HUMOR_TOKEN:?set it in .env}
    HUMOR_READER_PASSWORD: ${HUMOR_READER_PASSWORD:?set it in .env}
    HUMOR_HOME: /home/humor/lab
    HUMOR_STORAGE_URL: /storage
    HUMOR_CACHE: /cache/humor-lab
    HF_HOME: /cache/huggingface
    HF_TOKEN:
    HUMOR_PROMPT_URL:
    HUMOR_PROMPT_KEY:
    HUMOR_PROMPT_SECONDS:
    HUMOR_PROMPT_RETRIES:
    HUMOR_PROMPT_CONCURRENCY:
  volumes:
    - models:/cache
    - checkpoints:/storage
  depends_on:
    migrate: { condition: service_completed_successfully }
    redis: { condition: service_healthy }

x-check: &check
  interval: 30s
  timeout: 20s
  start_period: 120s

services:
  postgres:
    image: postgres:18
    restart: unless-stopped
    command: [postgres, --max_connections=300, --shared_buffers=512MB, --work_mem=64MB, --max_wal_size=4GB, --random_page_cost=1.1]
    shm_size: 1gb
    environment:
      POSTGRES_USER: humor
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
      POSTGRES_INITDB_ARGS: --encoding=UTF8 --locale-provider=builtin --builtin-locale=C.UTF-8
    volumes:
      - data:/var/lib/postgresql
    ports:
      - 127.0.0.1:${HUMOR_SQL_PORT:-8471}:5432
    healthcheck:
      # Over TCP, because the image's first start runs a temporary server on the socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=humor]
      interval: 5s
      start_period: 60s

  redis:
    image: redis:8
    restart: unless-stopped
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?set it in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s

  migrate:
    <<: *app
    command: [db, upgrade]
    restart: "no"
    depends_on:
      postgres: { condition: service_healthy }

  web:
    <<: *app
    command: [web, --host, 0.0.0.0, --port, "8470"]
    ports:
      - 127.0.0.1:${HUMOR_WEB_PORT:-8470}:8470
    healthcheck:
      <<: *check
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8470/health')"]

  scheduler:
    <<: *app
    command: [scheduler]
    healthcheck: { <<: *check, test: [CMD, humor, health] }

  cpu:
    <<: *app
    command: [worker, --queue, cpu]
    healthcheck: { <<: *check, test: [CMD, humor, health, --queue, cpu] }

  gpu:
    <<: *app
    command: [worker, --queue, gpu]
    healthcheck: { <<: *check, test: [CMD, humor, health, --queue, gpu] }

  live:
    <<: *app
    command: [worker, --queue, live]
    healthcheck: { <<: *check, test: [CMD, humor, health, --queue, live] }

volumes:
  data:
  models:
  checkpoints:
