# Sluice in front of one container, which it finds by its labels. docs/install.md has the commands.
name: sluice

services:
  sluice:
    image: ${SLUICE_IMAGE:?name the image that docker load or make image gave you}
    pull_policy: never # no registry has it; remove this line for one of your own
    command: [run, --docker]
    restart: unless-stopped
    stop_grace_period: 35s # Sluice drains for up to 30 s
    ports: ["80:80", "443:443"]
    volumes:
      # Sluice only reads from the engine, but whoever holds this socket is root on the machine.
      - ${DOCKER_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock
      - state:/var/lib/sluice # certificates
      - /tmp # buffered bodies
    group_add: ["${DOCKER_GID:?set it to the number of the group that owns the Docker socket}"]
    sysctls: {net.ipv4.ip_unprivileged_port_start: 0}
    read_only: true
    cap_drop: [ALL]
    security_opt: [no-new-privileges:true]

  app:
    image: nginx:alpine
    restart: unless-stopped
    labels:
      sluice.enable: "true"
      sluice.port: "80"
      # With a public name, and without the last label, it gets HTTPS from Let's Encrypt.
      sluice.host: localhost
      sluice.tls: "false"

volumes:
  state:
