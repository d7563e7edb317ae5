# Two Ingresses share one Middleware, whose reference has no two hyphens in a row.
cluster: {config: {fqdn_suffix: example.com, ip_whitelist: [192.0.2.1]}}
environment: {namespace: a--b, config: {dedicated_ingress: {class: traefik}}}
driver:
  services:
    - {name: web, scope: external, kind: http, port: 8080}
    - {name: admin, scope: external, kind: http, port: 4200}
