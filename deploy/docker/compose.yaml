# WSXD_ADMIN_TOKEN=... docker compose -f deploy/docker/compose.yaml up -d
name: wsxd

services:
  hub:
    build:
      context: ../..
      dockerfile: deploy/docker/Dockerfile
    # TURN opens a UDP port for each relayed link, which port mappings cannot follow.
    network_mode: host
    environment:
      WSXD_ADMIN_TOKEN: ${WSXD_ADMIN_TOKEN:?set it to a long random text}
      WSXD_LISTEN: ${WSXD_LISTEN:-127.0.0.1:9400}
      WSXD_BEHIND_PROXY: ${WSXD_BEHIND_PROXY:-}
      WSXD_RELAY_LISTEN: ${WSXD_RELAY_LISTEN:-}
      WSXD_RELAY_HOST: ${WSXD_RELAY_HOST:-}
      WSXD_PUBLIC_IP: ${WSXD_PUBLIC_IP:-}
      WSXD_METRICS_LISTEN: 127.0.0.1:9401
    volumes:
      - hub:/data
    ulimits:
      nofile: 65536
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    network_mode: host
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --web.listen-address=127.0.0.1:9090
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - prometheus:/prometheus
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped

volumes:
  hub:
  prometheus:
