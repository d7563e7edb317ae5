# The IngressClass tells which controller a class is.
cluster: {config: {ingress_class: inner, fqdn_suffix: example.com, ip_whitelist: [192.0.2.1, 198.51.100.0/24]}}
classes: {controllers: {inner: k8s.io/ingress-nginx}}
driver:
  services:
    - {name: web, scope: external, kind: http, port: 8080}
