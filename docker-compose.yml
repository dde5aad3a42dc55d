# Copy deploy/env.example to .env and fill in its passwords first.
name: wenda

x-environment: &environment
  WENDA_DATABASE_URL: postgresql://wenda:${POSTGRES_PASSWORD:?set it in .env}@postgres/wenda
  WENDA_AMQP_URL: amqp://wenda:${RABBITMQ_PASSWORD:?set it in .env}@rabbitmq/
  WENDA_DATA_DIR: /var/lib/wenda
  WENDA_MONITOR_HOST: 0.0.0.0
  WENDA_MONITOR_PORT: 9464

x-service: &service
  build: {context: ., dockerfile: deploy/Dockerfile}
  env_file: [{path: .env, required: false}]
  environment: *environment
  depends_on:
    postgres: {condition: service_healthy}
    rabbitmq: {condition: service_healthy}
  volumes: [caches:/var/lib/wenda] # Also holds secret.key, unless .env sets WENDA_SECRET_KEY.
  healthcheck:
    test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:9464/readyz')"]
    interval: 15s
    timeout: 10s
    start_period: 2m
  init: true
  restart: unless-stopped
  stop_grace_period: 2m
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]

services:
  mail:
    <<: *service
    command: [serve, mail]
    environment:
      <<: *environment
      WENDA_ADDRESS: ${WENDA_ADDRESS:?set it in .env}
      WENDA_SMTP_HOST: 0.0.0.0
      WENDA_SMTP_PORT: 2525
      # TLS is off for the catcher alone: a relay named in .env brings its own URL, and TLS with it.
      WENDA_RELAY_URL: ${WENDA_RELAY_URL:-smtp://catcher:1025?tls=off}
    ports: [127.0.0.1:2525:2525]

  assembly:
    <<: *service
    command: [serve, assembly]

  calibration:
    <<: *service
    command: [serve, calibration]

  console:
    <<: *service
    command: [serve, console]
    environment:
      <<: *environment
      WENDA_CONSOLE_HOST: 0.0.0.0
      WENDA_CONSOLE_PORT: 8000
      # A proxy on the host arrives from the gateway of Docker's network, which is in one of these ranges.
      # The port is published on loopback, so only the host and this project's containers can connect.
      WENDA_CONSOLE_PROXIES: ${WENDA_CONSOLE_PROXIES:-10.0.0.0/8,172.16.0.0/12,192.168.0.0/16}
    ports: [127.0.0.1:8000:8000]

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: wenda
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: [postgres:/var/lib/postgresql/data]
    restart: unless-stopped
    healthcheck: {test: [CMD, pg_isready, --host, 127.0.0.1, --username, wenda], interval: 5s, retries: 20}

  rabbitmq:
    image: rabbitmq:4
    hostname: rabbitmq # Its data folder is named after the host.
    environment:
      RABBITMQ_DEFAULT_USER: wenda
      RABBITMQ_DEFAULT_PASS: ${RABBITMQ_PASSWORD:?set it in .env}
    ports: [127.0.0.1:5672:5672]
    volumes: [rabbitmq:/var/lib/rabbitmq]
    restart: unless-stopped
    healthcheck:
      # As root, the check could create the Erlang cookie first, with an owner that the server refuses.
      test: [CMD, gosu, rabbitmq, rabbitmq-diagnostics, --quiet, check_port_connectivity]
      interval: 10s
      timeout: 10s
      retries: 20

  catcher:
    image: axllent/mailpit:v1.27
    environment: {MP_DATABASE: /data/mailpit.db}
    ports: [127.0.0.1:8025:8025]
    volumes: [catcher:/data]
    restart: unless-stopped
    healthcheck: {test: [CMD, /mailpit, readyz], interval: 15s}

volumes:
  caches:
  catcher:
  postgres:
  rabbitmq:
