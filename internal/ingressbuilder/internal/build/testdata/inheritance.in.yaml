# The nearest level wins, also with false or an empty list.
cluster: {config: {ingress_class: nginx, fqdn_suffix: a.test, ip_whitelist: [192.0.2.1], external_url_scheme: http, external_url_port: 81}}
environment: {config: {ingress_class: traefik, fqdn_suffix: b.test, external_url_port: 8080, cloudflare_proxied: false}}
deployment: {config: {fqdn_suffix: c.test, ip_whitelist: []}}
driver:
  services:
    - {name: web, scope: external, kind: http, port: 8080}
