# The application address does not move to the second service.
cluster: {config: {fqdn_suffix: example.com, external_url_port: 443}}
driver:
  services:
    - {name: app, scope: internal, kind: http, port: 8000}
    - {name: admin, scope: external, kind: http, port: 4200}
