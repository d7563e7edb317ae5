name: a-deployment-with-a-name-that-is-long-enough-to-fill-one-label
cluster: {config: {fqdn_suffix: example.com}}
deployment:
  driver: a-driver-with-a-name-that-is-long-enough-to-fill-one-dns-label
  environment: an-environment-with-a-name-that-is-long-enough-to-fill-a-label
  config: {service_names: {gone: left}}
driver:
  services:
    - {name: web, scope: external, kind: http, port: 8080}
