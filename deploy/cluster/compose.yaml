# nginx, two hubs, PostgreSQL and SeaweedFS on one machine; see docs/hub-cluster.md.
name: wsxd-cluster

x-keys: &keys
  AWS_ACCESS_KEY_ID: wsxd
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?set it to a long random text}

x-settings: &settings
  <<: *keys
  WSXD_ADMIN_TOKEN: ${WSXD_ADMIN_TOKEN:?set it to a long random text}
  WSXD_DATABASE: postgres://wsxd@127.0.0.1:5432/wsxd?sslmode=disable
  PGPASSWORD: ${POSTGRES_PASSWORD:?set it to a long random text}
  WSXD_BLOBS: s3://bundles?endpoint=http://127.0.0.1:8333&region=us-east-1
  WSXD_BEHIND_PROXY: "true"
  WSXD_MAX_SIZE: ${WSXD_MAX_SIZE:-20GiB}
  WSXD_RELAY_HOST: ${WSXD_RELAY_HOST:-}
  WSXD_PUBLIC_IP: ${WSXD_PUBLIC_IP:-}

x-hub: &hub
  build:
    context: ../..
    dockerfile: deploy/docker/Dockerfile
  # TURN opens a UDP port for each relayed link, which port mappings cannot follow.
  network_mode: host
  depends_on:
    postgres: {condition: service_healthy}
    bucket: {condition: service_completed_successfully}
  # Longer than --drain-notice and --drain-time together.
  stop_grace_period: 30s
  ulimits:
    nofile: 65536
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

services:
  nginx:
    image: nginx:1.28
    network_mode: host
    command: [nginx, -p, /tmp, -c, /etc/nginx/wsxd.conf]
    volumes:
      - ./nginx.conf:/etc/nginx/wsxd.conf:ro
    restart: unless-stopped

  hub1:
    <<: *hub
    environment:
      <<: *settings
      WSXD_LISTEN: 127.0.0.1:9411
      WSXD_RELAY_LISTEN: :3478
    volumes:
      - hub1:/data

  hub2:
    <<: *hub
    environment:
      <<: *settings
      WSXD_LISTEN: 127.0.0.1:9412
      WSXD_RELAY_LISTEN: :3479
    volumes:
      - hub2:/data

  postgres:
    image: postgres:15
    environment:
      POSTGRES_USER: wsxd
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to a long random text}
    ports: ["127.0.0.1:5432:5432"]
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=wsxd]
      interval: 2s
      retries: 60
    restart: unless-stopped

  # Only its S3 port asks for keys, so no other is published.
  seaweedfs:
    image: chrislusf/seaweedfs:4.18
    command: [server, -dir=/data, -ip=seaweedfs, -ip.bind=0.0.0.0, -master.telemetry=false, -master.peers=none,
              -master.volumeSizeLimitMB=1024, -volume.max=0, -filer, -s3, -s3.port.iceberg=0]
    environment: *keys
    ports: ["127.0.0.1:8333:8333"]
    volumes:
      - seaweedfs:/data
    restart: unless-stopped

  bucket:
    image: rclone/rclone:1.71
    command: [mkdir, "store:bundles", --retries=60, --retries-sleep=2s]
    environment:
      RCLONE_CONFIG_STORE_TYPE: s3
      RCLONE_CONFIG_STORE_PROVIDER: SeaweedFS
      RCLONE_CONFIG_STORE_ENDPOINT: http://seaweedfs:8333
      RCLONE_CONFIG_STORE_ACCESS_KEY_ID: wsxd
      RCLONE_CONFIG_STORE_SECRET_ACCESS_KEY: ${S3_SECRET:?set it to a long random text}
    depends_on: [seaweedfs]

volumes:
  hub1:
  hub2:
  postgres:
  seaweedfs:
