# The values and the TLS host follow the new name and suffix. The other service keeps all that it had.
cluster: {config: {ingress_class: traefik, fqdn_suffix: example.com, ip_whitelist: [192.0.2.0/24]}}
deployment:
  config:
    service_names: {admin: staff}
    services: [{name: admin, ingress_class: private, fqdn_suffix: corp.test, tls: true}]
driver:
  services:
    - {name: web, scope: external, kind: http, port: 8080}
    - {name: admin, scope: external, kind: http, port: 4200}
  values:
    ADMIN_URL: '{{ (index .services "admin").human_readable_url }}/api'
    HOSTS: '{{ range .services }}{{ .human_readable_fqdn }};{{ end }}'
    WHERE: '{{ printf "%s in %s" .deployment.primary_fqdn .environment.namespace }}'
classes: {controllers: {traefik: traefik.io/ingress-controller}}
