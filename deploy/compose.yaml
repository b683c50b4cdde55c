# Orthanc takes the clinic's images and routes panoramics to the node. See docs/deployment.md.
name: opgnode

x-opgnode: &opgnode
  image: opgnode
  restart: unless-stopped
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 30s
  volumes: ["spool:/var/lib/opgnode"]
  environment:
    OPGNODE_DATABASE_URL: postgresql://opgnode:${POSTGRES_PASSWORD:?set it in .env}@postgres/opgnode
    OPGNODE_BROKER_URL: redis://redis:6379/0
    OPGNODE_PACS: ORTHANC@orthanc:4242
    OPGNODE_FHIR: ${FHIR_URL:-}
    OPGNODE_FHIR__TOKEN: ${FHIR_TOKEN:-}
    OPGNODE_TIME_ZONE: ${TIME_ZONE:?set it in .env, for example to Europe/Berlin}
    OPGNODE_ALLOWED_AE_TITLES: ORTHANC
    OPGNODE_ALLOWED_ADDRESSES: 172.29.112.2
    OPGNODE_CATCH_UP_DAYS: "7"

services:
  node:
    <<: *opgnode
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    command: [serve, --host, 0.0.0.0, --workers, "0", --http-port, "8080"]
    networks: { default: { ipv4_address: 172.29.112.3 } }
    depends_on:
      postgres: { condition: service_healthy }
      redis: { condition: service_started }
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8080/health')"]
      interval: 10s
      start_period: 60s

  worker:
    <<: *opgnode
    pull_policy: never
    command: [worker]
    networks: { default: { ipv4_address: 172.29.112.4 } }
    depends_on:
      node: { condition: service_healthy }

  worker-gpu:
    <<: *opgnode
    image: opgnode-gpu
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      args: { EXTRAS: "fleet,gpu" }
    profiles: [gpu]
    command: [worker, --queue, detect, --device, cuda]
    depends_on:
      node: { condition: service_healthy }
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]

  redis:
    image: redis:7.2-alpine # the last under the BSD licence
    restart: unless-stopped
    command: [redis-server, --save, ""]

  postgres:
    image: postgres:15-alpine
    restart: unless-stopped
    volumes: ["ledger:/var/lib/postgresql/data"]
    environment:
      POSTGRES_USER: opgnode
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, opgnode]
      interval: 5s

  orthanc:
    image: jodogne/orthanc:1.12.11
    restart: unless-stopped
    networks: { default: { ipv4_address: 172.29.112.2 } }
    ports:
      - ${LISTEN_ON:-127.0.0.1}:4242:4242
      - 127.0.0.1:8042:8042
    volumes:
      - ./orthanc:/etc/orthanc:ro
      - images:/var/lib/orthanc/db
    environment:
      ORTHANC_PASSWORD: ${ORTHANC_PASSWORD:?set it in .env}
      UNIT_AE_TITLE: ${UNIT_AE_TITLE:?set it in .env, to the AE title of the X-ray unit}
      UNIT_ADDRESS: ${UNIT_ADDRESS:?set it in .env, to the IP address of the X-ray unit}

# Orthanc and the node know each other by the fixed addresses above. Docker hands out only the upper half.
networks:
  default:
    ipam:
      config: [{ subnet: 172.29.112.0/24, ip_range: 172.29.112.128/25 }]

volumes:
  spool:
  ledger:
  images:
