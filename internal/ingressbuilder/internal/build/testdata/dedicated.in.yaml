# Only an override's own class takes a service from the environment's controller.
cluster: {config: {ingress_class: traefik, fqdn_suffix: example.com, ip_whitelist: [192.0.2.1, "2001:db8::/32"]}}
environment: {config: {dedicated_ingress: {}}}
deployment: {config: {ingress_class: nginx, services: [{name: admin, ingress_class: private}, {name: docs, tls: true}]}}
driver:
  services:
    - {name: web, scope: external, kind: http, port: 8080}
    - {name: admin, scope: external, kind: http, port: 4200}
    - {name: docs, scope: external, kind: http, port: 80}
