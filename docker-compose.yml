# Needs a .env file with three secrets, and any other settings: see docs/operating.md.
x-meltemi: &meltemi
  build: .
  init: true
  restart: unless-stopped
  # Requests in flight get 30 seconds to finish.
  stop_grace_period: 40s
  depends_on:
    postgres:
      condition: service_healthy
  env_file: .env
  environment:
    MELTEMI_DATABASE_URL: ${MELTEMI_DATABASE_URL:-postgresql://meltemi@postgres/meltemi}
    PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
    MELTEMI_SECRET: ${MELTEMI_SECRET:?set MELTEMI_SECRET in .env}
    MELTEMI_ADMIN_KEY: ${MELTEMI_ADMIN_KEY:?set MELTEMI_ADMIN_KEY in .env}

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: meltemi
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, meltemi]
      interval: 5s
      retries: 20

  api:
    <<: *meltemi
    command: [meltemi, serve, --host, 0.0.0.0, --no-worker]
    ports:
      - ${MELTEMI_LISTEN:-127.0.0.1:8000}:8000

  worker:
    <<: *meltemi
    command: [meltemi, worker]
    healthcheck:
      disable: true

volumes:
  postgres:
