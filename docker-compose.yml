# docker compose up --build --detach --scale worker=3
# docker compose exec api shrinkage secrets    (shows the API key)

x-shrinkage: &shrinkage
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on:
    postgres:
      condition: service_healthy
  environment:
    SHRINKAGE_DATABASE_URL: postgresql://shrinkage@postgres/shrinkage
    PGPASSWORD: ${POSTGRES_PASSWORD:-shrinkage} # Not in the URL, where some characters would need escaping.
    SHRINKAGE_STORAGE_URL: /storage
    SHRINKAGE_API_KEYS: ${SHRINKAGE_API_KEYS:-}
    SHRINKAGE_PREDICT_KEYS: ${SHRINKAGE_PREDICT_KEYS:-}
    SHRINKAGE_WEBHOOK_HOSTS: ${SHRINKAGE_WEBHOOK_HOSTS:-}
    SHRINKAGE_WEBHOOK_SECRET: ${SHRINKAGE_WEBHOOK_SECRET:-}
  networks: [default, database]
  volumes:
    - storage:/storage

services:
  api:
    <<: *shrinkage
    command: [serve, --workers, "0"]
    ports:
      - 127.0.0.1:8000:8000

  worker:
    <<: *shrinkage
    command: [worker]
    healthcheck:
      disable: true # A worker has no port. Should it freeze, the others take its jobs.

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: shrinkage
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-shrinkage}
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, shrinkage]
      interval: 2s
      retries: 30
    networks: [database]
    volumes:
      - postgres:/var/lib/postgresql/data

networks:
  database:
    internal: true

volumes:
  postgres:
  storage:
