# Another controller has the name nginx, and would ignore the annotation.
cluster: {config: {ingress_class: nginx, fqdn_suffix: example.com, ip_whitelist: [192.0.2.1]}}
classes: {controllers: {nginx: nginx.org/ingress-controller}}
driver:
  services:
    - {name: web, scope: external, kind: http, port: 8080}
