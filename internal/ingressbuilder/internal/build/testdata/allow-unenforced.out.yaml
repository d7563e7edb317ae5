deployedServices:
- driverServiceName: web
  fqdnSuffixOverridden: false
  hosts: []
  humanReadableFqdn: web-lab.example.com
  humanReadableUrl: https://web-lab.example.com
  ingressClass: null
  ingressClassOverridden: false
  ingressName: null
  kind: http
  name: web
  port: 8080
  primaryFqdn: shop-0123456789ab.example.com
  scope: external
  tls: false
id: 0123456789ab
namespace: lab
primaryFqdn: shop-0123456789ab.example.com
problems:
- 'the service web gets no Ingress, because the class nginx cannot enforce ip_whitelist:
  use a class whose IngressClass names Sluice, ingress-nginx or Traefik as its controller,
  or set ip_whitelist to []'
serviceIngressOverrides: []
state: ""
