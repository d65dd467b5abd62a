# Remito on PostgreSQL. docs/operating.md says how to start it.
name: remito

services:
  remito:
    build: ..
    restart: unless-stopped
    depends_on:
      postgres:
        condition: service_healthy
    environment:
      REMITO_DATABASE_URL: postgres://remito:${POSTGRES_PASSWORD:?set it in deploy/.env}@postgres/remito
      REMITO_ADMIN_TOKEN: ${ADMIN_TOKEN:?set it in deploy/.env}
      REMITO_WEBHOOK_LISTEN: 0.0.0.0:8081
      REMITO_LOG_FORMAT: json
    # Providers and the other settings, as REMITO_ variables. Without them, messages are printed.
    env_file:
      - path: remito.env
        required: false
    ports:
      - 127.0.0.1:8080:8080 # the API and the console
      - 127.0.0.1:8081:8081 # webhooks, for your TLS proxy to pass on
    read_only: true
    tmpfs:
      - /tmp
    cap_drop:
      - ALL
    security_opt:
      - no-new-privileges:true
    # Long enough to finish the requests and provider calls in flight.
    stop_grace_period: 45s

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: remito
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the server that runs during the first start listens only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=remito]
      interval: 2s
      retries: 30

volumes:
  postgres:
