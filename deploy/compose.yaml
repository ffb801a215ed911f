# A controller and three workers. docs/server/cluster.md has the commands.
x-node: &node
  image: caslet
  restart: unless-stopped

services:
  controller:
    <<: *node
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    command: serve --host 0.0.0.0 --data /data --tls-cert /tls/tls.crt --tls-key /tls/tls.key
    environment:
      CASLET_TOKEN: ${CASLET_TOKEN:?set it to the token of the administrator}
      CASLET_CLUSTER_KEY: ${CASLET_CLUSTER_KEY:?set it to a random secret}
    ports:
      - 127.0.0.1:8777:8777
    volumes:
      - data:/data
      - ./tls:/tls:ro
      - ./files:/files

  worker:
    <<: *node
    command: worker --join https://controller:8777 --listen 0.0.0.0:8778
    environment:
      CASLET_CLUSTER_KEY: ${CASLET_CLUSTER_KEY:?set it to a random secret}
      SSL_CERT_DIR: /etc/ssl/certs
      SSL_CERT_FILE: /tls/tls.crt
    volumes:
      - ./tls/tls.crt:/tls/tls.crt:ro
      - ./files:/files
    depends_on:
      - controller
    # A worker that is stopped hands its blocks to the others first.
    stop_grace_period: 5m
    deploy:
      replicas: 3

volumes:
  data:
