# Each of these is an override. On the first service, it leaves the application address on no Ingress.
cluster: {config: {ingress_class: traefik, fqdn_suffix: example.com}}
deployment: {config: {services: [{name: admin, fqdn_suffix: corp.test}, {name: web, tls: false}]}}
driver:
  services:
    - {name: web, scope: external, kind: http, port: 8080}
    - {name: admin, scope: external, kind: http, port: 4200}
