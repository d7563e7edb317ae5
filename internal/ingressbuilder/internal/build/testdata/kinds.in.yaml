# Only external HTTP services get an Ingress, and only those with a selector a Service.
cluster: {config: {fqdn_suffix: example.com}}
driver:
  services:
    - {name: web, scope: external, kind: http, port: 8080}
    - {name: secure, scope: external, kind: https, port: 8443, selector: {app: secure}}
    - {name: api, scope: internal, kind: http, port: 80}
    - {name: mqtt, scope: external, kind: tcp, port: 1883}
    - {name: dns, scope: external, kind: udp, port: 53, selector: {app: dns}}
